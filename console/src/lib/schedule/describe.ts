// A schedule in words. Where words might say something that Tickline will not do, there are none.

import cronstrue from 'cronstrue';
import 'cronstrue/locales/zh_CN';
import { language } from '../language';
import { type PlainCron, plainCron } from './cron';
import { describeRule } from './rule';
import { t } from './words';

const MACROS = new Map([
  ['@YEARLY', '0 0 1 1 *'],
  ['@ANNUALLY', '0 0 1 1 *'],
  ['@MONTHLY', '0 0 1 * *'],
  ['@WEEKLY', '0 0 * * SUN'],
  ['@DAILY', '0 0 * * *'],
  ['@MIDNIGHT', '0 0 * * *'],
  ['@HOURLY', '0 * * * *'],
]);

const UNITS = [
  ['d', 864e5, '{count, plural, one {# day} other {# days}}'],
  ['h', 36e5, '{count, plural, one {# hour} other {# hours}}'],
  ['m', 6e4, '{count, plural, one {# minute} other {# minutes}}'],
  ['s', 1e3, '{count, plural, one {# second} other {# seconds}}'],
  ['ms', 1, '{count, plural, one {# millisecond} other {# milliseconds}}'],
] as const;

/** Longer words are harder to read than the expression. */
const MAX_CHARS = 200;

const CHINESE_MENDS: [RegExp, string][] = [
  // cronstrue's word for a weekday is that for a calendar's working day, which `W` knows nothing of.
  [/工作日/g, '工作日（仅指周一至周五）'],
  [/一分钟后的/g, '每分钟的'],
  [/, *和/g, '和'],
  [/ *, */g, '，'],
  [/(?<=\p{sc=Han}) +(?=\p{sc=Han})/gu, ''],
  [/(?<=\p{sc=Han}) *(?=\d)|(?<=\d) *(?=\p{sc=Han})/gu, ' '],
];

function describeInterval(text: string): string | undefined {
  const [, keyword, duration = ''] = /^@(\w+)\s+(.*)$/.exec(text) ?? [];
  if (!/^(\d+ *(ms|s|m|h|d) *)+$/.test(duration)) return undefined;
  const terms = [...duration.matchAll(/(\d+) *([a-z]+)/g)].flatMap(([, count, unit]) =>
    UNITS.filter(([name]) => name === unit).map(([, size, words]) => ({ count: Number(count), size, words })),
  );
  const total = terms.reduce((sum, { count, size }) => sum + count * size, 0);
  if (total < 100 || total > 36_525 * 864e5) return undefined;
  const length = terms.map(({ count, words }) => t(words, { count })).join(' ');
  return t(keyword?.toLowerCase() === 'every' ? 'Every {length}' : '{length} after its last run ended', { length });
}

const isOne = (field: string): boolean => /^\d+$/.test(field);

/** cronstrue words these forms wrongly, or so that they can be read in two ways. */
function isUnclear({ second, minute, hour, day, weekday }: PlainCron): boolean {
  const isNth = /#|L\b/.test(weekday);
  const isOneMoment = isOne(second) && isOne(minute) && isOne(hour);
  return (
    (second !== '0' && minute !== '*' && !isOneMoment && !(isOne(second) && hour === '*')) ||
    (isNth && (day !== '*' || weekday.includes(','))) ||
    (/[LW]/.test(day) && !/^(L|LW|L-\d+|\d+W|(\d+,)+L)$/.test(day)) ||
    [second, minute, day].some((field) => field.includes(',') && field.includes('-'))
  );
}

function describeCron(cron: PlainCron | undefined): string | undefined {
  if (!cron || isUnclear(cron)) return undefined;
  const { second, minute, hour, day, month, weekday, year, either } = cron;
  const words = cronstrue.toString([second, minute, hour, day, month, weekday, year].join(' '), {
    locale: language.replace('-', '_'),
    use24HourTimeFormat: true,
    logicalAndDayFields: !either,
    // It adds "every day" to times of day.
    verbose: isOne(second) && isOne(minute) && /^[\d,]+$/.test(hour) && day === '*' && weekday === '*',
  });
  return language === 'en' ? words : CHINESE_MENDS.reduce((text, [from, to]) => text.replace(from, to), words);
}

export interface Timing {
  schedule: string;
  dialect?: string | null;
  /** Named after the words, if the schedule goes by a clock. */
  timezone?: string | null;
  /** Named too, since it drops or moves times. */
  calendar?: string | null;
}

function byClock({ schedule, dialect, timezone: zone }: Timing): string | undefined {
  const text = schedule.trim().toUpperCase();
  const macro = MACROS.get(text);
  const words = text.startsWith('RRULE:')
    ? describeRule(text.slice('RRULE:'.length))
    : describeCron(macro ? plainCron(macro) : plainCron(text, dialect));
  if (!words || words.length > MAX_CHARS) return undefined;
  return zone ? t('{words} ({zone})', { words, zone }) : words;
}

export function describe(timing: Timing): string | undefined {
  const { schedule, calendar } = timing;
  const words = /^\s*@(every|fixed_delay)\s/i.test(schedule) ? describeInterval(schedule.trim()) : byClock(timing);
  return words && calendar ? t('{words}, subject to the calendar {calendar}', { words, calendar }) : words;
}
