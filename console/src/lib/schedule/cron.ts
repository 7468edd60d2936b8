// Reads cron as Tickline does (docs/schedules.md), and writes it again in a form that every reader takes alike.

type Dialect = 'unix' | 'quartz' | 'spring';

/** Each field in cron's syntax, with weekdays by name. */
export interface PlainCron {
  second: string;
  minute: string;
  hour: string;
  day: string;
  month: string;
  weekday: string;
  year: string;
  /** The day or the weekday must match, not both. */
  either: boolean;
}

interface Unit {
  min: number;
  max: number;
  names?: string[];
}

const WEEKDAYS = 'SUN MON TUE WED THU FRI SAT'.split(' ');
const SIXTY: Unit = { min: 0, max: 59 };
const HOURS: Unit = { min: 0, max: 23 };
const DAYS: Unit = { min: 1, max: 31 };
const MONTHS: Unit = { min: 1, max: 12, names: 'JAN FEB MAR APR MAY JUN JUL AUG SEP OCT NOV DEC'.split(' ') };
const YEARS: Unit = { min: 1970, max: 2199 };
const WEEK: Unit = { min: 0, max: 6, names: WEEKDAYS };

class NotCron extends Error {}

function need(holds: unknown): asserts holds {
  if (!holds) throw new NotCron();
}

function numberOf(text: string, { min, max, names = [] }: Unit): number {
  const value = /^\d+$/.test(text) ? Number(text) : min + names.indexOf(text);
  need(value >= min && value <= max);
  return value;
}

/** The values of `*`, `a` or `a-b`, each with an optional `/step`. */
function expand(item: string, unit: Unit, dialect: Dialect): number[] {
  const [, from = '', until, step] = /^([^-/]*)(?:-([^-/]+))?(?:\/(\d{1,9}))?$/.exec(item) ?? [];
  const { min, max } = unit;
  const startsOnMonday = dialect === 'spring' && unit.names === WEEKDAYS;
  const value = (text: string): number => (startsOnMonday && text === 'SUN' ? 7 : numberOf(text, unit));
  const isAll = !until && (from === '*' || (from === '' && !!step && dialect === 'quartz'));
  let first = isAll ? (startsOnMonday ? 1 : min) : value(from);
  let last = until ? value(until) : isAll || step ? max : first;
  if (until && startsOnMonday && first === 7) first = 0;
  if (last < first && dialect === 'quartz' && unit !== YEARS) last += max - min + 1;
  if (last < first && until === 'SUN') last = 7;
  const by = Number(step ?? 1);
  need(first <= last && by > 0 && (dialect !== 'quartz' || until || by <= max));
  const length = Math.floor((last - first) / by) + 1;
  return Array.from({ length }, (_, index) => min + ((first + index * by - min) % (max - min + 1)));
}

const ascending = (values: number[]): number[] => [...new Set(values)].sort((one, other) => one - other);

/** Values as a list, in which `least` or more in a row are a range. */
function listed(values: number[], { min, max, names }: Unit, least = 3): string {
  if (values.length === max - min + 1) return '*';
  const name = (value: number): string => names?.[value - min] ?? String(value);
  const starts = values.filter((value) => !values.includes(value - 1));
  const runs = starts.map((start) => values.filter((value, at) => value - start === at - values.indexOf(start)));
  const written = (run: number[]): string =>
    run.length < least ? run.map(name).join() : `${name(Math.min(...run))}-${name(Math.max(...run))}`;
  return runs.map(written).join();
}

/** A step is kept only if it goes round evenly: every 45th minute is not every 45 minutes. */
function stepped(values: number[], { max }: Unit): string | undefined {
  const step = (max + 1) / values.length;
  return values.length > 1 && step > 1 && values.every((value, at) => value === at * step) ? `*/${step}` : undefined;
}

/** A field whose items may also be of a form that `special` writes. */
function dayField(
  text: string,
  special: (item: string) => string | undefined,
  plain: (items: string[]) => string,
): string {
  const items = (text === '?' ? '*' : text).split(',');
  const specials = [...new Set(items.flatMap((item) => special(item) ?? []))].sort();
  const numbered = plain(items.filter((item) => !special(item)));
  return numbered === '*' ? '*' : [numbered, ...specials].filter(Boolean).join();
}

function read(dialect: Dialect, fields: string[]): PlainCron {
  const [second = '', minute = '', hour = '', day = '', month = '', weekday = '', year = '*'] = fields;
  need(dialect !== 'quartz' || (day === '?') !== (weekday === '?'));
  const all = (items: string[], unit: Unit): number[] =>
    ascending(items.flatMap((item) => expand(item, unit, dialect)));
  const values = (text: string, unit: Unit): number[] => all(text.split(','), unit);
  const isOr = dialect === 'unix' && !/^[*?]/.test(day) && !/^[*?]/.test(weekday);

  const week: Unit = { min: dialect === 'quartz' ? 1 : 0, max: 7, names: WEEKDAYS };
  const fromSunday = (value: number): number => (value - week.min) % 7;
  function nthWeekday(item: string): string | undefined {
    const [, name, nth] = /^(\w+)(L|#[1-5])$/.exec(item) ?? [];
    return name && `${WEEKDAYS[fromSunday(numberOf(name, week))]}${nth}`;
  }
  function movingDay(item: string): string | undefined {
    if (/^\d+W$/.test(item)) return `${numberOf(item.slice(0, -1), DAYS)}W`;
    return /^L(-([1-9]|[12]\d|30))?W?$/.test(item) ? item : undefined;
  }
  const days = dayField(day, movingDay, (items) => listed(all(items, DAYS), DAYS));
  const weekdays = dayField(dialect === 'quartz' && weekday === 'L' ? 'SAT' : weekday, nthWeekday, (items) =>
    listed(ascending(all(items, week).map(fromSunday)), WEEK, isOr ? 7 : 3),
  );
  const isDaily = isOr && (days === '*' || weekdays === '*');

  const [seconds, minutes, hours] = [values(second, SIXTY), values(minute, SIXTY), values(hour, HOURS)];
  const isOnce = seconds.length === 1 && minutes.length === 1;
  const isOneRange = hours.length > 4 && !listed(hours, HOURS).includes(',');
  const moments = (hours.length > 4 && stepped(hours, HOURS)) || listed(hours, HOURS, isOneRange ? 3 : 24);
  return {
    second: stepped(seconds, SIXTY) ?? listed(seconds, SIXTY),
    minute: stepped(minutes, SIXTY) ?? listed(minutes, SIXTY),
    // An hour in which it fires more than once is a stretch of time, so it is written as a range.
    hour: isOnce ? moments : listed(hours, HOURS, 1),
    day: isDaily ? '*' : days,
    month: listed(values(month, MONTHS), MONTHS),
    weekday: isDaily ? '*' : weekdays,
    year: listed(values(year, YEARS), YEARS),
    either: isOr && !isDaily,
  };
}

const FIELD_COUNTS: [Dialect, number[]][] = [
  ['unix', [5]],
  ['quartz', [6, 7]],
  ['spring', [6]],
];

/** Undefined for what is invalid or ambiguous, and for the odd forms that only a lenient parser takes. */
export function plainCron(text: string, dialect?: string | null): PlainCron | undefined {
  const fields = text.trim().toUpperCase().split(/\s+/);
  const fitting = FIELD_COUNTS.filter(([name, counts]) => (dialect || name) === name && counts.includes(fields.length));
  const readings = fitting.flatMap(([name]) => {
    try {
      return [read(name, name === 'unix' ? ['0', ...fields] : fields)];
    } catch (error) {
      if (error instanceof NotCron) return [];
      throw error;
    }
  });
  return new Set(readings.map((reading) => JSON.stringify(reading))).size === 1 ? readings[0] : undefined;
}
