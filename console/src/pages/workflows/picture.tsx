// What the workflow's page and its card share.

import type { VNode } from 'preact';
import { lazy, Suspense } from 'preact/compat';
import { useState } from 'preact/hooks';
import type { Schema } from '../../api/client';
import { type Read, useRead } from '../../api/reads';
import { Scroll } from '../../ui/layout';
import { Loading } from '../../ui/loaded';
import { JobLink, Prose } from '../../ui/values';
import type { GraphProps } from './graph';
import { idOf, type JobId } from './steps';
import { t } from './words';

const Graph = lazy(() => import('./graph'));

/** Milliseconds between reads. A large workflow costs the server much, and a lone job seldom becomes one. */
export function paceFor(steps: number): number {
  return steps > 1 && steps <= 40 ? 3_000 : 15_000;
}

export function useWorkflow({ line, name }: JobId, runKey: string | undefined): Read<Schema<'Workflow'>> {
  const [every, setEvery] = useState(paceFor(0));
  const options = { path: { line, name }, query: { run_key: runKey } };
  const read = useRead('/jobs/{line}/{name}/workflow', options, { every, keepsLast: true });
  if (read.data && paceFor(read.data.steps.length) !== every) setEvery(paceFor(read.data.steps.length));
  return read;
}

/** Jobs, each with what is wrong with it. */
export function Faults({ title, of }: { title: string; of: (JobId & { error?: string | null })[] }): VNode {
  return (
    <div class="banner bad flow-faults">
      <strong>{title}</strong>
      <Scroll label={title}>
        <ul>
          {of.map((job) => (
            <li key={idOf(job) + job.error}>
              <JobLink line={job.line} name={job.name} />: <Prose text={job.error ?? ''} />
            </li>
          ))}
        </ul>
      </Scroll>
    </div>
  );
}

export function Picture({ truncated, ...graph }: GraphProps & { truncated: boolean }): VNode {
  const invalid = graph.steps.filter(({ state }) => state === 'invalid');
  const title = t(
    '{count, plural, one {# step is invalid, and does not run} other {# steps are invalid, and do not run}}',
    {
      count: invalid.length,
    },
  );
  return (
    <div class="flow-picture">
      {invalid.length > 0 && <Faults title={title} of={invalid} />}
      {truncated && (
        <p class="banner warn">{t('Only the nearest {count} steps are shown.', { count: graph.steps.length })}</p>
      )}
      <Suspense fallback={<Loading />}>
        <Graph {...graph} />
      </Suspense>
    </div>
  );
}
