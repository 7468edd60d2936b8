import { Fragment, type VNode } from 'preact';
import { Card, Heading } from '../../ui/layout';
import { NewLine, SETTING_COLUMNS } from './line-settings';
import { AllLines, LINE_COLUMNS } from './line-table';
import { t } from './words';

const COLUMNS = [LINE_COLUMNS.name, LINE_COLUMNS.health, ...SETTING_COLUMNS, LINE_COLUMNS.pause];

export default function Lines(): VNode {
  return (
    <Fragment>
      <Heading title={t('Lines')}>
        <NewLine />
      </Heading>
      <p class="muted">{t('A line is a group of jobs with its own workers, Kafka topics, limits and rights.')}</p>
      <Card>
        <AllLines columns={COLUMNS} />
      </Card>
    </Fragment>
  );
}
