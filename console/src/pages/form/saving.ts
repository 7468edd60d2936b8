// Tries a form's values on the server without writing, and then writes them.

import { call, Problem, type Schema } from '../../api/client';
import { cache } from '../../api/reads';
import { FIELDS } from './fields';
import { bodyOf, type Edits, Fault, Sheet, type Values, valuesOf } from './values';
import { t } from './words';

export interface JobId {
  line: string;
  name: string;
}

/** What a person should know before a write. */
export interface Warnings {
  invalidated?: Schema<'Invalidated'> | null;
  /** A one-shot's new time, which has passed. */
  pastTime?: string;
}

type Job = Schema<'Job'>;
export type Outcome = { saved: Job } | { warnings: Warnings } | { unchanged: Job };

/** Each further try follows someone else's write in the instant between a read and a write of ours. */
const MOST_TRIES = 5;

function warningsOf(trial: Job, stored?: Job): Warnings {
  const timeOf = (job?: Job): number => +new Date(job?.run_at ?? job?.run_at_ms ?? 0);
  const isDue = trial.preview?.code === 'past' && !trial.paused && timeOf(trial) !== timeOf(stored);
  return { invalidated: trial.invalidated, pastTime: isDue ? trial.preview?.times[0] : undefined };
}

function isAccepted(warnings: Warnings, accepted?: Warnings): boolean {
  return !(warnings.invalidated || warnings.pastTime) || JSON.stringify(warnings) === JSON.stringify(accepted);
}

/** `accepted` are the warnings that the person has seen, and wants to go on despite. */
export async function create(sheet: Sheet, accepted?: Warnings): Promise<Outcome> {
  const given = Object.entries({ ...sheet.stored, ...sheet.changes() }).filter(([, value]) => (value ?? '') !== '');
  const body = bodyOf(Object.fromEntries(given)) as Schema<'NamedJob'>;
  const missing = (['line', 'name', 'handler'] as const).find((name) => !body[name]);
  if (missing) throw new Fault(missing, t('A job needs this.'));
  const warnings = warningsOf(await call('post', '/jobs/dry-run', { body }));
  return isAccepted(warnings, accepted) ? { saved: await call('post', '/jobs', { body }) } : { warnings };
}

/** Writes the edited fields over the job as it is now, so that what others changed meanwhile stays. */
export async function update(path: JobId, edits: Edits, accepted?: Warnings): Promise<Outcome> {
  const cleared: Values = {};
  for (let tries = 1; ; tries++) {
    const stored = await call('get', '/jobs/{line}/{name}', { path });
    cache.setQueryData(['/jobs/{line}/{name}', { path }], stored);
    const sheet = new Sheet(valuesOf(stored), edits);
    const contested = FIELDS.find((field) => sheet.isContested(field));
    if (contested) throw new Fault(contested.name, t('Choose which to keep, and save again.'));
    const body = bodyOf({ ...cleared, ...sheet.changes() });
    const options = { path, body, headers: { 'If-Match': `"${stored.revision}"` } };
    try {
      const trial = await call('patch', '/jobs/{line}/{name}/dry-run', options);
      if (Object.keys(body).length === 0) return { unchanged: stored };
      const warnings = warningsOf(trial, stored);
      if (!isAccepted(warnings, accepted)) return { warnings };
      return { saved: await call('patch', '/jobs/{line}/{name}', options) };
    } catch (error) {
      if (!(error instanceof Problem) || tries === MOST_TRIES) throw error;
      const field = error.details.field ?? '';
      // SQL can store an empty text that the API refuses. The form shows it as no value, and so saves it as none.
      if (sheet.stored[field] === '' && !(field in body)) cleared[field] = null;
      else if (error.status !== 412) throw error;
    }
  }
}
