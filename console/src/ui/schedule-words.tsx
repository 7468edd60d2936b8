import type { VNode } from 'preact';
import { useEffect } from 'preact/hooks';
import type { describe, Timing } from '../lib/schedule/describe';
import { Store, useStore } from '../lib/store';

const describer = new Store<typeof describe | null>(null);

/** If the code cannot be fetched, the page does without words. */
function load(): void {
  import('../lib/schedule/describe').then(
    (module) => describer.set(module.describe),
    () => undefined,
  );
}

/** The schedule in words, or nothing where words might mislead. */
export function ScheduleWords(timing: Timing): VNode | null {
  useEffect(load, []);
  const words = useStore(describer)?.(timing);
  return words ? <span class="schedule-words">{words}</span> : null;
}
