// The buttons at the top of a job's page.

import { Fragment, type VNode } from 'preact';
import { useState } from 'preact/hooks';
import { useCaller } from '../../api/caller';
import { call, type Schema } from '../../api/client';
import { go, to } from '../../lib/address';
import { Action } from '../../ui/action';
import { warnOf } from '../../ui/toasts';
import { DeletionCheck } from '../jobs/dependants';
import { type JobId, keyOf, onceAt } from '../jobs/values';
import { Erase, Erased } from './erase';
import { Backfill, CancelRuns, RunWith, run, Skip } from './requests';
import { t } from './words';

type Job = Schema<'Job'>;

export async function setPaused(path: JobId, isPaused: boolean): Promise<string> {
  await call('post', isPaused ? '/jobs/{line}/{name}/pause' : '/jobs/{line}/{name}/resume', { path });
  return t(isPaused ? 'Paused' : 'Resumed');
}

function Delete({ job }: { job: Job }): VNode {
  const [isChecked, setChecked] = useState(false);
  async function remove(): Promise<string> {
    const answer = await call('delete', '/jobs/{line}/{name}', { path: job });
    if (answer) warnOf(answer.invalidated);
    go(to(['jobs'], { line: job.line }));
    return t('Deleted {name}', { name: job.name });
  }
  return (
    <Action label={t('Delete')} line={job.line} look="danger" ready={isChecked} work={remove}>
      <p>{t('{job} will not run again. Its history stays.', { job: keyOf(job) })}</p>
      {job.managed_by && (
        <p>
          {t('It comes from the job file {file}, and returns when that is next applied.', { file: job.managed_by })}
        </p>
      )}
      <DeletionCheck jobs={[job]} onReady={setChecked} />
    </Action>
  );
}

export function MainActions({ job }: { job: Job }): VNode | null {
  const { line, name, paused } = job;
  if (!useCaller().may('operator', line)) return null;
  return (
    <Fragment>
      <Action label={t('Run now')} line={line} look="primary" work={() => run(job)} />
      <Action label={t(paused ? 'Resume' : 'Pause')} line={line} work={() => setPaused(job, !paused)} />
      <a class="button" href={to(['jobs', line, name, 'edit'])}>
        {t('Edit')}
      </a>
      <Delete job={job} />
    </Fragment>
  );
}

/** `job` is null if it is deleted. Its runs can then still be cancelled, and its history erased. */
export function OtherActions({ id, job }: { id: JobId; job: Job | null }): VNode | null {
  const [erasure, setErasure] = useState<Schema<'Erasure'>>();
  // A clone may go into another line.
  if (!useCaller().may('operator')) return null;
  const recurs = !!job?.schedule || !!job?.depends_on?.length;
  return (
    <Fragment>
      <div class="actions job-more">
        {job && <RunWith job={job} />}
        {job && (recurs || onceAt(job) !== undefined) && <Skip id={id} />}
        {recurs && <Backfill id={id} />}
        <CancelRuns id={id} />
        {job && (
          <a class="button small" href={to(['jobs', 'new'], { clone_line: id.line, clone_name: id.name })}>
            {t('Clone')}
          </a>
        )}
        <Erase id={id} onErased={setErasure} />
      </div>
      {erasure && <Erased erasure={erasure} onClose={() => setErasure(undefined)} />}
    </Fragment>
  );
}
