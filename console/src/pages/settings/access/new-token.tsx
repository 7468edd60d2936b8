import type { VNode } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import { useCaller } from '../../../api/caller';
import { call, type Schema } from '../../../api/client';
import { Action } from '../../../ui/action';
import { Field, textOf } from '../../../ui/field';
import { Check, Choices, copyFrom, LinesField, linesOf } from '../shared/controls';
import { t } from './words';

type Created = Schema<'CreatedToken'>;

const ROLES: Record<Schema<'Role'>, string> = {
  viewer: t('Viewer: reads'),
  operator: t('Operator: also edits, runs and pauses jobs'),
  admin: t('Admin: also scripts, limits and settings, and with all lines, calendars and tokens'),
};

export function NewToken({ onMade }: { onMade: (token: Created) => void }): VNode {
  const { payloads } = useCaller().me;
  async function work(fields: FormData): Promise<undefined> {
    const body = {
      name: textOf(fields, 'name') ?? '',
      role: fields.get('role') as Schema<'Role'>,
      lines: linesOf(fields),
      expires_after: textOf(fields, 'expires_after'),
      payloads: fields.has('payloads'),
    };
    onMade(await call('post', '/tokens', { body }));
  }
  return (
    <Action label={t('New token')} title={t('New token')} look="primary" needs="admin" line={null} work={work}>
      <Field label={t('Name')} hint={t('The audit records its changes under this name.')}>
        {(tie) => <input {...tie} name="name" required autocomplete="off" />}
      </Field>
      <Choices legend={t('Role')}>
        {Object.entries(ROLES).map(([role, title]) => (
          <label key={role} class="whole">
            <input type="radio" name="role" value={role} defaultChecked={role === 'viewer'} /> {title}
          </label>
        ))}
      </Choices>
      <LinesField hint={t('With commas between them. Empty means all lines, also those to come.')} />
      <Field label={t('Expires after')} hint={t('Such as `90d` or `12h`. Empty means never.')}>
        {(tie) => <input {...tie} name="expires_after" autocomplete="off" />}
      </Field>
      <Check
        name="payloads"
        label={t('It may read payloads, scripts, results, logs and runs’ errors')}
        hint={payloads ? undefined : t('You are denied these, so your tokens are too.')}
        initial={payloads}
        disabled={!payloads}
      />
    </Action>
  );
}

/** On the page and in no dialog, so that a stray Escape cannot lose it. */
export function Secret({ token, onDone }: { token: Created; onDone: () => void }): VNode {
  const text = useRef<HTMLElement>(null);
  const button = useRef<HTMLButtonElement>(null);
  useEffect(() => button.current?.focus(), []);
  const title = t('The secret of {name}', { name: token.name });
  return (
    <section class="card good token-secret" aria-label={title} data-unsaved>
      <h2>{title}</h2>
      <p>{t('Copy it now. Tickline does not store it, and cannot show it again.')}</p>
      <code ref={text} translate={false}>
        {token.secret}
      </code>
      <div class="actions start">
        <button ref={button} type="button" class="primary" onClick={() => text.current && copyFrom(text.current)}>
          {t('Copy')}
        </button>
        <button type="button" onClick={onDone}>
          {t('Hide it for good')}
        </button>
      </div>
    </section>
  );
}
