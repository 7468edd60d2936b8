import { Fragment, type VNode } from 'preact';
import { useRead } from '../../api/reads';
import { useAddress } from '../../lib/address';
import { LineFilter } from '../../ui/filters';
import { Card, Heading } from '../../ui/layout';
import { Loaded } from '../../ui/loaded';
import { Activity, PeriodFilter } from './activity';
import { AllLines, LINE_COLUMNS, LineTable } from './line-table';
import { t } from './words';

const { name, health, workers, running, backlog, oldest, deadLetters, pause } = LINE_COLUMNS;
const COLUMNS = [name, health, workers, running, backlog, oldest, deadLetters, pause];

function OfLine({ line }: { line: string }): VNode {
  return (
    <Loaded read={useRead('/lines/{line}', { path: { line } }, { every: 5_000 })}>
      {(found) => (
        <Fragment>
          <Activity line={line} />
          <Card title={t('Lines')}>
            <LineTable lines={[found]} columns={COLUMNS} />
          </Card>
        </Fragment>
      )}
    </Loaded>
  );
}

export default function Overview(): VNode {
  const { line } = useAddress().query;
  return (
    <Fragment>
      <Heading title={t('Overview')}>
        <LineFilter />
        <PeriodFilter />
      </Heading>
      {line ? (
        <OfLine line={line} />
      ) : (
        <Fragment>
          <Activity />
          <Card title={t('Lines')}>
            <AllLines columns={COLUMNS} />
          </Card>
        </Fragment>
      )}
    </Fragment>
  );
}
