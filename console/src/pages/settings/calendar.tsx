import { Fragment, type VNode } from 'preact';
import { useState } from 'preact/hooks';
import { useCaller } from '../../api/caller';
import type { Schema } from '../../api/client';
import { isRefusal, useRead } from '../../api/reads';
import { setQuery, to, useAddress } from '../../lib/address';
import { sentence } from '../../lib/language';
import { Card, Facts, Heading } from '../../ui/layout';
import { Loaded } from '../../ui/loaded';
import { FIRST_DAY, LAST_DAY, yearOf } from './days/dates';
import { DeleteCalendar, EditDay, EditFields } from './days/editing';
import { shown, TITLES } from './days/fields';
import { Import } from './days/import';
import type { Day } from './days/rules';
import { t } from './days/words';
import { Year } from './days/year';
import { Options } from './shared/controls';

function YearPicker({ year, days }: { year: number; days: Day[] }): VNode {
  const years = [...new Set([year, new Date().getFullYear(), ...days.map(({ day }) => yearOf(day))])].sort();
  return (
    <Fragment>
      <button
        type="button"
        class="small"
        disabled={year === yearOf(FIRST_DAY)}
        onClick={() => setQuery({ year: year - 1 })}
      >
        {t('Previous year')}
      </button>
      <select aria-label={t('Year')} value={year} onChange={(event) => setQuery({ year: event.currentTarget.value })}>
        <Options of={years.map((one) => [String(one), String(one)])} />
      </select>
      <button
        type="button"
        class="small"
        disabled={year === yearOf(LAST_DAY)}
        onClick={() => setQuery({ year: year + 1 })}
      >
        {t('Next year')}
      </button>
    </Fragment>
  );
}

export default function Calendar({ name }: { name: string }): VNode {
  const read = useRead('/calendars/{name}', { path: { name } }, { every: 10_000 });
  const asked = useAddress().query.year ?? '';
  const year = /^[1-9]\d{3}$/.test(asked) ? Number(asked) : new Date().getFullYear();
  const [editing, edit] = useState<{ calendar: Schema<'Calendar'>; day?: string }>();
  const close = (): void => edit(undefined);
  const editable = useCaller().may('admin', null) && !isRefusal(read.error) ? read.data : undefined;
  return (
    <Fragment>
      <Heading title={name} trail={<a href={to(['calendars'])}>{t('Calendars')}</a>}>
        {editable && (
          <Fragment>
            <button type="button" onClick={() => edit({ calendar: editable })}>
              {t('Edit')}
            </button>
            <Import into={editable} year={year} />
            <DeleteCalendar name={name} />
          </Fragment>
        )}
      </Heading>
      <Loaded read={read}>
        {(calendar) => (
          <Fragment>
            {calendar.warning && <div class="banner warn">{sentence(calendar.warning)}</div>}
            <Card title={t('Settings')}>
              <Facts
                of={[
                  [TITLES.weekdays, shown(calendar, 'weekdays')],
                  [TITLES.valid_until, shown(calendar, 'valid_until')],
                  [
                    TITLES.description,
                    calendar.description && (
                      <span key="text" class="settings-text">
                        {calendar.description}
                      </span>
                    ),
                  ],
                ]}
              />
            </Card>
            <Card
              title={t('Days of {year}', { year: String(year) })}
              aside={<YearPicker year={year} days={calendar.days} />}
            >
              <Year calendar={calendar} year={year} onPick={editable && ((day) => edit({ calendar, day }))} />
            </Card>
          </Fragment>
        )}
      </Loaded>
      {editing?.day && <EditDay calendar={editing.calendar} day={editing.day} onClose={close} />}
      {editing && !editing.day && <EditFields calendar={editing.calendar} onClose={close} />}
    </Fragment>
  );
}
