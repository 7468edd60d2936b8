import type { VNode } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import { send } from '../api/client';
import { useLoad } from '../api/reads';
import { searchOf } from '../lib/address';
import { sentence } from '../lib/language';
import { Field, textOf } from '../ui/field';
import { Prose } from '../ui/values';
import { Brand, LanguageButton } from './parts';
import { t } from './words';

/** Where to sign in through the provider, if anywhere, and why the last try there was refused. */
interface SignOn {
  login_url?: string | null;
  refusal?: string | null;
}

const readSignOn = (): Promise<SignOn> => (send('get', 'auth/status') as Promise<SignOn>).catch(() => ({}));

export function SignIn({ complaint, onToken }: { complaint: string; onToken: (token: string) => void }): VNode | null {
  const signOn = useLoad(['sign-on'], readSignOn, { every: false }).data;
  const form = useRef<HTMLFormElement>(null);
  useEffect(() => {
    document.title = `${t('Sign in')} · Tickline`;
    if (signOn) form.current?.querySelector<HTMLElement>('button, input')?.focus();
  }, [signOn]);
  if (!signOn) return null;
  const { login_url: provider, refusal } = signOn;
  // A refusal may start with the person's name, which must keep its case.
  const trouble = complaint ? sentence(complaint) : refusal && t('Sign-in failed: {cause}', { cause: refusal });
  return (
    <main>
      <form
        ref={form}
        class="card sign-in"
        onSubmit={(event) => {
          event.preventDefault();
          onToken(textOf(new FormData(event.currentTarget), 'token') ?? '');
          event.currentTarget.reset();
        }}
      >
        <h1>
          <Brand />
        </h1>
        {trouble && (
          <div class="complaint" role="alert">
            {trouble}
          </div>
        )}
        {provider && (
          <button
            type="button"
            class="primary"
            onClick={() => location.assign(`${provider}?${searchOf({ page: location.hash.slice(1) })}`)}
          >
            {t('Sign in')}
          </button>
        )}
        <Field id="token" label={t(provider ? 'Or use a token' : 'Token')}>
          {(tie) => (
            <input {...tie} name="token" type="password" required autocomplete="current-password" placeholder="tkl_…" />
          )}
        </Field>
        <button type="submit" class={provider ? undefined : 'primary'}>
          {t(provider ? 'Use the token' : 'Sign in')}
        </button>
        {!provider && (
          <p class="muted">
            <Prose text={t('No token yet? Run `tickline token create NAME` where the database is in reach.')} />
          </p>
        )}
        <div class="actions">
          <LanguageButton />
        </div>
      </form>
    </main>
  );
}
