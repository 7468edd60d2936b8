// Warns, before a change is made, of the jobs that it would make invalid.

import type { VNode } from 'preact';
import { call, type Schema } from '../../api/client';
import { absentAsNull } from '../../api/reads';
import { DryRun } from '../../ui/dry-run';
import { Scroll } from '../../ui/layout';
import { Prose } from '../../ui/values';
import { type JobId, keyOf } from './values';
import { t } from './words';

type Invalidated = Schema<'Invalidated'>;

export function Dependants({ invalidated }: { invalidated?: Invalidated | null }): VNode | null {
  if (!invalidated?.count) return null;
  const { count, jobs } = invalidated;
  return (
    <div class="banner bad job-dependants" role="alert">
      <strong>
        {t('{count, plural, one {# dependent job turns} other {# dependent jobs turn}} invalid, and will not run:', {
          count,
        })}
      </strong>
      <Scroll label={t('Dependent jobs')}>
        <ul>
          {jobs.map((job) => (
            <li key={keyOf(job)}>
              {keyOf(job)}{' '}
              <div class="hint">
                <Prose text={job.error} />
              </div>
            </li>
          ))}
          {count > jobs.length && <li>{t('and {count, number} more', { count: count - jobs.length })}</li>}
        </ul>
      </Scroll>
    </div>
  );
}

/** Leaves out those that are deleted along with their parents. */
async function invalidatedByDeleting(jobs: JobId[]): Promise<Invalidated> {
  const named = new Map<string, Schema<'InvalidJob'>>();
  let unnamed = 0;
  for (const path of jobs) {
    const answer = await call('delete', '/jobs/{line}/{name}/dry-run', { path }).catch(absentAsNull);
    if (!answer) continue;
    for (const job of answer.invalidated.jobs) named.set(keyOf(job), job);
    unnamed += answer.invalidated.count - answer.invalidated.jobs.length;
  }
  for (const job of jobs) named.delete(keyOf(job));
  return { count: named.size + unnamed, jobs: [...named.values()] };
}

export function DeletionCheck({ jobs, onReady }: { jobs: JobId[]; onReady: (isReady: boolean) => void }): VNode {
  return (
    <DryRun about={jobs.map(keyOf)} ask={() => invalidatedByDeleting(jobs)} onReady={onReady}>
      {(invalidated) =>
        invalidated.count > 0 ? (
          <Dependants invalidated={invalidated} />
        ) : (
          <p class="muted">{t('No other job turns invalid.')}</p>
        )
      }
    </DryRun>
  );
}
