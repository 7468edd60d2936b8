// Days, as `YYYY-MM-DD`. A day has no zone, so all is reckoned in UTC, whatever the browser's zone is.

import { locale } from '../../../lib/language';

export const WEEKDAYS = ['mon', 'tue', 'wed', 'thu', 'fri', 'sat', 'sun'];
export const [FIRST_DAY, LAST_DAY] = ['1000-01-01', '9999-12-31'];

const DAY_MS = 864e5;
const A_MONDAY = '2024-01-01';

export function addDays(day: string, count: number): string {
  return new Date(Date.parse(day) + count * DAY_MS).toISOString().slice(0, 10);
}

/** The same day of another month, or that month's last. */
export function addMonths(day: string, count: number): string {
  const date = new Date(day);
  const inMonth = (more: number, number: number): number =>
    Date.UTC(date.getUTCFullYear(), date.getUTCMonth() + count + more, number);
  return new Date(Math.min(inMonth(0, date.getUTCDate()), inMonth(1, 0))).toISOString().slice(0, 10);
}

/** Both ends are included. */
export function daysFrom(first: string, last: string): string[] {
  const length = (Date.parse(last) - Date.parse(first)) / DAY_MS + 1;
  return Array.from({ length }, (_, index) => addDays(first, index));
}

/** `month` is from 1. */
export function daysOfMonth(year: number, month: number): string[] {
  const length = new Date(Date.UTC(year, month, 0)).getUTCDate();
  const first = `${year}-${String(month).padStart(2, '0')}-01`;
  return daysFrom(first, addDays(first, length - 1));
}

/** From 0, for Monday. */
export function weekdayOf(day: string): number {
  return (new Date(day).getUTCDay() + 6) % 7;
}

export function yearOf(day: string): number {
  return Number(day.slice(0, 4));
}

function formatter(options: Intl.DateTimeFormatOptions): (day: string) => string {
  const format = new Intl.DateTimeFormat(locale, { ...options, timeZone: 'UTC' });
  return (day) => format.format(new Date(day));
}

export const fullDay = formatter({ dateStyle: 'full' });
export const shortDay = formatter({ dateStyle: 'medium' });
export const monthName = formatter({ month: 'long' });

const WEEKDAY_NAMES = { short: formatter({ weekday: 'short' }), narrow: formatter({ weekday: 'narrow' }) };

/** Of a word such as `mon`. */
export function weekdayName(weekday: string, width: 'short' | 'narrow' = 'short'): string {
  return WEEKDAY_NAMES[width](addDays(A_MONDAY, WEEKDAYS.indexOf(weekday)));
}
