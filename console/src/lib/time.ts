// Times and lengths of time, in the viewer's zone and language.

import { locale } from './language';
import { t } from './words';

export type Instant = string | number | Date;

export const ZONE: string = Intl.DateTimeFormat().resolvedOptions().timeZone;

const CLOCK = { hour: '2-digit', minute: '2-digit', second: '2-digit', hourCycle: 'h23' } as const;
const formats = new Map<string, Intl.DateTimeFormat>();

/** The year shows only if it is not this one. */
export function absolute(time: Instant, more: Intl.DateTimeFormatOptions = {}): string {
  const date = new Date(time);
  const year = date.getFullYear() === new Date().getFullYear() ? undefined : 'numeric';
  const options = { year, month: 'short', day: 'numeric', ...CLOCK, ...more } as const;
  const key = JSON.stringify(options);
  const format = formats.get(key) ?? new Intl.DateTimeFormat(locale, options);
  formats.set(key, format);
  return format.format(date);
}

const UNITS = [
  ['{amount} d', 864e5],
  ['{amount} h', 36e5],
  ['{amount} min', 6e4],
  ['{amount} s', 1e3],
] as const;

export function span(ms: number): string {
  const [unit, size] = UNITS.find(([, size]) => ms >= size) ?? ['{amount} ms', 1];
  return t(unit, { amount: +(ms / size).toFixed(ms / size < 10 ? 1 : 0) });
}

export function between(from: Instant | null | undefined, until: Instant | null | undefined): string | undefined {
  return from && until ? span(Math.max(0, +new Date(until) - +new Date(from))) : undefined;
}

export function relative(time: Instant, now: number): string {
  const ahead = +new Date(time) - now;
  if (Math.abs(ahead) < 1e3) return t('now');
  return t(ahead > 0 ? 'in {span}' : '{span} ago', { span: span(Math.round(Math.abs(ahead) / 1e3) * 1e3) });
}

/** As a `datetime-local` field holds it, in the viewer's zone. */
export function fieldValue(time: Instant): string {
  const date = new Date(time);
  return new Date(+date - date.getTimezoneOffset() * 6e4).toISOString().slice(0, 19);
}

export function count(amount: number): string {
  return amount.toLocaleString(locale);
}
