import { Fragment, type VNode } from 'preact';
import type { Schema } from '../../api/client';
import { to, useAddress } from '../../lib/address';
import { Filter } from '../../ui/filters';
import { Card, Empty, Heading } from '../../ui/layout';
import { Paged } from '../../ui/paged';
import { SearchFilters, useSearch } from '../../ui/search-filters';
import { type Column, Table } from '../../ui/table';
import { Ago, At, JobLink } from '../../ui/values';
import { Timeline } from './timeline';
import { t } from './words';

const HOUR = 36e5;
const REACHES: [within: string, title: string, ms: number][] = [
  ['10m', t('Next 10 minutes'), HOUR / 6],
  ['', t('Next hour'), HOUR],
  ['6h', t('Next 6 hours'), 6 * HOUR],
  ['24h', t('Next 24 hours'), 24 * HOUR],
  ['7d', t('Next 7 days'), 7 * 24 * HOUR],
  ['31d', t('Next 31 days'), 31 * 24 * HOUR],
];

const COLUMNS: Column<Schema<'Upcoming'>>[] = [
  { title: t('Fire time'), look: 'nowrap', cell: (fire) => <At time={fire.fire_at} more={{ weekday: 'short' }} /> },
  { title: t('Job'), cell: ({ line, name }) => <JobLink line={line} name={name} /> },
  { title: t('Due'), look: 'nowrap', cell: (fire) => <Ago time={fire.fire_at} /> },
  { title: t('Handler'), cell: ({ handler }) => handler },
  {
    title: t('Schedule'),
    cell: ({ schedule, timezone }) =>
      schedule ? (
        <Fragment>
          <code>{schedule}</code> <span class="muted">{timezone}</span>
        </Fragment>
      ) : (
        <span class="muted">{t('once')}</span>
      ),
  },
  { title: t('Owner'), cell: ({ owner }) => owner },
  { title: t('Tags'), cell: ({ tags }) => tags?.join(', ') },
];

export default function Upcoming(): VNode {
  const { within } = useAddress().query;
  const query = { ...useSearch(), within };
  const [, , reach = 0] = REACHES.find(([choice]) => choice === (within ?? '')) ?? [];
  const empty = (
    <Empty title={t('Nothing will fire in this time')}>{t('Look further ahead, or take a filter off.')}</Empty>
  );
  return (
    <Fragment>
      <Heading title={t('Upcoming')} />
      <SearchFilters>
        <Filter label={t('Period')} name="within" choices={REACHES.map(([within, title]) => [within, title])} />
      </SearchFilters>
      <Timeline query={query} reach={reach} />
      <Card>
        <Paged route="/upcoming" options={{ query }} every={15_000} empty={empty}>
          {(fires) => <Table label={t('Occurrences')} items={fires} columns={COLUMNS} keyOf={({ key }) => key} />}
        </Paged>
      </Card>
      <p class="hint">
        {t(
          'Left out: paused and invalid jobs, paused lines, skipped occurrences, retries, and a workflow’s later steps.',
        )}{' '}
        <a href={to(['runs'], { line: query.line, state: 'retrying' })}>{t('See the retries')}</a>
      </p>
    </Fragment>
  );
}
