import type { VNode } from 'preact';
import type { Schema } from '../../api/client';
import { toneOf } from '../../lib/codes';
import { Prose } from '../../ui/values';
import { t } from './words';

type Line = Schema<'Line'>;
type Health = Schema<'Health'>;

/** What each word means, and what to do about it. */
function explanationsOf({ line, topic_error: error }: Line): Record<Health, [string, string?]> {
  return {
    paused: [
      t('The line is paused.'),
      t('Until you resume it, the occurrences of its schedules are skipped, and all its other runs wait.'),
    ],
    no_topics: [
      t('Its Kafka topics could not be made: {error}', { error }),
      t('Run `tickline doctor`, which checks Kafka and what Tickline may do there.'),
    ],
    no_scanner: [
      t('No scanner is keeping up with its jobs, so their runs are not planned.'),
      t('Check that `tickline serve` runs with the scanner role, and run `tickline doctor`.'),
    ],
    no_worker: [
      t('No worker is online, so its runs cannot start.'),
      t('Start one with `tickline worker --line {line} --command HANDLER=CMD`, or with an SDK.', { line }),
    ],
    no_handler: [
      t('Runs wait for a handler that none of its workers has.'),
      t('Correct the handler’s name in the job, or deploy a worker that has it.'),
    ],
    backlog: [
      t('A run has waited for over 10 s to start.'),
      t('If its workers are full, add more or raise their concurrency. If not, run `tickline doctor`.'),
    ],
    healthy: [t('Nothing keeps this line from its work.')],
  };
}

/** `health` names only the first trouble, and mending that must not uncover one that could have been told. */
function troublesOf(line: Line): Health[] {
  const others: (Health | false)[] = [
    !!line.topic_error && 'no_topics',
    !line.planning && 'no_scanner',
    line.track_results && line.workers === 0 && 'no_worker',
  ];
  return [...new Set([line.health, ...others.filter((trouble) => trouble !== false)])];
}

export function HealthBanners({ line }: { line: Line }): VNode {
  const explanations = explanationsOf(line);
  return (
    <div class="line-health">
      {troublesOf(line).map((trouble) => {
        const [meaning, remedy] = explanations[trouble];
        return (
          <div key={trouble} class={`banner ${toneOf(trouble)}`}>
            <b>{meaning}</b>
            {remedy && (
              <p>
                <Prose text={remedy} />
              </p>
            )}
          </div>
        );
      })}
    </div>
  );
}
