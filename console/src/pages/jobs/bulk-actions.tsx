import { Fragment, type VNode } from 'preact';
import { useState } from 'preact/hooks';
import { useCaller } from '../../api/caller';
import { call, type Schema } from '../../api/client';
import { between } from '../../lib/time';
import { Action } from '../../ui/action';
import { BULK_KINDS, BulkButton, type BulkKind, bulkLabel, bulkOutcome } from '../../ui/bulk';
import { LineFilter } from '../../ui/filters';
import { Card, Empty, Heading } from '../../ui/layout';
import { Paged } from '../../ui/paged';
import { SearchFilters, useSearch } from '../../ui/search-filters';
import { type Column, Table } from '../../ui/table';
import { At, Badge, Prose } from '../../ui/values';
import { TimeField } from './time-field';
import { t } from './words';

type Bulk = Schema<'BulkAction'>;

function selectionOf({ selection, note }: Bulk): VNode {
  return (
    <Fragment>
      <Prose text={selection} />
      {note && <div class="muted">{note}</div>}
    </Fragment>
  );
}

function progressOf(bulk: Bulk): VNode {
  const { reached, waiting, state } = bulk;
  return (
    <Fragment>
      {bulkOutcome(bulk)}
      {reached && <div class="muted">{t('Reached {job}', { job: reached })}</div>}
      {waiting > 0 && state !== 'done' && <div class="muted">{t('{count, number} waiting', { count: waiting })}</div>}
    </Fragment>
  );
}

function stopOf({ id, state }: Bulk): VNode | undefined {
  if (id == null) return undefined;
  const stop = async (): Promise<string> => {
    const bulk = await call('post', '/bulk-actions/{id}/stop', { path: { id } });
    return `${t(bulk.state === 'stopped' ? 'Stopped.' : 'It had ended already.')} ${bulkOutcome(bulk)}`;
  };
  return (
    <Action
      label={t('Stop')}
      about={String(id)}
      line={undefined}
      look="danger"
      small
      hidden={state !== 'running'}
      work={stop}
    >
      <p>{t('What it has done stays, and the requests that it has made are still carried out.')}</p>
    </Action>
  );
}

const COLUMNS: Column<Bulk>[] = [
  {
    title: t('Action'),
    look: 'nowrap',
    cell: ({ action, id }) => (
      <Fragment>
        <b>{bulkLabel(action)}</b> <span class="hint">#{id}</span>
      </Fragment>
    ),
  },
  { title: t('State'), cell: ({ state }) => <Badge state={state} tone={state === 'done' ? 'good' : undefined} /> },
  { title: t('Jobs'), cell: selectionOf, look: 'wide' },
  { title: t('Progress'), cell: progressOf, look: 'wide' },
  {
    title: t('Started'),
    look: 'nowrap',
    cell: (bulk) => (
      <Fragment>
        <At time={bulk.requested_at} />
        <div class="muted">{bulk.requested_by}</div>
      </Fragment>
    ),
  },
  { title: t('Took'), look: 'number', cell: (bulk) => between(bulk.requested_at, bulk.finished_at) },
  { title: '', look: 'number', cell: stopOf },
];

/** Replay and discard also take a range of fire times. */
function OnDeadLetters({ action }: { action: BulkKind }): VNode {
  const [[from, setFrom], [until, setUntil]] = [useState<string>(), useState<string>()];
  const label = t(action === 'replay' ? 'Replay dead letters' : 'Discard dead letters');
  return (
    <BulkButton action={action} label={label} filters={{ ...useSearch(), from_at: from, to_at: until }}>
      <TimeField label={t('Fired from (optional)')} name="from_at" initial={from} onChange={setFrom} />
      <TimeField label={t('Fired until (optional)')} name="to_at" initial={until} onChange={setUntil} />
    </BulkButton>
  );
}

function Start(): VNode {
  const [search, caller] = [useSearch(), useCaller()];
  return (
    <Card title={t('Start one')}>
      <div class="stack bulk-start">
        <p class="muted">
          {t('Choose the jobs, and then what to do. You see how many it takes before anything changes.')}
        </p>
        <SearchFilters />
        <div class="actions start">
          {BULK_KINDS.map((action) =>
            action === 'replay' || action === 'discard' ? (
              <OnDeadLetters key={action} action={action} />
            ) : (
              <BulkButton key={action} action={action} filters={search} />
            ),
          )}
          {!caller.may('operator', search.line) && <span class="muted">{t('You are no operator of this line.')}</span>}
        </div>
      </div>
    </Card>
  );
}

export default function BulkActions(): VNode {
  const [{ line }, mayStart] = [useSearch(), useCaller().may('operator')];
  const empty = (
    <Empty title={t('No bulk actions')}>
      {t('A bulk action does one thing to all the jobs that meet some filters.')}
    </Empty>
  );
  return (
    <Fragment>
      <Heading title={t('Bulk actions')}>{!mayStart && <LineFilter />}</Heading>
      {mayStart && <Start />}
      <Card title={line ? t('So far, in {line}', { line }) : t('So far')}>
        <Paged route="/bulk-actions" options={{ query: { line } }} empty={empty}>
          {(items) => (
            <Table label={t('Bulk actions')} items={items} columns={COLUMNS} keyOf={({ id }) => String(id)} />
          )}
        </Paged>
      </Card>
    </Fragment>
  );
}
