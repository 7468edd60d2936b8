// Actions on the rows of a table that are ticked.

import type { ComponentChildren, VNode } from 'preact';
import { useCaller } from '../api/caller';
import { Action } from './action';
import { Names } from './bulk';
import { t } from './bulk-words';
import type { Selection } from './table';

/** Holds `TickedAction`s, above a table. It is always there, so that ticking a row does not move the rows. */
export function TickedBar({ selection, children }: { selection: Selection; children: ComponentChildren }): VNode {
  return (
    <fieldset class="actions start padded ticked" aria-label={t('Selected rows')}>
      <span class="muted">{t('{count, number} selected', { count: selection.keys.size })}</span>
      {children}
      {selection.keys.size > 0 && (
        <button type="button" class="small" onClick={() => selection.set([])}>
          {t('Clear selection')}
        </button>
      )}
    </fieldset>
  );
}

interface TickedActionProps<T> {
  label: string;
  look?: 'primary' | 'danger';
  /** The table's rows, `keyOf` and `selection`. */
  items: T[];
  keyOf: (item: T) => string;
  selection: Selection;
  /** Acts on one row, with the dialog's fields. It throws if it fails, as `carriedOut` does for a refused request. */
  each: (item: T, fields: FormData) => Promise<unknown>;
  /** As that of `Action`. */
  ready?: boolean;
  /** A warning or fields for the dialog. */
  children?: ComponentChildren;
}

/** The API takes four writes at a time, and refuses those that wait for long. */
const AT_ONCE = 4;

/** `carriedOut` gives a request back as it is if no scanner takes it in time. */
function isPending(answer: unknown): boolean {
  return (answer as { state?: string } | undefined)?.state === 'pending';
}

/** Asks, and acts on each ticked row. Those that fail stay ticked, and the dialog stays to say why. */
export function TickedAction<T extends { line: string }>(props: TickedActionProps<T>): VNode {
  const { label, look, items, keyOf, selection, each, children } = props;
  const caller = useCaller();
  const ticked = items.filter((item) => selection.keys.has(keyOf(item)));
  const allowed = ticked.filter((item) => caller.may('operator', item.line));
  const count = allowed.length;

  async function work(fields: FormData): Promise<string> {
    const [queue, failures] = [[...allowed], new Map<string, string>()];
    let pending = 0;
    async function drain(): Promise<void> {
      for (let item = queue.shift(); item; item = queue.shift()) {
        const key = keyOf(item);
        const answer = await each(item, fields).catch((error: Error) => failures.set(key, error.message));
        if (isPending(answer)) pending++;
      }
    }
    await Promise.all(Array.from({ length: AT_ONCE }, drain));
    selection.set(failures.keys());
    const values = { action: label, done: count - failures.size - pending, pending, count };
    const waiting =
      pending > 0
        ? [
            t(
              '{action}: {pending, number} of {count, number} not done yet. The requests are stored, and wait for a scanner.',
              values,
            ),
          ]
        : [];
    if (failures.size === 0) return waiting[0] ?? t('{action}: done for {count, number}.', values);
    const summary = t('Done for {done, number} of {count, number}. These failed, and are still selected:', values);
    throw new Error([...waiting, summary, ...[...failures].map(([key, why]) => `${key}: ${why}`)].join('\n'));
  }

  return (
    <Action
      label={label}
      title={t('{action}: {count, number} selected', { action: label, count })}
      line={undefined}
      look={look}
      small
      disabled={count === 0}
      ready={count > 0 && props.ready !== false}
      work={work}
    >
      <Names label={t('Selected rows')} names={allowed.map(keyOf)} count={count} />
      {ticked.length > count && (
        <p>
          {t('You may not do this to {count, number} of them, which will be left out.', {
            count: ticked.length - count,
          })}
        </p>
      )}
      {children}
    </Action>
  );
}
