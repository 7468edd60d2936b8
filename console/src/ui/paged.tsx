import type { ComponentChildren, VNode } from 'preact';
import { useEffect } from 'preact/hooks';
import type { Options } from '../api/client';
import { type Item, type ListPath, readOn, useLoad } from '../api/reads';
import { placeOf, setQuery, useAddress } from '../lib/address';
import { t } from '../lib/words';
import { Empty } from './layout';
import { Loaded } from './loaded';

/** The API's cursors lead only forward, so each one's predecessor is kept here. The first page's is empty. */
const before = new Map<string, string>();

/** A rare filter gives empty pages, so a list reads on through some of them. */
const FURTHEST = { least: 1, most: 20 };

interface PagedProps<P extends ListPath> {
  route: P;
  /** 25 to a page, unless its query has a `limit`. */
  options: Options<'get', P>;
  /** Tells its place in the address from that of another list on the page. */
  name?: string;
  every?: number | false;
  /** Shown only if the whole list is empty. */
  empty: ComponentChildren;
  children: (items: Item<P>[]) => ComponentChildren;
}

/** A list of the API, a page at a time. The address keeps the page. */
export function Paged<P extends ListPath>({ route, options, name, every, empty, children }: PagedProps<P>): VNode {
  const [place, { query }] = [placeOf(name), useAddress()];
  const cursor = query[place.cursor];
  const number = cursor ? Math.max(2, Number(query[place.page]) || 2) : 1;
  const asked = { ...options, query: { limit: 25, ...(options as { query?: object }).query, cursor } };
  const read = useLoad(['page', route, asked], () => readOn(route, asked, FURTHEST), { every, keepsLast: true });

  function turn(to: string | undefined, page: number, replace = false): void {
    setQuery({ [place.cursor]: to, [place.page]: to && page }, { replace });
  }
  const previous = before.get(cursor ?? '');
  const next = read.data?.next_cursor;
  const isPastTheEnd = number > 1 && !read.isPlaceholderData && read.data?.items.length === 0 && !next;
  useEffect(() => {
    if (isPastTheEnd) turn(previous, number - 1, true);
  });

  function forward(): void {
    if (!next || read.isPlaceholderData) return;
    before.set(next, cursor ?? '');
    turn(next, number + 1);
  }

  return (
    <Loaded read={read}>
      {({ items }) => (
        <div class="paged" aria-busy={read.isPlaceholderData}>
          {items.length > 0 && children(items)}
          {items.length === 0 && next && <Empty title={t('Nothing so far')}>{t('Next searches further.')}</Empty>}
          {items.length === 0 && !next && number === 1 && !read.isPlaceholderData && empty}
          {(next || number > 1) && (
            <nav class="pager" aria-label={`${t('Pages')} ${name ?? ''}`.trim()}>
              <button type="button" disabled={number === 1} onClick={() => turn(previous, number - 1)}>
                {t(number > 2 && previous === undefined ? 'First page' : 'Previous')}
              </button>
              <span class="muted">{t('Page {number}', { number })}</span>
              <button type="button" disabled={!next} aria-disabled={read.isPlaceholderData} onClick={forward}>
                {t('Next')}
              </button>
            </nav>
          )}
        </div>
      )}
    </Loaded>
  );
}
