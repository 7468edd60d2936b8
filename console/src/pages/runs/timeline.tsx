import type { VNode } from 'preact';
import type { Schema } from '../../api/client';
import { useRead } from '../../api/reads';
import { type Tone, toneOf, words } from '../../lib/codes';
import { between } from '../../lib/time';
import { Card } from '../../ui/layout';
import { Loaded } from '../../ui/loaded';
import { At } from '../../ui/values';
import { toneOfAttempt } from './attempts';
import { t } from './words';

type Run = Schema<'Run'>;
type Event = [time: string | null | undefined, text: string, tone: Tone];

const MOST_ATTEMPTS = 5;

function eventsOf(run: Run, attempts: Schema<'Attempt'>[]): { time: string; text: string; tone: Tone }[] {
  const endsWithAttempt = run.finished_at === attempts[0]?.finished_at;
  const events: Event[] = [
    [run.fire_at, t('Due'), 'idle'],
    [run.release_at === run.fire_at ? null : run.release_at, t('May start, after jitter or a retry'), 'idle'],
    [run.released_at, t('Released to the workers'), 'idle'],
    [attempts.length === 0 ? run.started_at : null, t('Started'), 'busy'],
    ...attempts.toReversed().flatMap((attempt): Event[] => {
      const values = { number: attempt.attempt, outcome: words(attempt.outcome) };
      return [
        [attempt.started_at, t('Attempt {number} started', values), 'busy'],
        [attempt.finished_at, t('Attempt {number}: {outcome}', values), toneOfAttempt(attempt)],
      ];
    }),
    [run.retry_at, t('The next attempt is due'), 'warn'],
    [endsWithAttempt ? null : run.finished_at, t('Ended as {state}', { state: words(run.state) }), toneOf(run.state)],
  ];
  return events
    .flatMap(([time, text, tone]) => (time ? [{ time, text, tone }] : []))
    .sort((one, other) => Date.parse(one.time) - Date.parse(other.time));
}

export function Timeline({ run, every }: { run: Run; every: number }): VNode {
  const read = useRead('/runs/{key}/attempts', { path: { key: run.key }, query: { limit: MOST_ATTEMPTS } }, { every });
  const cut = read.data?.next_cursor && t('With the last {count} attempts only', { count: MOST_ATTEMPTS });
  return (
    <Card title={t('Timeline')} aside={cut}>
      <Loaded read={read}>
        {({ items }) => (
          <ol class="run-timeline">
            {eventsOf(run, items).map(({ time, text, tone }, index, events) => (
              <li key={time + text} class={tone}>
                <span>{text}</span>
                <span class="muted">{index > 0 && `+${between(events[index - 1]?.time, time)}`}</span>
                <At time={time} more={{ fractionalSecondDigits: 3 }} />
              </li>
            ))}
          </ol>
        )}
      </Loaded>
    </Card>
  );
}
