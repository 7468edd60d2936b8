import { Fragment, type VNode } from 'preact';
import { useCaller } from '../../api/caller';
import type { Schema } from '../../api/client';
import { to } from '../../lib/address';
import { sentence } from '../../lib/language';
import { Card, Empty, Heading } from '../../ui/layout';
import { Paged } from '../../ui/paged';
import { type Column, Table } from '../../ui/table';
import { DeleteCalendar, NewCalendar } from './days/editing';
import { shown, TITLES } from './days/fields';
import { Import } from './days/import';
import { t } from './days/words';

type Summary = Schema<'CalendarSummary'>;

const COLUMNS: Column<Summary>[] = [
  { title: t('Name'), cell: ({ name }) => <a href={to(['calendars', name])}>{name}</a> },
  { title: TITLES.weekdays, look: 'nowrap', cell: (calendar) => shown(calendar, 'weekdays') },
  {
    title: TITLES.valid_until,
    look: 'wide',
    cell: (calendar) => (
      <Fragment>
        {shown(calendar, 'valid_until')}
        {calendar.warning && <div class="settings-warning">{sentence(calendar.warning)}</div>}
      </Fragment>
    ),
  },
  {
    title: TITLES.description,
    look: 'wide',
    cell: ({ description }) => (description ? <span class="settings-text">{description}</span> : null),
  },
];

const DELETE: Column<Summary> = {
  title: '',
  look: 'number',
  cell: ({ name }) => <DeleteCalendar name={name} isInList />,
};

export default function Calendars(): VNode {
  const columns = useCaller().may('admin', null) ? [...COLUMNS, DELETE] : COLUMNS;
  const empty = (
    <Empty title={t('No calendars')}>
      {t('A calendar keeps a job to working days. All lines share them, so an admin of all lines makes them.')}
    </Empty>
  );
  return (
    <Fragment>
      <Heading title={t('Calendars')}>
        <Import year={new Date().getFullYear()} />
        <NewCalendar />
      </Heading>
      <Card>
        <Paged route="/calendars" options={{ query: { limit: 100 } }} every={15_000} empty={empty}>
          {(items) => <Table label={t('Calendars')} items={items} columns={columns} keyOf={({ name }) => name} />}
        </Paged>
      </Card>
    </Fragment>
  );
}
