// How a job is shown, in the list and on its own page.

import { Fragment, type VNode } from 'preact';
import type { Schema } from '../../api/client';
import { At, Badge } from '../../ui/values';
import { t } from './words';

export type JobId = { line: string; name: string };
type Summary = Schema<'JobSummary'>;

export function keyOf({ line, name }: JobId): string {
  return `${line}/${name}`;
}

/** `done` says only that no fire time is left, so a run that has yet to end shows in its place. */
export function JobBadge({ job }: { job: Pick<Summary, 'state' | 'open_state'> & { paused?: boolean | null } }): VNode {
  if (job.paused && job.state !== 'invalid') return <Badge state="paused" />;
  return <Badge state={(job.state === 'done' && job.open_state) || job.state} />;
}

type Timed = Pick<Schema<'JobFields'>, 'schedule' | 'timezone' | 'run_at' | 'run_at_ms' | 'depends_on'>;

/** A one-shot's time. SQL can store a number that is no date, which makes the job invalid. */
export function onceAt({ run_at: time, run_at_ms: ms }: Timed): number | undefined {
  const at = +new Date(time ?? ms ?? Number.NaN);
  return Number.isNaN(at) ? undefined : at;
}

export function Timing({ job }: { job: Timed }): VNode {
  const once = onceAt(job);
  if (job.schedule) {
    return (
      <Fragment>
        <code class="job-schedule">{job.schedule}</code> <span class="hint">{job.timezone}</span>
      </Fragment>
    );
  }
  if (once !== undefined) {
    return (
      <Fragment>
        {t('once, ')}
        <At time={once} />
      </Fragment>
    );
  }
  const parents = job.depends_on?.join(', ');
  return <span class="muted">{parents ? t('after {parents}', { parents }) : t('on request')}</span>;
}
