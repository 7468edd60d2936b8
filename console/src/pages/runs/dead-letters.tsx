import { Fragment, type VNode } from 'preact';
import { useCaller } from '../../api/caller';
import { outcomeOf, Problem, type Schema } from '../../api/client';
import { useRead } from '../../api/reads';
import { useAddress } from '../../lib/address';
import { Action } from '../../ui/action';
import { BulkButton } from '../../ui/bulk';
import { NoteField } from '../../ui/field';
import { Card, Empty, Heading } from '../../ui/layout';
import { Loaded } from '../../ui/loaded';
import { Paged } from '../../ui/paged';
import { RUN_COLUMNS } from '../../ui/runs';
import type { Column } from '../../ui/table';
import { Ago } from '../../ui/values';
import { paceOf, RunFilters, useRunSearch, useSort } from './filters';
import { Groups } from './groups';
import { ask, Discard, DiscardWarning, JobsNow, LatestField } from './requests';
import { RunTable } from './table';
import { t } from './words';

type Run = Schema<'RunSummary'>;

const COLUMNS: Column<Run>[] = [
  RUN_COLUMNS.fireTime,
  RUN_COLUMNS.job,
  { title: t('Failed'), look: 'nowrap', cell: (run) => run.finished_at && <Ago time={run.finished_at} /> },
  RUN_COLUMNS.attempts,
  RUN_COLUMNS.detail,
];

const BUTTONS: Column<Run> = {
  title: '',
  look: 'number',
  cell: (run) => (
    <Fragment>
      <Action
        label={t('Replay')}
        small
        about={run.key}
        line={run.line}
        work={(fields) => outcomeOf(ask('retry', run.key, fields))}
      >
        <code>{run.key}</code>
        <LatestField />
        <NoteField />
      </Action>{' '}
      <Discard run={run} small />
    </Fragment>
  ),
};

export default function DeadLetters(): VNode {
  const [search, sort, { group }] = [useRunSearch(), useSort(), useAddress().query];
  const mayAct = useCaller().may('operator', search.line);
  const groups = useRead('/dead-letters/groups', { query: search }, { every: 15_000, keepsLast: true });
  // The list has the same filters, and would be refused in the same words.
  const isRefused = groups.error instanceof Problem && [400, 403, 422].includes(groups.error.status);
  const query = { ...search, group };
  const { worker, ...filters } = query;
  const isFiltered = Object.values(query).some(Boolean);
  const none = (
    <Empty title={t(isFiltered ? 'No dead letters match' : 'No dead letters')}>
      {t('A run that fails its last attempt waits here, with all that a replay needs.')}
    </Empty>
  );
  const bulk = { filters, disabled: !!worker || isRefused };
  return (
    <Fragment>
      <Heading title={t('Dead letters')}>
        {mayAct && worker && <span class="hint">{t('A bulk action cannot go by worker. Tick the rows instead.')}</span>}
        <BulkButton {...bulk} action="replay" label={t(isFiltered ? 'Replay all that match' : 'Replay all')}>
          <JobsNow filters={filters} />
        </BulkButton>
        <BulkButton
          {...bulk}
          action="discard"
          look="danger"
          label={t(isFiltered ? 'Discard all that match' : 'Discard all')}
        >
          <DiscardWarning />
          <JobsNow filters={filters} />
        </BulkButton>
      </Heading>
      <RunFilters names={['group']} />
      <Loaded read={groups}>
        {(found) =>
          (found.groups.length > 0 || group) && (
            <div class="paged" aria-busy={groups.isPlaceholderData}>
              <Groups found={found} search={search} />
            </div>
          )
        }
      </Loaded>
      {!isRefused && (
        <Card title={t(group ? 'Runs with this error' : 'Failed runs')}>
          <Paged route="/dead-letters" options={{ query: { ...query, sort } }} every={paceOf(query)} empty={none}>
            {(runs) => <RunTable runs={runs} columns={mayAct ? [...COLUMNS, BUTTONS] : COLUMNS} areDeadLetters />}
          </Paged>
        </Card>
      )}
    </Fragment>
  );
}
