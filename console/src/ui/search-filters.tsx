// The filters that jobs, runs, dead letters and coming occurrences share.

import { type ComponentChildren, Fragment, type VNode } from 'preact';
import { useId, useState } from 'preact/hooks';
import { setFilters, useAddress } from '../lib/address';
import { translator } from '../lib/language';
import { LineFilter, TextFilter } from './filters';

const t = translator({
  'Search by name': '按名称搜索',
  'Search by any part of a name': '按名称的任意部分搜索',
  'More filters': '更多筛选',
  'More filters ({count})': '更多筛选（{count}）',
  'Clear filters': '清除筛选',
  Tag: '标签',
  Owner: '负责人',
  Handler: '处理函数',
  Tenant: '租户',
  'Name starts with': '名称前缀',
  'Whole name': '完整名称',
});

const FOLDED = {
  tag: t('Tag'),
  owner: t('Owner'),
  handler: t('Handler'),
  tenant: t('Tenant'),
  prefix: t('Name starts with'),
  name: t('Whole name'),
};

export type Search = Partial<Record<'q' | 'line' | keyof typeof FOLDED, string>>;

/** The shared filters of the address, as a list's query or a bulk action's fields. Empty ones are left out. */
export function useSearch(): Search {
  const { query } = useAddress();
  const given = ['q', 'line', ...Object.keys(FOLDED)].map((name) => [name, query[name]?.trim()]);
  return Object.fromEntries(given.filter(([, value]) => value));
}

interface SearchFiltersProps {
  /** The page's own filters, beside the line. */
  children?: ComponentChildren;
  /** Their names in the address, for "Clear filters". */
  names?: string[];
  /** The page's own rarer filters, which are folded away. */
  more?: ComponentChildren;
  moreNames?: string[];
}

/** A toolbar. Its folded part opens by itself if the address uses it, so that no filter acts unseen. */
export function SearchFilters({ children, names = [], more, moreNames = [] }: SearchFiltersProps): VNode {
  const [{ query }, id] = [useAddress(), useId()];
  const folded = [...Object.keys(FOLDED), ...moreNames];
  const count = folded.filter((name) => query[name]).length;
  const used = ['q', 'line', ...names, ...folded].filter((name) => query[name]);
  const [chosen, choose] = useState<boolean>();
  const isOpen = chosen ?? count > 0;
  return (
    <Fragment>
      <div class="toolbar">
        <TextFilter label={t('Search by name')} placeholder={t('Search by any part of a name')} />
        <LineFilter />
        {children}
        <button type="button" aria-expanded={isOpen} aria-controls={id} onClick={() => choose(!isOpen)}>
          {count > 0 ? t('More filters ({count})', { count }) : t('More filters')}
        </button>
        {used.length > 0 && (
          <button type="button" onClick={() => setFilters(Object.fromEntries(used.map((name) => [name, undefined])))}>
            {t('Clear filters')}
          </button>
        )}
      </div>
      <div id={id} class="more-filters" hidden={!isOpen} onInput={() => choose(true)}>
        {Object.entries(FOLDED).map(([name, label]) => (
          <div key={name} class="field">
            <span class="hint" aria-hidden="true">
              {label}
            </span>
            <TextFilter label={label} name={name} placeholder="" />
          </div>
        ))}
        {more}
      </div>
    </Fragment>
  );
}
