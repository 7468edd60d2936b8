// The dialogs that set, change and remove a limit.

import type { VNode } from 'preact';
import { useRef, useState } from 'preact/hooks';
import { useCaller } from '../../api/caller';
import { call, type Schema } from '../../api/client';
import { readOn } from '../../api/reads';
import { Action } from '../../ui/action';
import { Field, type Tie, textOf } from '../../ui/field';
import { useLineNames } from '../../ui/filters';
import { t } from './words';

type Limit = Schema<'Limit'>;
/** A line has at most one limit for each of these. */
type Scope = Pick<Limit, 'line' | 'handler' | 'each_tenant'>;

export function nameOf({ line, handler, each_tenant: eachTenant }: Scope): string {
  const name = handler ? `${line}/${handler}` : line;
  return t(eachTenant ? '{name} (each tenant)' : '{name} (shared)', { name });
}

function addressOf({ line, handler, each_tenant }: Scope): {
  path: { line: string };
  query: { handler?: string; each_tenant?: boolean };
} {
  return { path: { line }, query: { handler: handler ?? undefined, each_tenant } };
}

/** `onOpen` gives the limit to start from. It is asked once, so that a refresh changes no field. */
function AmountFields({ onOpen }: { onOpen?: () => Limit }): VNode {
  const [was] = useState(() => onOpen?.());
  const number =
    (name: 'rate' | 'burst' | 'concurrency', min: number) =>
    (tie: Tie): VNode => (
      <input {...tie} name={name} type="number" min={min} max={2 ** 31 - 1} defaultValue={was?.[name] ?? ''} />
    );
  return (
    <div class="fields">
      <Field label={t('Rate')} hint={t('How many handlers may start in each period.')}>
        {number('rate', 1)}
      </Field>
      <Field label={t('Per')} hint={t('The period, such as `1s`, `5m` or `1h`.')}>
        {(tie) => <input {...tie} name="per" autocomplete="off" placeholder="1s" defaultValue={was?.per} />}
      </Field>
      <Field label={t('Burst')} hint={t('How far starts may run ahead of the rate. One second’s worth by default.')}>
        {number('burst', 1)}
      </Field>
      <Field label={t('Concurrency')} hint={t('How many runs may be under way. With 0, every run is held.')}>
        {number('concurrency', 0)}
      </Field>
    </div>
  );
}

async function save(scope: Scope, fields: FormData): Promise<string> {
  const [rate, burst, concurrency] = ['rate', 'burst', 'concurrency'].map((name) =>
    textOf(fields, name) ? Number(fields.get(name)) : undefined,
  );
  if (rate === undefined && concurrency === undefined) throw new Error(t('Give a rate, a concurrency or both.'));
  if (rate === undefined && burst) throw new Error(t('A burst needs a rate. Give one, or clear the burst.'));
  await call('put', '/limits/{line}', {
    ...addressOf(scope),
    body: { rate, per: textOf(fields, 'per'), burst, concurrency },
  });
  return t('Set the limit of {name}', { name: nameOf(scope) });
}

async function storedOf(scope: Scope): Promise<Limit | undefined> {
  const query = { line: scope.line, limit: 500 };
  const { items } = await readOn('/limits', { query }, { least: Infinity, most: 20 });
  return items.find((limit) => nameOf(limit) === nameOf(scope));
}

function amountsOf(limit: Limit | undefined): string {
  if (!limit) return t('No limits');
  const { rate, per, burst, concurrency } = limit;
  const amounts = [
    rate && t('{rate, number} per {per}', { rate, per }),
    burst && `${t('Burst')} ${burst}`,
    concurrency != null && `${t('Concurrency')} ${concurrency}`,
  ];
  return amounts.filter(Boolean).join(' · ');
}

async function create(fields: FormData): Promise<string> {
  const line = textOf(fields, 'line') ?? '';
  const scope = { line, handler: textOf(fields, 'handler'), each_tenant: fields.get('each_tenant') === 'true' };
  // The same call replaces a limit that exists.
  if (await storedOf(scope)) {
    throw new Error(t('There is a limit of {name} already. Change it in the list.', { name: nameOf(scope) }));
  }
  return save(scope, fields);
}

function ScopeFields({ line }: { line?: string }): VNode {
  const [caller, known] = [useCaller(), useLineNames()];
  const lines = line ? [line] : known.filter((name) => caller.may('admin', name));
  return (
    <div class="fields">
      <Field label={t('Line')}>
        {(tie) => (
          <select {...tie} name="line" required>
            {!line && <option value="">{t('Choose a line')}</option>}
            {lines.map((name) => (
              <option key={name}>{name}</option>
            ))}
          </select>
        )}
      </Field>
      <Field label={t('Handler')} hint={t('Leave it empty to limit the whole line.')}>
        {(tie) => <input {...tie} name="handler" autocomplete="off" autocapitalize="off" />}
      </Field>
      <Field label={t('Applies to')} hint={t('Jobs with no tenant count as one tenant.')} whole>
        {(tie) => (
          <select {...tie} name="each_tenant">
            <option value="false">{t('All runs together')}</option>
            <option value="true">{t('Each tenant')}</option>
          </select>
        )}
      </Field>
    </div>
  );
}

/** On that line, or on one that the person chooses. */
export function NewLimit({ line, small }: { line?: string; small?: boolean }): VNode {
  const shared = { label: t('New limit'), title: t('New limit'), submit: t('Save'), line, small };
  return (
    <Action {...shared} needs="admin" look={small ? undefined : 'primary'} wide work={create}>
      <ScopeFields line={line} />
      <AmountFields />
    </Action>
  );
}

export function LimitActions({ limit }: { limit: Limit }): VNode {
  const name = nameOf(limit);
  const shared = { line: limit.line, needs: 'admin', small: true, about: name } as const;
  const seen = useRef('');
  function onOpen(): Limit {
    seen.current = amountsOf(limit);
    return limit;
  }
  // The call replaces every amount, so it would lift a hold that someone has set since the dialog opened.
  async function change(fields: FormData): Promise<string> {
    const now = amountsOf(await storedOf(limit));
    if (now === seen.current) return save(limit, fields);
    seen.current = now;
    throw new Error(t('Someone has changed this meanwhile. Save again to replace what it says now: {now}', { now }));
  }
  async function remove(): Promise<string> {
    await call('delete', '/limits/{line}', addressOf(limit));
    return t('Removed the limit of {name}', { name });
  }
  return (
    <div class="actions limit-actions">
      <Action
        {...shared}
        label={t('Change')}
        submit={t('Save')}
        title={t('Limit of {name}', { name })}
        wide
        work={change}
      >
        <AmountFields onOpen={onOpen} />
      </Action>
      <Action
        {...shared}
        label={t('Remove')}
        title={t('Remove the limit of {name}?', { name })}
        look="danger"
        work={remove}
      >
        <p>{t('The runs that it holds may then all start at once.')}</p>
      </Action>
    </div>
  );
}
