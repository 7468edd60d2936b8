import { Fragment, type VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { Schema } from '../../api/client';
import { type Tone, toneOf } from '../../lib/codes';
import { between } from '../../lib/time';
import { Card, Empty } from '../../ui/layout';
import { Paged } from '../../ui/paged';
import { hasEnded } from '../../ui/runs';
import { At, Badge, isWithheld, Withheld } from '../../ui/values';
import { Log } from './log';
import { t } from './words';

type Attempt = Schema<'Attempt'>;

const FAILURES = ['handler_failed', 'failed_permanently', 'bad_payload', 'panicked', 'timed_out', 'worker_lost'];

export function toneOfAttempt({ outcome }: Attempt): Tone {
  return FAILURES.includes(outcome) ? 'bad' : toneOf(outcome);
}

/** A run that a worker hands back keeps its attempt's number, so the number alone does not tell attempts apart. */
export function keyOfAttempt({ delivery, worker }: Attempt): string {
  return `${delivery} ${worker}`;
}

/** Its log is read only while it is open. It stays open when a later attempt starts, as someone may be reading it. */
function One({ runKey, attempt, isLatest }: { runKey: string; attempt: Attempt; isLatest: boolean }): VNode {
  const [isOpen, setOpen] = useState(isLatest);
  const { error, started_at: start } = attempt;
  const [cause, ...rest] = error?.trimEnd().split('\n') ?? [];
  return (
    <details class="attempt" open={isOpen} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        <span class="attempt-facts">
          <b>{t('Attempt {number}', { number: attempt.attempt })}</b>
          <Badge state={attempt.outcome} tone={toneOfAttempt(attempt)} />
          <span class="muted attempt-worker">{attempt.worker}</span>
          <span class="muted">{start && <At time={start} />}</span>
          <span class="muted">{between(start, attempt.finished_at)}</span>
        </span>
        {cause && !(isOpen && rest.length > 0) && <span class="attempt-cause">{cause}</span>}
      </summary>
      {isOpen && (
        <div class="attempt-body">
          {(rest.length > 0 || isWithheld(attempt, 'error')) && (
            <Fragment>
              <h3>{t('Whole error')}</h3>
              {error ? <pre>{error}</pre> : <Withheld />}
            </Fragment>
          )}
          <Log runKey={runKey} attempt={attempt} />
        </div>
      )}
    </details>
  );
}

export function Attempts({ run, every }: { run: Schema<'Run'>; every: number }): VNode {
  const none = (
    <Empty title={t(hasEnded(run) ? 'No attempts' : 'No attempt yet')}>
      {run.state === 'delivered' && t('Its line does not track results, so no attempts or logs are kept.')}
      {!hasEnded(run) && t('What the handler logs shows here as it runs.')}
    </Empty>
  );
  const options = { path: { key: run.key }, query: { limit: 50 } };
  return (
    <Card title={t('Attempts')}>
      <Paged route="/runs/{key}/attempts" name="attempts" options={options} every={every} empty={none}>
        {(attempts) =>
          attempts.map((attempt, index) => (
            <One key={keyOfAttempt(attempt)} runKey={run.key} attempt={attempt} isLatest={index === 0} />
          ))
        }
      </Paged>
    </Card>
  );
}
