// What can be done to one run. The conditions mirror the scanner's, which has the last word.

import { Fragment, type VNode } from 'preact';
import { useState } from 'preact/hooks';
import { call, outcomeOf, type Schema } from '../../api/client';
import { absentAsNull, useLoad } from '../../api/reads';
import { Action } from '../../ui/action';
import { NoteField, textOf } from '../../ui/field';
import { PayloadField, payloadOf } from '../../ui/payload-field';
import { hasEnded } from '../../ui/runs';
import { isWithheld, useNow } from '../../ui/values';
import { ask, Discard, LatestField } from './requests';
import { t } from './words';

type Run = Schema<'Run'>;

function RetryFields({ run }: { run: Run }): VNode {
  // Undefined until it is first asked for, so the editor is fetched only then, and keeps its text when hidden.
  const [hasPayload, setHasPayload] = useState<boolean>();
  const path = { line: run.line, name: run.name };
  const read = (): Promise<Schema<'Job'> | null> => call('get', '/jobs/{line}/{name}', { path }).catch(absentAsNull);
  const { data: job } = useLoad(['job of a run', path], read, { every: false });
  return (
    <Fragment>
      <p>{t('It keeps its key, and gets a fresh set of attempts. Parts that succeeded are not done again.')}</p>
      {job === null && <p class="hint">{t('Its job has been deleted, so it has no latest definition.')}</p>}
      {job !== null && <LatestField />}
      {!!job?.version && job.version !== run.version && (
        <p class="banner warn">
          {t('The job has been edited since. This run has version {had}, and the latest is {latest}.', {
            had: run.version,
            latest: job.version,
          })}
        </p>
      )}
      <label class="run-choice">
        <input type="checkbox" name="other" onChange={(event) => setHasPayload(event.currentTarget.checked)} />
        {t('Use another payload')}
      </label>
      {hasPayload !== undefined && (
        <div hidden={!hasPayload}>
          <PayloadField
            initial={run.payload}
            hint={t('The run keeps it through later retries, and starts without its checkpoint.')}
          />
          {isWithheld(run, 'payload') && <p class="hint">{t('Its present payload is withheld from you.')}</p>}
        </div>
      )}
      <NoteField />
    </Fragment>
  );
}

function retry(key: string, fields: FormData): Promise<string> {
  const payload = fields.has('other') ? payloadOf(fields) : undefined;
  if (fields.has('other') && !payload) {
    throw new Error(t('Give a payload, or untick “Use another payload”.'));
  }
  const body = { latest: fields.has('latest'), payload, note: textOf(fields, 'note') };
  return outcomeOf(call('post', '/runs/{key}/retry', { path: { key }, body }));
}

export function RunActions({ run }: { run: Run }): VNode {
  const { key, line } = run;
  const isDue = Date.parse(run.fire_at) <= useNow();
  // A skipped stretch is many occurrences, which only a backfill can run.
  const mayRetry = ['failed', 'cancelled', 'skipped'].includes(run.state) && !run.skipped_until;
  const isIdle = ['failed', 'cancelled', 'skipped', 'waiting', 'sent', 'retrying'].includes(run.state);
  return (
    <Fragment>
      <Action label={t('Retry')} look="primary" wide line={line} hidden={!mayRetry} work={(f) => retry(key, f)}>
        <RetryFields run={run} />
      </Action>
      <Action
        label={t('Mark as done')}
        line={line}
        hidden={!isIdle || !isDue || !!run.skipped_until}
        work={(fields) => outcomeOf(ask('succeed', key, fields))}
      >
        <p>{t('Nothing is run. It ends as succeeded, with no result, and the steps that wait for it go on.')}</p>
        <NoteField />
      </Action>
      <Discard run={run} />
      <Action
        label={t('Cancel the run')}
        look="danger"
        line={line}
        hidden={hasEnded(run) || run.stopping}
        work={(fields) => outcomeOf(ask('cancel', key, fields))}
      >
        <p>{t('A handler that is running is told to stop. The later steps of its workflow are cancelled too.')}</p>
        <NoteField />
      </Action>
    </Fragment>
  );
}
