// The filters of runs and of dead letters.

import type { ComponentChildren, VNode } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { setFilters, useAddress } from '../../lib/address';
import { fieldValue } from '../../lib/time';
import { Field } from '../../ui/field';
import { Filter, TextFilter } from '../../ui/filters';
import { type Search, SearchFilters, useSearch } from '../../ui/search-filters';
import { t } from './words';

export type RunSearch = Search & Partial<Record<'from_at' | 'to_at' | 'worker', string>>;

/** Only the filters that are given. In an address, `from` and `to` also mean `from_at` and `to_at`. */
export function useRunSearch(): RunSearch {
  const { from_at, from, to_at, to, worker } = useAddress().query;
  const own = Object.entries({ from_at: from_at || from, to_at: to_at || to, worker: worker?.trim() });
  return { ...useSearch(), ...Object.fromEntries(own.filter(([, value]) => value)) };
}

export function useSort(): 'oldest' | undefined {
  return useAddress().query.sort === 'oldest' ? 'oldest' : undefined;
}

/** No index serves most filters, so a list that has one is read less often. */
export function paceOf({ line: _, ...others }: RunSearch & { group?: string }): number {
  return Object.values(others).some(Boolean) ? 15_000 : 3_000;
}

/** The field has the viewer's zone, and the address has UTC. A half-typed time stays in the field alone. */
function TimeFilter({ label, end }: { label: string; end: 'from' | 'to' }): VNode {
  const time = Date.parse(useRunSearch()[`${end}_at`] ?? '');
  const field = useRef<HTMLInputElement>(null);
  const [isWrong, setWrong] = useState(false);
  useLayoutEffect(() => {
    if (!field.current || Date.parse(field.current.value) === time) return;
    field.current.value = Number.isNaN(time) ? '' : fieldValue(time);
    setWrong(false);
  }, [time]);

  function apply({ value, validity }: HTMLInputElement): void {
    if (!validity.valid) return;
    setWrong(false);
    setFilters({ [`${end}_at`]: value && new Date(value).toISOString(), [end]: undefined }, { replace: true });
  }

  return (
    <Field label={label} complaint={isWrong ? t('Not applied. Give a whole date and time, from 1970 on.') : undefined}>
      {(tie) => (
        <input
          {...tie}
          ref={field}
          type="datetime-local"
          step={1}
          min="1970-01-01T00:00"
          max="9999-12-30T00:00"
          onInput={(event) => apply(event.currentTarget)}
          onBlur={(event) => setWrong(!event.currentTarget.validity.valid)}
        />
      )}
    </Field>
  );
}

/** `children` are the page's own filters, and `names` are theirs in the address. */
export function RunFilters({ names, children }: { names: string[]; children?: ComponentChildren }): VNode {
  const more = (
    <div class="run-filters">
      <TimeFilter label={t('Fire time from')} end="from" />
      <TimeFilter label={t('Fire time to')} end="to" />
      <div class="field">
        <span class="hint" aria-hidden="true">
          {t('Worker')}
        </span>
        <TextFilter label={t('Worker')} name="worker" placeholder="" />
      </div>
    </div>
  );
  const orders: [string, string][] = [
    ['', t('Latest first')],
    ['oldest', t('Oldest first')],
  ];
  return (
    <SearchFilters names={names} more={more} moreNames={['worker', 'from_at', 'to_at', 'from', 'to']}>
      {children}
      <Filter label={t('Order')} name="sort" choices={orders} />
    </SearchFilters>
  );
}
