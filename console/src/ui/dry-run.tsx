import { type ComponentChildren, Fragment, type VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { Problem } from '../api/client';
import { useLoad } from '../api/reads';
import { sentence } from '../lib/language';
import { t } from './bulk-words';
import { Prose } from './values';

interface DryRunProps<T> {
  /** All that `ask` depends on. */
  about: unknown;
  ask: () => Promise<T>;
  /** Whether there is anything to confirm. */
  isWorthDoing?: (answer: T) => boolean;
  /** For the `ready` of the `Action` whose dialog this is in. */
  onReady: (isReady: boolean) => void;
  children: (answer: T) => ComponentChildren;
}

/** Asks the server what an action would do, each time that its dialog opens. */
export function DryRun<T>({ about, ask, isWorthDoing, onReady, children }: DryRunProps<T>): VNode {
  const [opening] = useState(Math.random);
  const { data, error } = useLoad(['dry run', opening, about], ask, { every: false });
  const isRefused = error instanceof Problem && [403, 404, 422].includes(error.status);
  // A dry run can time out where the action itself would not.
  const isReady = error ? !isRefused : data !== undefined && (isWorthDoing?.(data) ?? true);
  useEffect(() => {
    onReady(isReady);
    return () => onReady(false);
  }, [isReady, onReady]);
  if (error) {
    const why = sentence(error.message);
    return (
      <p role="alert" class={isRefused ? 'banner bad' : 'banner warn'}>
        <Prose text={isRefused ? why : t('What this would do could not be checked. {why}', { why })} />
      </p>
    );
  }
  return data === undefined ? <p class="muted">{t('Checking…')}</p> : <Fragment>{children(data)}</Fragment>;
}
