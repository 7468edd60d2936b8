import type { VNode } from 'preact';
import type { Schema } from '../api/client';
import { sentence } from '../lib/language';
import { Store, useStore } from '../lib/store';
import { t } from '../lib/words';
import { Prose } from './values';

const toasts = new Store<{ id: number; text: string; tone: 'good' | 'bad' }[]>([]);
let lastId = 0;

export function toast(text: string, tone: 'good' | 'bad' = 'good'): void {
  const id = ++lastId;
  toasts.set([...toasts.get().filter((other) => other.text !== text), { id, text, tone }]);
  setTimeout(() => toasts.set(toasts.get().filter((other) => other.id !== id)), tone === 'bad' ? 15_000 : 6_000);
}

/** Names the jobs that a write has made invalid, if its answer has any. */
export function warnOf(invalidated: Schema<'Invalidated'> | null | undefined): void {
  if (!invalidated?.count) return;
  const named = invalidated.jobs.slice(0, 5).map(({ line, name }) => `${line}/${name}`);
  const values = { names: named.join(', '), more: invalidated.count - named.length };
  toast(t(values.more > 0 ? 'Now invalid: {names} and {more} more' : 'Now invalid: {names}', values), 'bad');
}

export function Toasts(): VNode {
  return (
    <div id="toasts" role="status">
      {useStore(toasts).map(({ id, text, tone }) => (
        <div key={id} class={`toast ${tone}`}>
          <Prose text={sentence(text)} />
        </div>
      ))}
    </div>
  );
}
