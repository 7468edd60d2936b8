import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { useCaller } from '../../../api/caller';
import { call, type Schema } from '../../../api/client';
import { absolute, ZONE } from '../../../lib/time';
import { Action } from '../../../ui/action';
import { Field, type Tie, textOf } from '../../../ui/field';
import { useLineNames } from '../../../ui/filters';
import { Check, Options } from '../shared/controls';
import { EVENTS } from './events';
import { t } from './words';

export type Scope = Pick<Schema<'SilenceFields'>, 'line' | 'name' | 'event'>;

const NARROWING = ['line', 'name', 'tag', 'owner', 'event'];

async function create(fields: FormData): Promise<string> {
  const scope = NARROWING.map((name) => [name, textOf(fields, name)]).filter(([, value]) => value);
  if (scope.length === 0 && !fields.has('everything')) {
    throw new Error(t('Say which alerts to hold back, or confirm that you mean every one.'));
  }
  const [starts_at, ends_at] = ['starts_at', 'ends_at'].map((name) => {
    const time = textOf(fields, name);
    return time && new Date(time).toISOString();
  });
  const body = {
    ...Object.fromEntries(scope),
    everything: scope.length === 0,
    starts_at,
    ends_at,
    duration: textOf(fields, 'duration'),
    note: textOf(fields, 'note'),
  };
  const made = await call('post', '/silences', { body });
  return t('Silenced until {time}.', { time: absolute(made.ends_at) });
}

/** The lines that the caller may silence, led by "all lines" if they may silence those. */
function useLines(given: Scope['line']): [string, string][] {
  const caller = useCaller();
  const known = new Set([...useLineNames(), ...caller.rights.map(({ line }) => line), given]);
  const own = [...known].flatMap((line) => (line && caller.may('operator', line) ? [line] : [])).sort();
  const choices = own.map((line): [string, string] => [line, line]);
  return caller.may('operator', null) ? [['', t('All lines')], ...choices] : choices;
}

export function NewSilence({ scope, onClose }: { scope: Scope; onClose: () => void }): VNode {
  const lines = useLines(scope.line);
  const [typed, setTyped] = useState<Record<string, string>>({
    line: scope.line ?? lines[0]?.[0] ?? '',
    name: scope.name ?? '',
    event: scope.event ?? '',
    duration: '2h',
  });
  const bind = (tie: Tie, name: string): object => ({
    ...tie,
    name,
    autocomplete: 'off',
    value: typed[name] ?? '',
    onInput: ({ currentTarget: { value } }: { currentTarget: { value: string } }) =>
      setTyped((all) => ({ ...all, [name]: value })),
  });
  const time = { type: 'datetime-local', max: '9999-12-31T23:59' } as const;
  return (
    <Action label={t('Silence')} title={t('New silence')} line={undefined} wide onClose={onClose} work={create}>
      <p class="muted">
        {t(
          'It holds back the alerts that match all that you give. One that was raised before it is still sent, and so is its clearing.',
        )}
      </p>
      <div class="fields">
        <Field label={t('Line')}>
          {(tie) => (
            <select {...bind(tie, 'line')}>
              <Options of={lines} />
            </select>
          )}
        </Field>
        <Field label={t('Job')}>{(tie) => <input {...bind(tie, 'name')} placeholder={t('Any')} />}</Field>
        <Field label={t('Tag')}>{(tie) => <input {...bind(tie, 'tag')} placeholder={t('Any')} />}</Field>
        <Field label={t('Owner')}>{(tie) => <input {...bind(tie, 'owner')} placeholder={t('Any')} />}</Field>
        <Field label={t('Event')}>
          {(tie) => (
            <select {...bind(tie, 'event')}>
              <Options of={EVENTS} />
            </select>
          )}
        </Field>
        <Field label={t('From')} hint={t('In {zone}. Empty means now.', { zone: ZONE })}>
          {(tie) => <input {...tie} {...time} name="starts_at" />}
        </Field>
        <Field label={t('For')} hint={t('Such as `30m`, `2h` or `7d`. It must end within 90 days.')}>
          {(tie) => <input {...bind(tie, 'duration')} disabled={!!typed.ends_at} />}
        </Field>
        <Field label={t('Or until')} hint={t('In {zone}.', { zone: ZONE })}>
          {(tie) => <input {...bind(tie, 'ends_at')} {...time} />}
        </Field>
        <Field label={t('Note')} hint={t('Why, for those who find it.')} whole>
          {(tie) => <input {...bind(tie, 'note')} />}
        </Field>
      </div>
      {!NARROWING.some((name) => typed[name]?.trim()) && (
        <Check name="everything" label={t('Hold back every alert of every line')} />
      )}
    </Action>
  );
}
