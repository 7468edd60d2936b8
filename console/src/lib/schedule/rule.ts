// A recurrence rule in words. It says nothing of what the rule takes from the job's `starts_at`.

import { locale } from '../language';
import { t } from './words';

const PERIODS = {
  YEARLY: '{count, plural, one {Every year} other {Every # years}}',
  MONTHLY: '{count, plural, one {Every month} other {Every # months}}',
  WEEKLY: '{count, plural, one {Every week} other {Every # weeks}}',
  DAILY: '{count, plural, one {Every day} other {Every # days}}',
  HOURLY: '{count, plural, one {Every hour} other {Every # hours}}',
  MINUTELY: '{count, plural, one {Every minute} other {Every # minutes}}',
  SECONDLY: '{count, plural, one {Every second} other {Every # seconds}}',
} as const;

const WEEKDAYS = ['SU', 'MO', 'TU', 'WE', 'TH', 'FR', 'SA'];
const many = (item: string): string => `(${item})(,(${item}))*`;

/** The parts that can be put in words. A rule with any other has none. */
const SAYABLE = new RegExp(
  `^(${[
    `FREQ=(${Object.keys(PERIODS).join('|')})`,
    '(INTERVAL|COUNT)=[1-9]\\d{0,3}',
    'UNTIL=\\d{8}(T\\d{6}Z?)?',
    `WKST=(${WEEKDAYS.join('|')})`,
    `BYMONTH=${many('[1-9]|1[0-2]')}`,
    `BYMONTHDAY=${many('-1|[1-9]|[12]\\d|3[01]')}`,
    `BYDAY=${many(`(-1|[1-5])?(${WEEKDAYS.join('|')})`)}`,
    `BYHOUR=${many('[01]?\\d|2[0-3]')}`,
    `BYMINUTE=${many('[0-5]?\\d')}`,
    'BYSECOND=0',
  ].join('|')})$`,
);

const list = (items: string[]): string => new Intl.ListFormat(locale).format(items);

/** January 2023 began on a Sunday. */
function nameOf(part: 'month' | 'weekday', index: number): string {
  const date = part === 'month' ? Date.UTC(2023, index) : Date.UTC(2023, 0, 1 + index);
  return new Date(date).toLocaleDateString(locale, { [part]: 'long', timeZone: 'UTC' });
}

function weekdayOf(item: string): string {
  const [nth, weekday] = [Number(item.slice(0, -2)), nameOf('weekday', WEEKDAYS.indexOf(item.slice(-2)))];
  if (nth < 0) return t('the last {weekday}', { weekday });
  if (nth === 0) return weekday;
  return t('the {nth, selectordinal, one {#st} two {#nd} few {#rd} other {#th}} {weekday}', { nth, weekday });
}

function endOf(until: string): string {
  const date = until.replace(/^(....)(..)(..)/, '$1-$2-$3');
  return date.replace(/T(..)(..)(..)/, ' $1:$2:$3').replace('Z', ' UTC');
}

/** `text` is what follows `RRULE:`, in upper case. */
export function describeRule(text: string): string | undefined {
  const given = text.split(';').filter(Boolean);
  const parts: Record<string, string | undefined> = Object.fromEntries(given.map((part) => part.split('=')));
  if (!given.every((part) => SAYABLE.test(part)) || Object.keys(parts).length < given.length) return undefined;
  const { FREQ: frequency, COUNT: count, UNTIL: until } = parts;
  const [months, days, weekdays, hours, minutes] = ['MONTH', 'MONTHDAY', 'DAY', 'HOUR', 'MINUTE'].map((unit) =>
    parts[`BY${unit}`]?.split(','),
  );
  const hasNth = /\d/.test(parts.BYDAY ?? '');
  const isByMonth = frequency === 'MONTHLY' || (frequency === 'YEARLY' && !!months);
  const isWithinDay = /^(HOUR|MINUTE|SECOND)LY$/.test(frequency ?? '');
  const isUnclear =
    (isWithinDay && /BY/.test(text)) || ((hasNth || days) && !isByMonth) || (days && weekdays) || (minutes && !hours);
  if (!frequency || isUnclear || (count && until) || (frequency === 'YEARLY' && weekdays && !months)) return undefined;

  const two = (number: string): string => number.padStart(2, '0');
  const times = hours?.flatMap((hour) => (minutes ?? ['0']).map((minute) => `${two(hour)}:${two(minute)}`)).sort();
  const dayOf = (day: string): string => (day === '-1' ? t('the last day') : t('day {day}', { day }));
  const named = days?.map(dayOf) ?? weekdays?.map(weekdayOf);
  const clauses = [
    t(PERIODS[frequency as keyof typeof PERIODS], { count: Number(parts.INTERVAL ?? 1) }),
    months && t('in {months}', { months: list(months.map((month) => nameOf('month', Number(month) - 1))) }),
    named && t(days || hasNth ? 'on {days} of the month' : 'on {days}', { days: list(named) }),
    times && t(minutes ? 'at {times}' : 'in the hour from {times}', { times: list(times) }),
    count && t('{count, plural, one {once} other {# times at most}}', { count: Number(count) }),
    until && t('until {end}', { end: endOf(until) }),
  ];
  return clauses.filter(Boolean).join(t(', '));
}
