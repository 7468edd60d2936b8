// A job's runs, and who changed it. Both outlive the job.

import { Fragment, type VNode } from 'preact';
import type { Options, Schema } from '../../api/client';
import { to, useAddress } from '../../lib/address';
import { Filter } from '../../ui/filters';
import { Card, Empty } from '../../ui/layout';
import { Paged } from '../../ui/paged';
import { RUN_COLUMNS, RUN_STATES } from '../../ui/runs';
import { Table } from '../../ui/table';
import { At, Prose } from '../../ui/values';
import type { JobId } from '../jobs/values';
import { t } from './words';

const { fireTime, state, attempts, took, detail } = RUN_COLUMNS;
const COLUMNS = [{ ...fireTime, sort: { ascending: 'oldest', descending: 'newest' } }, state, attempts, took, detail];

export function RunsCard({ id }: { id: JobId }): VNode {
  const { state, sort } = useAddress().query;
  const query = { ...id, state, sort, limit: 10 } as Options<'get', '/runs'>['query'];
  const aside = (
    <Fragment>
      <a class="button small" href={to(['upcoming'], { ...id, within: '7d' })}>
        {t('Upcoming')}
      </a>
      <a class="button small" href={to(['dead-letters'], id)}>
        {t('Dead letters')}
      </a>
      <a class="button small" href={to(['runs'], { ...id, state })}>
        {t('Search its runs')}
      </a>
      <Filter label={t('State of runs')} name="state" choices={RUN_STATES} />
    </Fragment>
  );
  const empty = (
    <Empty title={t(state ? 'No runs in this state' : 'No runs')}>
      {t('Each occurrence shows here once its time has come.')}
    </Empty>
  );
  return (
    <Card title={t('Runs')} aside={aside}>
      <Paged route="/runs" name="runs" options={{ query }} empty={empty}>
        {(items) => (
          <Table label={t('Runs')} items={items} columns={COLUMNS} keyOf={(run) => run.key} usualSort="newest" />
        )}
      </Paged>
    </Card>
  );
}

const DEEDS = new Map([
  ['job.create', t('created it')],
  ['job.update', t('edited it')],
  ['job.delete', t('deleted it')],
  ['job.pause', t('paused it')],
  ['job.resume', t('resumed it')],
  ['job.erase', t('erased its history')],
  ['job.invalidate', t('made it invalid')],
  ['request.run', t('asked for a run')],
  ['request.retry', t('asked for a retry')],
  ['request.cancel', t('asked to cancel')],
  ['request.backfill', t('asked for a backfill')],
  ['request.skip', t('asked to skip')],
  ['request.succeed', t('asked to mark a run as succeeded')],
  ['request.discard', t('asked to discard')],
]);

function Change({ change }: { change: Schema<'Change'> }): VNode {
  return (
    <li>
      <b>{change.changed_by}</b> {DEEDS.get(change.action) ?? change.action}
      <div class="hint">
        <At time={change.changed_at} />
        {change.detail && <Prose text={` · ${change.detail}`} />}
      </div>
    </li>
  );
}

export function ChangesCard({ id }: { id: JobId }): VNode {
  const empty = (
    <Empty title={t('Nobody on record')}>{t('SQL and bulk actions leave versions, but no name here.')}</Empty>
  );
  return (
    <Card title={t('Changed by')}>
      <Paged route="/changes" name="changes" options={{ query: { ...id, limit: 5 } }} every={10_000} empty={empty}>
        {(items) => (
          <ol class="job-changes">
            {items.map((change) => (
              <Change key={change.id} change={change} />
            ))}
          </ol>
        )}
      </Paged>
    </Card>
  );
}
