import { type ComponentChildren, Fragment, type VNode } from 'preact';
import { useId, useLayoutEffect } from 'preact/hooks';
import { Problem } from '../api/client';
import { isRefusal, type Read, refresh } from '../api/reads';
import { sentence } from '../lib/language';
import { Store, useStore } from '../lib/store';
import { t } from '../lib/words';
import { Prose } from './values';

/** The failures on the page, so that one cause is told once. */
const failures = new Store<{ id: string; message: string }[]>([]);

export function Failure({ error }: { error: Error }): VNode | null {
  const [id, { message }] = [useId(), error];
  useLayoutEffect(() => {
    failures.set([...failures.get(), { id, message }]);
    return () => failures.set(failures.get().filter((failure) => failure.id !== id));
  }, [id, message]);
  if (useStore(failures).find((failure) => failure.message === message)?.id !== id) return null;
  const status = error instanceof Problem ? error.status : 0;
  return (
    <div class="empty failure" role="alert">
      <strong>
        {t(status === 404 ? 'Not found' : status === 403 ? 'You may not see this' : 'This could not be loaded')}
      </strong>
      <p>
        <Prose text={sentence(message)} />
      </p>
      {!isRefusal(error) && (
        <button type="button" onClick={refresh}>
          {t('Try again')}
        </button>
      )}
    </div>
  );
}

export function Loading(): VNode {
  return <div class="loading">{t('Loading…')}</div>;
}

/** Draws a read once it has come. If a later one fails, the last answer stays, and the frame says that it is old. */
export function Loaded<T>({ read, children }: { read: Read<T>; children: (data: T) => ComponentChildren }): VNode {
  if (read.error && (read.data === undefined || isRefusal(read.error))) return <Failure error={read.error} />;
  return read.data === undefined ? <Loading /> : <Fragment>{children(read.data)}</Fragment>;
}
