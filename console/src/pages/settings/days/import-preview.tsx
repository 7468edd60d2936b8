import type { VNode } from 'preact';
import type { Schema } from '../../../api/client';
import { type Column, Table } from '../../../ui/table';
import { InvalidJobs } from '../shared/preview';
import { shortDay, WEEKDAYS, weekdayName, weekdayOf } from './dates';
import { kindOf } from './fields';
import { type Stretch, stretches } from './rules';
import { t } from './words';

const withWeekday = (day: string): string => `${shortDay(day)} (${weekdayName(WEEKDAYS[weekdayOf(day)] ?? '')})`;

const COLUMNS: Column<Stretch>[] = [
  {
    title: t('Days'),
    look: 'nowrap',
    cell: ({ day, last }) => (day === last ? withWeekday(day) : `${withWeekday(day)} – ${withWeekday(last)}`),
  },
  { title: t('Kind'), look: 'nowrap', cell: kindOf },
  { title: t('Note'), cell: ({ description }) => description },
];

const MOST_ROWS = 1_000;

function warningOnEnd({ valid_until: end, days }: Schema<'CalendarImported'>): string | undefined {
  if (!end)
    return t('The calendar has no end, so after its last holiday it goes by the weekday alone, with no warning.');
  if (end >= (days.at(-1)?.day ?? end)) return undefined;
  return t('The days after {day} do not count until you extend the calendar.', { day: shortDay(end) });
}

export function ImportPreview({ name, imported }: { name: string; imported: Schema<'CalendarImported'> }): VNode {
  const { created, added, changed, removed, days, left_out: leftOut, invalidated } = imported;
  const [rows, warning] = [stretches(days), warningOnEnd(imported)];
  const summary = created
    ? t('This creates {name} with {added, plural, one {# day} other {# days}}.', { name, added })
    : t('This changes the days of {name}: {added} added, {changed} changed, {removed} removed.', {
        name,
        added,
        changed,
        removed,
      });
  return (
    <section class="stack import-preview" aria-label={t('Preview')}>
      <strong role="status">{summary}</strong>
      <InvalidJobs of={invalidated} />
      {warning && <p class="banner warn">{warning}</p>}
      <Table label={t('The file’s days')} items={rows.slice(0, MOST_ROWS)} columns={COLUMNS} keyOf={({ day }) => day} />
      {rows.length > MOST_ROWS && (
        <p class="muted">
          {t('The first {shown, number} rows of {count, number} are shown.', { shown: MOST_ROWS, count: rows.length })}
        </p>
      )}
      {leftOut.length > 0 && (
        <div class="banner idle settings-notice">
          <strong>{t('Left out, as no days off:')}</strong>
          <ul>
            {[...new Set(leftOut)].map((entry) => (
              <li key={entry}>{entry}</li>
            ))}
          </ul>
        </div>
      )}
    </section>
  );
}
