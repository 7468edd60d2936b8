// What a scanner can be asked to do with a job's runs.

import { Fragment, type VNode } from 'preact';
import { useState } from 'preact/hooks';
import { call, carriedOut, outcomeOf, type Schema } from '../../api/client';
import { useRead } from '../../api/reads';
import { go, to } from '../../lib/address';
import { absolute } from '../../lib/time';
import { Action } from '../../ui/action';
import { Field, NoteField, textOf } from '../../ui/field';
import { PayloadField, payloadOf } from '../../ui/payload-field';
import { isWithheld } from '../../ui/values';
import { instantOf, rangeOf, TimeField } from '../jobs/time-field';
import type { JobId } from '../jobs/values';
import { t } from './words';

/** Leads to the run that it makes, unless the person has gone elsewhere meanwhile. */
export async function run(path: JobId, body: Schema<'RunOptions'> = {}): Promise<string> {
  const from = location.hash;
  const { run_key: key, outcome } = await carriedOut(call('post', '/jobs/{line}/{name}/run', { path, body }));
  if (key && location.hash === from) go(to(['runs', key]));
  return outcome;
}

const OTHER = 'other';

/** A fire time must be exact to the millisecond, so the latest ones are offered. */
function FireTimeFields({ id }: { id: JobId }): VNode {
  const [choice, choose] = useState('');
  const runs = useRead('/runs', { query: { ...id, limit: 20 } }, { every: false }).data?.items ?? [];
  // The steps that follow a manual run share the end of its key, but not its source.
  const times = new Set(runs.filter(({ key }) => !/#manual-\d+$/.test(key)).map((run) => run.fire_at));
  if (choice && choice !== OTHER) times.add(choice);
  return (
    <Fragment>
      <Field
        label={t('Fire time')}
        hint={t('For a past time, the job and the steps after it run again, even if they succeeded.')}
      >
        {(tie) => (
          <select {...tie} name="fire_at" value={choice} onChange={(event) => choose(event.currentTarget.value)}>
            <option value="">{t('Now')}</option>
            {[...times].map((time) => (
              <option key={time} value={time}>
                {absolute(time)}
              </option>
            ))}
            <option value={OTHER}>{t('Another time…')}</option>
          </select>
        )}
      </Field>
      {choice === OTHER && <TimeField label={t('Past fire time')} name="other_time" required />}
    </Fragment>
  );
}

export function RunWith({ job }: { job: Schema<'Job'> }): VNode {
  function work(fields: FormData): Promise<string> {
    const [payload, time] = [payloadOf(fields), textOf(fields, 'fire_at')];
    return run(job, {
      payload: payload?.text === job.payload?.text.trim() ? undefined : payload,
      fire_at: time === OTHER ? instantOf(textOf(fields, 'other_time')) : time,
      whole_workflow: fields.has('whole_workflow'),
      note: textOf(fields, 'note'),
    });
  }
  const hint = isWithheld(job, 'payload')
    ? t('The job’s own payload is withheld from you. Leave this empty to use it.')
    : t('For this run alone; the job stays as it is. Leave it empty to use the job’s own.');
  return (
    <Action
      label={t('Run with options')}
      title={t('Run with another payload or time')}
      line={job.line}
      small
      wide
      work={work}
    >
      <PayloadField initial={job.payload} hint={hint} />
      <FireTimeFields id={{ line: job.line, name: job.name }} />
      <label>
        <input type="checkbox" name="whole_workflow" /> {t('Run its whole workflow, from the first step')}
      </label>
      <NoteField />
    </Action>
  );
}

function request(action: 'backfill' | 'cancel' | 'skip', id: JobId): (fields: FormData) => Promise<string> {
  return (fields) =>
    outcomeOf(call('post', '/requests', { body: { action, ...id, ...rangeOf(fields), note: textOf(fields, 'note') } }));
}

export function Skip({ id }: { id: JobId }): VNode {
  return (
    <Action label={t('Skip')} title={t('Skip coming occurrences')} line={id.line} small work={request('skip', id)}>
      <p>
        {t('This skips the next occurrence that would run, or all those of a range. To undo a skip, retry its run.')}
      </p>
      <TimeField label={t('From')} name="from_at" hint={t('Empty means now.')} />
      <TimeField label={t('Until')} name="to_at" hint={t('Leave it empty to skip one occurrence.')} />
      <NoteField />
    </Action>
  );
}

export function Backfill({ id }: { id: JobId }): VNode {
  return (
    <Action label={t('Backfill')} title={t('Run past occurrences')} line={id.line} small work={request('backfill', id)}>
      <p>
        {t(
          'This runs the occurrences of a range with the present definition, for the job’s whole workflow. It passes over those that succeeded, and makes at most 10,000 runs.',
        )}
      </p>
      <TimeField label={t('From')} name="from_at" required />
      <TimeField label={t('Until')} name="to_at" hint={t('Empty means now.')} />
      <NoteField />
    </Action>
  );
}

export function CancelRuns({ id }: { id: JobId }): VNode {
  return (
    <Action label={t('Cancel runs')} line={id.line} small work={request('cancel', id)}>
      <p>
        {t(
          'This stops the job’s open runs, and those of the jobs that depend on it. To prevent a later occurrence, skip it.',
        )}
      </p>
      <TimeField label={t('From')} name="from_at" hint={t('Leave it empty for all fire times so far.')} />
      <TimeField label={t('Until')} name="to_at" hint={t('Empty means now.')} />
      <NoteField />
    </Action>
  );
}
