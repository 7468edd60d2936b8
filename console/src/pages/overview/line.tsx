import { type ComponentChildren, Fragment, type VNode } from 'preact';
import type { Schema } from '../../api/client';
import { isRefusal, useRead } from '../../api/reads';
import { to } from '../../lib/address';
import { Card, Facts, Heading } from '../../ui/layout';
import { Loaded } from '../../ui/loaded';
import type { Column } from '../../ui/table';
import { Badge } from '../../ui/values';
import { Activity, PeriodFilter } from './activity';
import { HealthBanners } from './health';
import { NewLimit } from './limit-form';
import { LimitList } from './limits';
import { EditLine, SETTING_COLUMNS } from './line-settings';
import { LINE_COLUMNS, PauseOrResume } from './line-table';
import { t } from './words';

const { workers, running, backlog, oldest, deadLetters } = LINE_COLUMNS;

const SECTIONS = [
  ['jobs', t('Jobs')],
  ['runs', t('Runs')],
  ['upcoming', t('Upcoming')],
  ['workflows', t('Workflows')],
  ['audit', t('Audit')],
] as const;

function Details({ found }: { found: Schema<'Line'> }): VNode {
  const { line } = found;
  const factsOf = (columns: Column<Schema<'Line'>>[]): [string, ComponentChildren][] =>
    columns.map(({ title, cell }) => [title, cell(found)]);
  return (
    <Fragment>
      <HealthBanners line={found} />
      <nav class="actions start" aria-label={t('In this line')}>
        {SECTIONS.map(([section, title]) => (
          <a key={section} class="button small" href={to([section], { line })}>
            {title}
          </a>
        ))}
      </nav>
      <div class="overview-halves">
        <Card title={t('Now')}>
          <Facts of={factsOf([workers, running, backlog, oldest, deadLetters])} />
        </Card>
        <Card title={t('Settings')}>
          <Facts of={factsOf(SETTING_COLUMNS)} />
        </Card>
      </div>
      <Card title={t('Limits')} aside={<NewLimit line={line} small />}>
        <LimitList line={line} />
      </Card>
      <div class="heading line-activity">
        <h2>{t('Ended runs')}</h2>
        <PeriodFilter />
      </div>
      <Activity line={line} />
    </Fragment>
  );
}

export default function Line({ line }: { line: string }): VNode {
  const read = useRead('/lines/{line}', { path: { line } }, { every: 5_000 });
  const found = isRefusal(read.error) ? undefined : read.data;
  return (
    <Fragment>
      <Heading
        title={line}
        trail={<a href={to(['lines'])}>{t('Lines')}</a>}
        beside={found && <Badge state={found.health} />}
      >
        {found && <PauseOrResume line={found} />}
        {found && <EditLine line={found} />}
      </Heading>
      <Loaded read={read}>{(found) => <Details found={found} />}</Loaded>
    </Fragment>
  );
}
