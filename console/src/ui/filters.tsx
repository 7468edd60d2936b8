// Controls whose value is a part of the address.

import type { VNode } from 'preact';
import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { readOn, useLoad } from '../api/reads';
import { setFilters, useAddress } from '../lib/address';
import { t } from '../lib/words';

/** `choices` are values and their titles. The empty value stands for no filter. */
export function Filter({ label, name, choices }: { label: string; name: string; choices: [string, string][] }): VNode {
  const value = useAddress().query[name] ?? '';
  const all = choices.some(([choice]) => choice === value) ? choices : [...choices, [value, value]];
  return (
    <select aria-label={label} value={value} onChange={(event) => setFilters({ [name]: event.currentTarget.value })}>
      {all.map(([choice, title]) => (
        <option key={choice} value={choice}>
          {title}
        </option>
      ))}
    </select>
  );
}

/** The lines that the caller may see. */
export function useLineNames(): string[] {
  const load = async (): Promise<string[]> =>
    (await readOn('/lines', { query: { limit: 500 } }, { least: 2_000, most: 4 })).items.map(({ line }) => line);
  return useLoad(['line names'], load, { every: 60_000 }).data ?? [];
}

export function LineFilter(): VNode {
  const lines = useLineNames().map((line): [string, string] => [line, line]);
  return <Filter label={t('Line')} name="line" choices={[['', t('All lines')], ...lines]} />;
}

const TYPING_MS = 200;

interface TextFilterProps {
  label: string;
  /** `q` is the page's search, which the key `/` leads to. */
  name?: string;
  placeholder?: string;
}

export function TextFilter({ label, name = 'q', placeholder = label }: TextFilterProps): VNode {
  const { query } = useAddress();
  const [typed, setTyped] = useState<string | null>(null);
  const field = useRef<HTMLInputElement>(null);
  // A key must stop the timer at once. If that waited for the next frame, the timer could fire and drop the key.
  useLayoutEffect(() => {
    if (typed === null) return;
    const timer = setTimeout(() => {
      setFilters({ [name]: typed }, { replace: true });
      setTyped(null);
    }, TYPING_MS);
    return () => clearTimeout(timer);
  }, [typed, name]);
  useEffect(() => {
    if (name !== 'q' || !query.search) return;
    field.current?.focus();
    setFilters({ search: undefined }, { replace: true });
  }, [name, query.search]);
  return (
    <input
      ref={field}
      type={name === 'q' ? 'search' : 'text'}
      aria-label={label}
      placeholder={placeholder}
      value={typed ?? query[name] ?? ''}
      onInput={(event) => setTyped(event.currentTarget.value)}
    />
  );
}
