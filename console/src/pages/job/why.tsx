// Why a job did or did not run, with the button that puts it right.

import type { VNode } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import { useCaller } from '../../api/caller';
import { call, outcomeOf, type Schema } from '../../api/client';
import { absentAsNull, useLoad } from '../../api/reads';
import { setQuery, to, useAddress } from '../../lib/address';
import { words } from '../../lib/codes';
import { sentence } from '../../lib/language';
import { fieldValue } from '../../lib/time';
import { Action } from '../../ui/action';
import { Card } from '../../ui/layout';
import { Loaded } from '../../ui/loaded';
import { isWithheld, Prose, Withheld } from '../../ui/values';
import { instantOf, LAST_TIME } from '../jobs/time-field';
import type { JobId } from '../jobs/values';
import { setPaused } from './actions';
import { run } from './requests';
import { t } from './words';

type Why = Schema<'Why'>;

function Remedy({ id, why: { action, run_key: key, latest } }: { id: JobId; why: Why }): VNode | null {
  const { line, name } = id;
  if (!useCaller().may('operator', line)) return null;
  if (action === 'resume_job')
    return <Action label={t('Resume the job')} line={line} work={() => setPaused(id, false)} />;
  if (action === 'run_job') return <Action label={t('Run the job')} line={line} work={() => run(id)} />;
  if (action === 'resume_line') {
    const resume = (): Promise<string> =>
      call('post', '/lines/{line}/resume', { path: { line } }).then(() => t('Resumed'));
    return (
      <Action label={t('Resume the line')} line={line} work={resume}>
        <p>{t('Every job of {line} goes on, and the runs that were held start.', { line })}</p>
      </Action>
    );
  }
  if (action === 'retry_run' && key) {
    const retry = (): Promise<string> =>
      outcomeOf(call('post', '/runs/{key}/retry', { path: { key }, body: { latest } }));
    return <Action label={t(latest ? 'Replay as edited' : 'Replay')} line={line} work={retry} />;
  }
  if (action !== 'edit_job') return null;
  return (
    <a class="button" href={to(['jobs', line, name, 'edit'])}>
      {t('Edit the job')}
    </a>
  );
}

function Answer({ id, why }: { id: JobId; why: Why }): VNode {
  const { parent_run_key: parent, run_key: key } = why;
  return (
    <div class={`job-why ${why.ok ? 'good' : 'bad'}`}>
      <div>
        <div class="job-verdict">
          {sentence(words(why.code))}
          {why.place != null && ` · ${t('about number {place, number} in the queue', { place: why.place })}`}
        </div>
        {isWithheld(why, 'explanation') ? (
          <Withheld />
        ) : (
          <p class="job-explanation">
            <Prose text={why.explanation ?? ''} />
          </p>
        )}
        {why.remedy && (
          <p class="muted">
            <Prose text={why.remedy} />
          </p>
        )}
      </div>
      <div class="actions">
        {/* An open dialog must not turn into that of another remedy. */}
        <Remedy key={why.action} id={id} why={why} />
        {parent && (
          <a class="button" href={to(['runs', parent])}>
            {t('Open the parent’s run')}
          </a>
        )}
        {key && (
          <a class="button" href={to(['runs', key])}>
            {t('Open the run')}
          </a>
        )}
      </div>
    </div>
  );
}

/** A half-typed time has no value, so the field is written only when the address changes. */
function Moment({ at }: { at?: string }): VNode {
  const field = useRef<HTMLInputElement>(null);
  useEffect(() => {
    if (field.current) field.current.value = at && !Number.isNaN(Date.parse(at)) ? fieldValue(at) : '';
  }, [at]);
  return (
    <form
      class="actions start"
      onSubmit={(event) => {
        event.preventDefault();
        setQuery({ at: instantOf(field.current?.value) });
      }}
    >
      <label>
        {t('At an earlier time')} <input ref={field} type="datetime-local" step={1} max={LAST_TIME} />
      </label>
      <button type="submit" class="small">
        {t('Ask')}
      </button>
      {at && (
        <button type="button" class="small" onClick={() => setQuery({ at: undefined })}>
          {t('Now')}
        </button>
      )}
    </form>
  );
}

export function WhyCard({ id, exists }: { id: JobId; exists: boolean }): VNode {
  const { at } = useAddress().query;
  const ask = (): Promise<Why | null> =>
    call('get', '/jobs/{line}/{name}/why', { path: id, query: { at } }).catch(absentAsNull);
  const read = useLoad(['why', id, at, exists], ask);
  return (
    <Card title={t('Why')} aside={<Moment at={at} />}>
      <Loaded read={read}>
        {(why) =>
          why ? (
            <Answer id={id} why={why} />
          ) : (
            <p class="job-remark">{t('The job is deleted, and no run of it is on record.')}</p>
          )
        }
      </Loaded>
    </Card>
  );
}
