// How runs are shown in any list.

import { Fragment, type VNode } from 'preact';
import type { Schema } from '../api/client';
import { to } from '../lib/address';
import { words } from '../lib/codes';
import { between, count } from '../lib/time';
import { t } from '../lib/words';
import type { Column } from './table';
import { At, Badge, isWithheld, JobLink, Progress, Withheld } from './values';

type Run = Schema<'RunSummary'>;

const STATES = 'succeeded failed running retrying released sent waiting skipped cancelled delivered'.split(' ');

/** For a `Filter`. */
export const RUN_STATES: [string, string][] = [
  ['', t('Any state')],
  ...STATES.map((state): [string, string] => [state, words(state)]),
];

export function hasEnded({ state }: Pick<Run, 'state'>): boolean {
  return ['succeeded', 'failed', 'skipped', 'cancelled', 'delivered'].includes(state);
}

export function RunBadge({ run }: { run: Pick<Run, 'state' | 'stopping' | 'discarded'> }): VNode {
  return (
    <Fragment>
      <Badge state={run.stopping ? 'stopping' : run.state} /> {run.discarded && <Badge state="discarded" />}
    </Fragment>
  );
}

/** The line that says what went wrong, in full, and the rest of the error at a click. */
export function ErrorText({ cause, error }: { cause?: string | null; error: string }): VNode {
  return (
    <div class="error-text">
      {cause ?? error}
      {cause && cause !== error && (
        <details>
          <summary>{t('Whole error')}</summary>
          <pre>{error}</pre>
        </details>
      )}
    </div>
  );
}

function detailOf(run: Run): VNode | undefined {
  if (run.state === 'running' && run.progress) return <Progress {...run.progress} />;
  if (run.error) return <ErrorText cause={run.cause} error={run.error} />;
  if (!run.reason && !isWithheld(run, 'error')) return undefined;
  return (
    <Fragment>
      {run.reason && <span class="muted">{words(run.reason)}</span>}
      {isWithheld(run, 'error') && <Withheld />}
    </Fragment>
  );
}

function partOf({ key, parent_key: parent, source, occurrences }: Run): string | undefined {
  if (parent) return key.slice(parent.length + 1);
  if (occurrences > 1) return `× ${count(occurrences)}`;
  return source === 'manual' || source === 'backfill' ? words(source) : undefined;
}

export const RUN_COLUMNS = {
  fireTime: {
    title: t('Fire time'),
    look: 'nowrap',
    cell: (run) => (
      <Fragment>
        <a href={to(['runs', run.key])}>
          <At time={run.fire_at} />
        </a>
        {partOf(run) && <span class="tag">{partOf(run)}</span>}
      </Fragment>
    ),
  },
  job: { title: t('Job'), cell: (run) => <JobLink line={run.line} name={run.name} /> },
  state: { title: t('State'), cell: (run) => <RunBadge run={run} /> },
  attempts: { title: t('Attempts'), look: 'number', cell: (run) => run.attempts },
  took: { title: t('Took'), look: 'number', cell: (run) => between(run.started_at, run.finished_at) },
  detail: { title: t('Detail'), look: 'wide', cell: detailOf },
} satisfies Record<string, Column<Run>>;
