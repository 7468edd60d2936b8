// Why a run waits, or ended as it did.

import type { VNode } from 'preact';
import { call, type Schema } from '../../api/client';
import { absentAsNull, useLoad } from '../../api/reads';
import { to } from '../../lib/address';
import { toneOf } from '../../lib/codes';
import { ErrorText, hasEnded } from '../../ui/runs';
import { Ago, isWithheld, Prose, Withheld } from '../../ui/values';
import { meaningOf } from './reasons';
import { t } from './words';

type Run = Schema<'Run'>;

/** What holds up every run of a line. */
const OF_THE_LINE = ['line_paused', 'scanner_down', 'scanner_behind', 'topic_missing'];

/** The server explains a job, so its answer counts only if it is about this run or its whole line. */
function useWhy(run: Run): Schema<'Why'> | undefined {
  const waits = !hasEnded(run) && run.state !== 'running';
  const enabled = (waits || !!run.reason?.startsWith('parent_')) && Date.parse(run.fire_at) <= Date.now();
  const options = { path: { line: run.line, name: run.name }, query: { at: run.fire_at } };
  const load = (): Promise<Schema<'Why'> | null> => call('get', '/jobs/{line}/{name}/why', options).catch(absentAsNull);
  const { data } = useLoad(['why of a run', options, run.state, run.reason], load, { enabled, every: 5_000 });
  return enabled && data && (data.run_key === run.key || (waits && OF_THE_LINE.includes(data.code))) ? data : undefined;
}

export function Standing({ run }: { run: Run }): VNode | null {
  const [why, meaning] = [useWhy(run), meaningOf(run)];
  const hidesError = isWithheld(run, 'error');
  if (!meaning && !run.error && !hidesError && !why) return null;
  // The server's sentence would only repeat an error or a backoff that is shown already.
  const told = why && !hasEnded(run) && !['retrying', 'waiting_for_parent'].includes(why.code) ? why : undefined;
  const next = run.retry_at ?? (!hasEnded(run) && Date.parse(run.release_at) > Date.now() && run.release_at);
  return (
    <section class={`banner run-standing ${toneOf(run.state)}`} aria-label={t('Why')}>
      {meaning && <strong>{meaning}</strong>}
      {told?.explanation && (
        <p>
          <Prose text={told.explanation} />
        </p>
      )}
      {told?.remedy && (
        <p>
          <Prose text={told.remedy} />
        </p>
      )}
      {why?.place && <p>{t('Its place in the queue is about {place}.', { place: why.place })}</p>}
      {next && (
        <p>
          {t('Next attempt:')} <Ago time={next} />
        </p>
      )}
      {run.error && <ErrorText cause={run.cause} error={run.error} />}
      {hidesError && <Withheld />}
      {run.discarded && <p>{t('It has been discarded, so it is no dead letter.')}</p>}
      {run.skipped_until && <p>{t('It stands for a stretch of occurrences. To run them, backfill the job.')}</p>}
      {run.reason === 'child_failed' && (
        <a href={to(['runs', run.key], { state: 'failed' })}>{t('Show the failed parts')}</a>
      )}
      {why?.parent_run_key && (
        <p>
          {t('This must succeed first:')} <a href={to(['runs', why.parent_run_key])}>{why.parent_run_key}</a>
        </p>
      )}
    </section>
  );
}
