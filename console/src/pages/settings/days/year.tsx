// A calendar's year at a glance.

import { Fragment, type VNode } from 'preact';
import { useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks';
import { setQuery } from '../../../lib/address';
import { fieldValue } from '../../../lib/time';
import {
  addDays,
  addMonths,
  daysOfMonth,
  FIRST_DAY,
  fullDay,
  monthName,
  WEEKDAYS,
  weekdayName,
  weekdayOf,
  yearOf,
} from './dates';
import { byDay, type Content, type Day, stretches } from './rules';
import { t } from './words';

const KINDS = {
  work: { title: t('Working day'), mark: '' },
  weekend: { title: t('Weekend'), mark: '' },
  off: { title: t('Day off'), mark: t('×') },
  extra: { title: t('Make-up working day'), mark: t('+') },
  unknown: { title: t('Past the calendar’s end'), mark: '?' },
};

type Kind = keyof typeof KINDS;

interface Cell {
  day: string;
  kind: Kind;
  entry?: Day;
}

const MOVES: Record<string, (day: string) => string> = {
  ArrowLeft: (day) => addDays(day, -1),
  ArrowRight: (day) => addDays(day, 1),
  ArrowUp: (day) => addDays(day, -7),
  ArrowDown: (day) => addDays(day, 7),
  Home: (day) => addDays(day, -weekdayOf(day)),
  End: (day) => addDays(day, 6 - weekdayOf(day)),
  PageUp: (day) => addMonths(day, -1),
  PageDown: (day) => addMonths(day, 1),
};

function monthsOf(calendar: Content, year: number): Cell[][] {
  const listed = byDay(calendar.days);
  function cellOf(day: string): Cell {
    const entry = listed.get(day);
    if (calendar.valid_until && day > calendar.valid_until) return { day, entry, kind: 'unknown' };
    if (entry) return { day, entry, kind: entry.working ? 'extra' : 'off' };
    return { day, kind: calendar.weekdays.includes(WEEKDAYS[weekdayOf(day)] ?? '') ? 'work' : 'weekend' };
  }
  return Array.from({ length: 12 }, (_, index) => daysOfMonth(year, index + 1).map(cellOf));
}

const countOf = (cells: Cell[], ...kinds: Kind[]): number => cells.filter(({ kind }) => kinds.includes(kind)).length;
const numberOf = (day: string): number => Number(day.slice(8));

function Sample({ kind }: { kind: Kind }): VNode {
  return (
    <span class={`year-day year-sample year-${kind}`} aria-hidden="true">
      {KINDS[kind].mark}
    </span>
  );
}

function Notes({ cells }: { cells: Cell[] }): VNode {
  return (
    <ul class="year-notes">
      {stretches(cells.flatMap(({ entry }) => entry ?? [])).map(({ day, last, working, description }) => {
        const kind = working ? 'extra' : 'off';
        return (
          <li key={day}>
            <Sample kind={kind} />
            <b>{day === last ? numberOf(day) : `${numberOf(day)}–${numberOf(last)}`}</b>{' '}
            <span class="settings-text">{description || KINDS[kind].title}</span>
          </li>
        );
      })}
    </ul>
  );
}

function Month({ cells, draw }: { cells: Cell[]; draw: (cell: Cell) => VNode }): VNode {
  const first = cells[0]?.day ?? '';
  const slots = [...Array.from({ length: weekdayOf(first) }, () => undefined), ...cells];
  const weeks = Array.from({ length: Math.ceil(slots.length / 7) }, (_, week) => slots.slice(week * 7, week * 7 + 7));
  return (
    <div class="year-month">
      <table>
        <caption>
          <b>{monthName(first)}</b>{' '}
          {countOf(cells, 'unknown') === 0 && (
            <span class="muted">
              {t('{count, plural, one {# working day} other {# working days}}', {
                count: countOf(cells, 'work', 'extra'),
              })}
            </span>
          )}
        </caption>
        <thead>
          <tr>
            {WEEKDAYS.map((weekday) => (
              <th key={weekday} scope="col" abbr={weekdayName(weekday)}>
                {weekdayName(weekday, 'narrow')}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {weeks.map((week) => (
            <tr key={week.at(-1)?.day}>
              {WEEKDAYS.map((weekday, index) => (
                <td key={weekday}>{week[index] && draw(week[index])}</td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
      <Notes cells={cells} />
    </div>
  );
}

interface YearProps {
  calendar: Content;
  year: number;
  /** Without it, the days are no buttons. */
  onPick?: (day: string) => void;
}

export function Year({ calendar, year, onPick }: YearProps): VNode {
  const months = useMemo(() => monthsOf(calendar, year), [calendar, year]);
  const today = fieldValue(Date.now()).slice(0, 10);
  // The year is one stop of the Tab key, at this day.
  const [cursor, setCursor] = useState(today);
  const stop = yearOf(cursor) === year ? cursor : `${year}-01-01`;
  const [box, wanted] = [useRef<HTMLDivElement>(null), useRef<string>()];
  useLayoutEffect(() => {
    const button = wanted.current && box.current?.querySelector<HTMLElement>(`[data-day="${wanted.current}"]`);
    if (!button) return;
    wanted.current = undefined;
    button.focus();
  });

  function move(event: KeyboardEvent, from: string): void {
    const day = MOVES[event.key]?.(wanted.current ?? from);
    if (!day || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    // A year past 9999 is written with a `+`, which sorts first too.
    if (day < FIRST_DAY || day === cursor) return;
    wanted.current = day;
    setCursor(day);
    if (yearOf(day) !== year) setQuery({ year: yearOf(day) }, { replace: true });
  }

  function draw({ day, kind, entry }: Cell): VNode {
    const common = {
      class: `year-day year-${kind}`,
      'data-day': day,
      'aria-current': day === today && ('date' as const),
    };
    const content = (
      <Fragment>
        <span aria-hidden="true">
          {numberOf(day)}
          {KINDS[kind].mark && <sup>{KINDS[kind].mark}</sup>}
        </span>
        <span class="unseen">{[fullDay(day), KINDS[kind].title, entry?.description].filter(Boolean).join(' · ')}</span>
      </Fragment>
    );
    if (!onPick) return <span {...common}>{content}</span>;
    return (
      <button
        {...common}
        type="button"
        tabIndex={day === stop ? 0 : -1}
        onFocus={() => setCursor(day)}
        onKeyDown={(event) => move(event, day)}
        onClick={() => onPick(day)}
      >
        {content}
      </button>
    );
  }

  const all = months.flat();
  return (
    <div ref={box} class="year">
      <ul class="year-legend" aria-label={t('Days of the year')}>
        {(Object.keys(KINDS) as Kind[])
          .filter((kind) => kind !== 'unknown' || countOf(all, kind) > 0)
          .map((kind) => (
            <li key={kind}>
              <Sample kind={kind} />
              {KINDS[kind].title} <b>{countOf(all, kind)}</b>
            </li>
          ))}
      </ul>
      {onPick && (
        <p class="hint">
          {t('Choose a day to change it. The arrow keys move by day and week, and Page Up and Page Down by month.')}
        </p>
      )}
      <div class="year-months">
        {months.map((cells) => (
          <Month key={cells[0]?.day} cells={cells} draw={draw} />
        ))}
      </div>
    </div>
  );
}
