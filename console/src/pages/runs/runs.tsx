import { Fragment, type VNode } from 'preact';
import { useCaller } from '../../api/caller';
import { useAddress } from '../../lib/address';
import { BulkButton } from '../../ui/bulk';
import { Filter } from '../../ui/filters';
import { Card, Empty, Heading } from '../../ui/layout';
import { Paged } from '../../ui/paged';
import { RUN_COLUMNS, RUN_STATES } from '../../ui/runs';
import { paceOf, RunFilters, type RunSearch, useRunSearch, useSort } from './filters';
import { DiscardWarning, JobsNow } from './requests';
import { RunTable } from './table';
import { t } from './words';

const COLUMNS = Object.values(RUN_COLUMNS);

/** An action that would pass over one of the list's filters is switched off, as it would take more than is shown. */
function BulkActions({ search, state }: { search: RunSearch; state?: string }): VNode | null {
  if (!useCaller().may('operator', search.line)) return null;
  const { worker, ...filters } = search;
  const fitsFailed = !worker && (!state || state === 'failed');
  const fitsCancel = !worker && !state && !filters.from_at && !filters.to_at;
  return (
    <div class="actions start">
      <span class="muted">{t('All that match:')}</span>
      <BulkButton small action="replay" label={t('Replay the failed')} filters={filters} disabled={!fitsFailed}>
        <JobsNow filters={filters} />
      </BulkButton>
      <BulkButton
        small
        action="discard"
        look="danger"
        label={t('Discard the failed')}
        filters={filters}
        disabled={!fitsFailed}
      >
        <DiscardWarning />
        <JobsNow filters={filters} />
      </BulkButton>
      <BulkButton
        small
        action="cancel"
        look="danger"
        label={t('Cancel those under way')}
        filters={filters}
        disabled={!fitsCancel}
      >
        <JobsNow filters={filters} />
      </BulkButton>
      {!fitsCancel && (
        <span class="hint">
          {t(
            worker
              ? 'A bulk action cannot go by worker. Tick the rows instead.'
              : 'A bulk cancel cannot go by state or time. Tick the rows instead.',
          )}
        </span>
      )}
    </div>
  );
}

export default function Runs(): VNode {
  const [search, sort, { state }] = [useRunSearch(), useSort(), useAddress().query];
  const none = (
    <Empty title={t('No runs here')}>{t('Runs whose time has not come are under the states sent and waiting.')}</Empty>
  );
  return (
    <Fragment>
      <Heading title={t('Runs')} />
      <RunFilters names={['state']}>
        <Filter label={t('State')} name="state" choices={RUN_STATES} />
      </RunFilters>
      <BulkActions search={search} state={state} />
      <Card>
        <Paged route="/runs" options={{ query: { ...search, state, sort } }} every={paceOf(search)} empty={none}>
          {(runs) => <RunTable runs={runs} columns={COLUMNS} />}
        </Paged>
      </Card>
      <p class="hint">
        {t(
          search.name
            ? 'One job’s runs are in the order of their fire times.'
            : 'Runs are in the order of their last change.',
        )}
      </p>
    </Fragment>
  );
}
