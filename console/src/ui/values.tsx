// How single values are shown.

import { type ComponentChildren, Fragment, type VNode } from 'preact';
import type { Schema } from '../api/client';
import { to } from '../lib/address';
import { type Tone, toneOf, words } from '../lib/codes';
import { Store, useStore } from '../lib/store';
import { absolute, type Instant, relative } from '../lib/time';
import { t } from '../lib/words';

export function Badge(props: { state: string; tone?: Tone; children?: ComponentChildren }): VNode {
  return <span class={`badge ${props.tone ?? toneOf(props.state)}`}>{props.children ?? words(props.state)}</span>;
}

export function At({ time, more }: { time: Instant; more?: Intl.DateTimeFormatOptions }): VNode {
  const exact = new Date(time).toISOString();
  return (
    <time dateTime={exact} title={exact}>
      {absolute(time, more)}
    </time>
  );
}

const clock = new Store(Date.now());
setInterval(() => clock.set(Date.now()), 1_000);

/** The present time, anew each second. */
export function useNow(): number {
  return useStore(clock);
}

export function Ago({ time }: { time: Instant }): VNode {
  useNow();
  return (
    <time dateTime={new Date(time).toISOString()} title={absolute(time)}>
      {relative(time, Date.now())}
    </time>
  );
}

export function JobLink({ line, name }: { line: string; name: string }): VNode {
  return (
    <a href={to(['jobs', line, name])}>
      <span class="muted">{line}/</span>
      {name}
    </a>
  );
}

export function Progress({ done, total, note }: Schema<'RunProgress'>): VNode {
  return (
    <span>
      {total > 0 && <meter value={done} max={total} aria-label={t('Progress')} />}{' '}
      {t('{done} of {total}', { done, total })}
      {note && <span class="tag">{note}</span>}
    </span>
  );
}

/** Whether the caller was not shown one of these fields of `object`. */
export function isWithheld(object: object, ...fields: string[]): boolean {
  const { withheld } = object as { withheld?: string[] | null };
  return fields.some((field) => withheld?.includes(field));
}

export function Withheld(): VNode {
  return <p class="muted withheld">{t('Withheld: you are denied payloads.')}</p>;
}

const CODE_OR_TIME = /`([^`]+)`|(?<![@\w])(\d{4}-[01]\d-[0-3]\dT[0-2]\d:[0-5]\d:[0-5]\d(?:\.\d+)?Z)/;

/** A sentence with what stands between backticks as code, and with its times in the viewer's zone. */
export function Prose({ text }: { text: string }): VNode {
  const match = CODE_OR_TIME.exec(text);
  if (!match) return <Fragment>{text}</Fragment>;
  const [whole, code, time = ''] = match;
  return (
    <Fragment>
      {text.slice(0, match.index)}
      {code ? <code>{code}</code> : Number.isNaN(Date.parse(time)) ? time : <At time={time} />}
      <Prose text={text.slice(match.index + whole.length)} />
    </Fragment>
  );
}
