import type { ComponentChildren, VNode } from 'preact';
import { useState } from 'preact/hooks';
import { setFilters, useAddress } from '../lib/address';
import { t } from '../lib/words';
import { Scroll } from './layout';

export interface Column<T> {
  /** Empty for a column of buttons. */
  title: string;
  cell: (item: T) => ComponentChildren;
  look?: 'number' | 'nowrap' | 'wide';
  /** The values of the address's `sort` that order by this column. A click goes from one to the other. */
  sort?: { ascending?: string; descending?: string };
}

/** The rows that are ticked, by key. */
export interface Selection {
  keys: ReadonlySet<string>;
  set: (keys: Iterable<string>) => void;
}

/** It empties when the address changes, so that nothing out of sight is acted on. */
export function useSelection(): Selection {
  const address = useAddress();
  const [ticked, setTicked] = useState({ address, keys: new Set<string>() });
  return {
    keys: ticked.address === address ? ticked.keys : new Set(),
    set: (keys) => setTicked({ address, keys: new Set(keys) }),
  };
}

interface TableProps<T> {
  items: T[];
  columns: Column<T>[];
  /** Keeps a row, with its focus and its dialog, through a refresh. Screen readers hear it as the row's name. */
  keyOf: (item: T) => string;
  label?: string;
  selection?: Selection;
  /** The order that holds when the address has no `sort`. */
  usualSort?: string;
}

function Header<T>({ column, usualSort }: { column: Column<T>; usualSort?: string }): VNode {
  const { title, look, sort } = column;
  const now = useAddress().query.sort ?? usualSort;
  const order = (['ascending', 'descending'] as const).find((order) => now && sort?.[order] === now);
  const next =
    order === 'ascending' ? sort?.descending : order ? sort?.ascending : (sort?.ascending ?? sort?.descending);
  return (
    <th scope="col" class={look} aria-sort={order}>
      {sort ? (
        <button type="button" class="sort" onClick={() => setFilters({ sort: next === usualSort ? undefined : next })}>
          {title}
        </button>
      ) : (
        title || <span class="unseen">{t('Actions')}</span>
      )}
    </th>
  );
}

export function Table<T>({ items, columns, keyOf, label, selection, usualSort }: TableProps<T>): VNode {
  const keys = items.map(keyOf);
  const ticked = keys.filter((key) => selection?.keys.has(key));
  const toggle = (key: string): void =>
    selection?.set(ticked.includes(key) ? ticked.filter((other) => other !== key) : [...ticked, key]);
  return (
    <Scroll label={label ?? t('Table')}>
      <table>
        <thead>
          <tr>
            {selection && (
              <th scope="col" class="tick">
                <input
                  type="checkbox"
                  aria-label={t('Select all on this page')}
                  checked={ticked.length === keys.length}
                  indeterminate={ticked.length > 0 && ticked.length < keys.length}
                  onChange={() => selection.set(ticked.length === keys.length ? [] : keys)}
                />
              </th>
            )}
            {columns.map((column) => (
              <Header key={column.title} column={column} usualSort={usualSort} />
            ))}
          </tr>
        </thead>
        <tbody>
          {items.map((item) => (
            <tr key={keyOf(item)}>
              {selection && (
                <td class="tick">
                  <input
                    type="checkbox"
                    aria-label={t('Select {name}', { name: keyOf(item) })}
                    checked={selection.keys.has(keyOf(item))}
                    onChange={() => toggle(keyOf(item))}
                  />
                </td>
              )}
              {columns.map(({ title, cell, look }) => (
                <td key={title} class={look}>
                  {cell(item) ?? (title && <span class="muted">–</span>)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </Scroll>
  );
}
