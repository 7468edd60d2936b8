// Finds out who is calling, and shows the frame or the sign-in form.

import type { VNode } from 'preact';
import { useCallback, useEffect, useMemo, useState } from 'preact/hooks';
import { Caller, CallerContext } from '../api/caller';
import { getToken, Problem, send, setToken } from '../api/client';
import { cache, useRead } from '../api/reads';
import { Failure } from '../ui/loaded';
import { toast } from '../ui/toasts';
import { Frame } from './frame';
import { SignIn } from './sign-in';
import { t } from './words';

const isUnknown = (error: unknown): error is Problem => error instanceof Problem && error.status === 401;

function SignedIn({ onOut }: { onOut: (complaint: string) => void }): VNode | null {
  const { data: me, error } = useRead('/me', {}, { every: 15_000 });
  const caller = useMemo(() => me && new Caller(me), [me]);
  useEffect(() => {
    if (!me && isUnknown(error)) onOut(getToken() ? error.message : '');
    if (!me) return;
    const ended = (): void => onOut(t(me.grants ? 'Your session has ended' : 'The token is no longer valid'));
    addEventListener('signed-out', ended);
    return () => removeEventListener('signed-out', ended);
  }, [me, error, onOut]);

  async function signOut(): Promise<void> {
    try {
      if (me?.grants) await send('post', 'auth/logout');
      onOut('');
    } catch (error) {
      if (error instanceof Error && !isUnknown(error)) toast(error.message, 'bad');
    }
  }

  if (!caller) return error && !isUnknown(error) ? <Failure error={error} /> : null;
  return (
    <CallerContext.Provider value={caller}>
      <Frame onSignOut={getToken() || caller.me.grants ? signOut : undefined} />
    </CallerContext.Provider>
  );
}

/** One caller's answers must not be shown to the next. */
function become(token: string | null): void {
  setToken(token);
  cache.clear();
}

export function App(): VNode {
  // Null until the server has said that it does not know the caller.
  const [complaint, setComplaint] = useState<string | null>(null);
  const onOut = useCallback((said: string): void => {
    become(null);
    setComplaint(said);
  }, []);
  function onToken(token: string): void {
    become(token);
    setComplaint(null);
  }
  return complaint === null ? <SignedIn onOut={onOut} /> : <SignIn complaint={complaint} onToken={onToken} />;
}
