// Reads that keep themselves up to date, through one cache.

import { keepPreviousData, QueryClient, type UseQueryResult, useQuery } from '@tanstack/preact-query';
import { type Answer, call, type Options, type Path, Problem } from './client';

export type Read<T> = UseQueryResult<T, Error>;

export const cache: QueryClient = new QueryClient({
  // Each read is repeated anyway. The browser's idea of being online says nothing of a private network.
  defaultOptions: { queries: { retry: false, networkMode: 'always', gcTime: 60_000 } },
});

/** Reads again whatever is on the page. */
export function refresh(): Promise<void> {
  return cache.invalidateQueries();
}

export interface Pace {
  /** Milliseconds between reads, or false to read once. */
  every?: number | false;
  /** False holds the read back. */
  enabled?: boolean;
  /** While other options load, the last answer stays, with `isPlaceholderData` set. */
  keepsLast?: boolean;
}

/** For what takes more than one call. `key` holds all that `load` depends on. */
export function useLoad<T>(key: unknown[], load: () => Promise<T>, pace: Pace = {}): Read<T> {
  const { every = 3_000, enabled = true, keepsLast = false } = pace;
  return useQuery({
    queryKey: key,
    queryFn: load,
    enabled,
    refetchInterval: (query) => (every && query.state.error ? Math.min(every, 5_000) : every),
    placeholderData: keepsLast ? keepPreviousData : undefined,
  });
}

/** Such as `useRead('/runs/{key}', { path: { key } })`. */
export function useRead<P extends Path<'get'>>(
  route: P,
  options: Options<'get', P>,
  pace: Pace = {},
): Read<Answer<'get', P>> {
  return useLoad([route, options], () => call('get', route, options), pace);
}

/** For `.catch()`: what does not exist is null. */
export function absentAsNull(error: unknown): null {
  if (error instanceof Problem && error.status === 404) return null;
  throw error;
}

/** The server has said that this is gone or barred, so what was read before must not stay on the page. */
export function isRefusal(error: unknown): boolean {
  return error instanceof Problem && [403, 404].includes(error.status);
}

export interface Page<T> {
  items: T[];
  next_cursor?: string | null;
}

export type ListPath = { [P in Path<'get'>]: Answer<'get', P> extends Page<unknown> ? P : never }[Path<'get'>];
export type Item<P extends ListPath> = Answer<'get', P> extends Page<infer T> ? T : never;

/** Reads on from `options` until it has `least` items, the list ends, or it has made `most` calls. */
export async function readOn<P extends ListPath>(
  route: P,
  options: Options<'get', P>,
  { least, most }: { least: number; most: number },
): Promise<Page<Item<P>>> {
  const { query } = options as { query?: { cursor?: string } };
  const found: Page<Item<P>> = { items: [], next_cursor: query?.cursor };
  for (let calls = 0; calls < most && found.items.length < least && (calls === 0 || found.next_cursor); calls++) {
    const next = { ...options, query: { ...query, cursor: found.next_cursor } };
    const page = (await call('get', route, next)) as Page<Item<P>>;
    found.items.push(...page.items);
    found.next_cursor = page.next_cursor;
  }
  return found;
}
