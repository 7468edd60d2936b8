// A page's address is the part of the URL after `#`: a path and a query, such as `#/jobs/billing/nightly?tab=runs`.

import { Store, useStore } from './store';

export type Query = Record<string, string | number | boolean | null | undefined>;

export interface Address {
  path: string[];
  query: Record<string, string | undefined>;
}

/** Leaves out what has no value. */
export function searchOf(query: Query): string {
  const given = Object.entries(query).filter(([, value]) => value != null && value !== '');
  return String(new URLSearchParams(given.map(([name, value]) => [name, String(value)])));
}

/** The `href` of a page. */
export function to(path: string[], query: Query = {}): string {
  const search = searchOf(query);
  return `#/${path.map(encodeURIComponent).join('/')}${search && `?${search}`}`;
}

function decode(segment: string): string {
  try {
    return decodeURIComponent(segment);
  } catch {
    // Someone typed a name with a `%` in it.
    return segment;
  }
}

function current(): Address {
  const [path = '', ...search] = location.hash.replace(/^#\/?/, '').split('?');
  return { path: path.split('/').map(decode), query: Object.fromEntries(new URLSearchParams(search.join('?'))) };
}

const address = new Store(current());
addEventListener('hashchange', () => address.set(current()));

export function useAddress(): Address {
  return useStore(address);
}

/** With `replace`, Back skips the address that is left. */
export function go(href: string, { replace = false }: { replace?: boolean } = {}): void {
  history[replace ? 'replaceState' : 'pushState'](null, '', href);
  address.set(current());
}

/** Changes a part of this page's query. */
export function setQuery(changes: Query, options: { replace?: boolean } = {}): void {
  const { path, query } = address.get();
  go(to(path, { ...query, ...changes }), options);
}

/** The names under which a list keeps its place. A page with several lists names each. */
export function placeOf(list = ''): { cursor: string; page: string } {
  return list ? { cursor: `${list}_cursor`, page: `${list}_page` } : { cursor: 'cursor', page: 'page' };
}

/** As `setQuery`, and each list returns to its first page, since a cursor belongs to the filters that made it. */
export function setFilters(changes: Query, options: { replace?: boolean } = {}): void {
  const places = Object.keys(address.get().query).filter((name) => /(^|_)(cursor|page)$/.test(name));
  setQuery({ ...Object.fromEntries(places.map((name) => [name, undefined])), ...changes }, options);
}
