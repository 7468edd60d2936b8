import { type ComponentChildren, Fragment, type VNode } from 'preact';
import type { Schema } from '../../../api/client';
import { useRead } from '../../../api/reads';
import { setQuery, to, useAddress } from '../../../lib/address';
import { words } from '../../../lib/codes';
import { sentence } from '../../../lib/language';
import { count } from '../../../lib/time';
import { Dialog } from '../../../ui/dialog';
import { Filter, LineFilter } from '../../../ui/filters';
import { Card, Empty, Facts, Scroll } from '../../../ui/layout';
import { Loaded } from '../../../ui/loaded';
import { Paged } from '../../../ui/paged';
import { type Column, Table } from '../../../ui/table';
import { At, Badge, isWithheld, Prose, Withheld } from '../../../ui/values';
import { ScopeLink } from '../shared/scope';
import { t } from './words';

type Request = Schema<'Request'>;

const ACTIONS = new Map(
  Object.entries({
    run: t('Run'),
    retry: t('Retry'),
    cancel: t('Cancel'),
    backfill: t('Backfill'),
    succeed: t('Mark as done'),
    discard: t('Discard'),
    skip: t('Skip'),
  }),
);

const STATES: [string, string][] = [
  ['', t('Any state')],
  ...['pending', 'done', 'refused'].map((state): [string, string] => [state, words(state)]),
];

/** Opens the request over the page, which keeps its filters and its place. */
export function RequestLink({ id, children }: { id: number; children: ComponentChildren }): VNode {
  const { path, query } = useAddress();
  return <a href={to(path, { ...query, request: id })}>{children}</a>;
}

const actionOf = ({ action }: Request): string => ACTIONS.get(action) ?? action;
const stateOf = ({ state }: Request): VNode => <Badge state={state} tone={state === 'done' ? 'good' : undefined} />;
const timeOf = (time?: string | null): VNode | null => (time ? <At time={time} /> : null);
const noteOf = ({ note }: Request): VNode | null => (note ? <span class="settings-text">{note}</span> : null);
const outcomeOf = ({ outcome }: Request): VNode | null => (outcome ? <Prose text={sentence(outcome)} /> : null);
const runOf = ({ run_key: key }: Request): VNode | null => (key ? <a href={to(['runs', key])}>{key}</a> : null);

const COLUMNS: Column<Request>[] = [
  {
    title: t('Request'),
    look: 'nowrap',
    cell: (request) => (
      <RequestLink id={request.id}>
        {actionOf(request)} <span class="muted">#{request.id}</span>
      </RequestLink>
    ),
  },
  {
    title: t('When'),
    look: 'nowrap',
    cell: (request) => (
      <Fragment>
        <At time={request.requested_at} />
        <div class="muted">{request.requested_by}</div>
      </Fragment>
    ),
  },
  {
    title: t('About'),
    cell: ({ line, name, run_key: run }) => <ScopeLink line={line} name={name} run={run} />,
  },
  { title: t('State'), cell: stateOf },
  { title: t('Outcome'), look: 'wide', cell: outcomeOf },
  { title: t('Note'), look: 'wide', cell: noteOf },
];

export function Requests(): VNode {
  const { line, state } = useAddress().query;
  const empty = (
    <Empty title={t('No requests')}>
      {t('Running, retrying, cancelling or backfilling makes a request, which a scanner carries out.')}
    </Empty>
  );
  return (
    <Fragment>
      <div class="actions start">
        <LineFilter />
        <Filter label={t('State')} name="state" choices={STATES} />
      </div>
      <Card>
        <Paged route="/requests" options={{ query: { line, state } }} every={5_000} empty={empty}>
          {(items) => <Table label={t('Requests')} items={items} columns={COLUMNS} keyOf={({ id }) => String(id)} />}
        </Paged>
      </Card>
    </Fragment>
  );
}

function factsOf(request: Request): [string, ComponentChildren][] {
  const payload = request.payload && (
    <Scroll as="pre" label={t('Payload')}>
      {request.payload.indented()}
    </Scroll>
  );
  return [
    [t('Action'), actionOf(request)],
    [t('About'), <ScopeLink key="scope" line={request.line} name={request.name} />],
    [t('Run key'), runOf(request)],
    [t('Fire time'), timeOf(request.fire_at)],
    [t('From'), timeOf(request.from_at)],
    [t('To'), timeOf(request.to_at)],
    [t('Definition'), request.latest && t('The job’s present one')],
    [t('Steps'), request.whole_workflow && t('The whole workflow')],
    [t('Payload'), isWithheld(request, 'payload') ? <Withheld key="withheld" /> : payload],
    [t('Note'), noteOf(request)],
    [t('Who'), request.requested_by],
    [t('When'), timeOf(request.requested_at)],
    [t('State'), stateOf(request)],
    [t('Outcome'), outcomeOf(request)],
    [t('Runs touched'), count(request.runs)],
    [t('Finished'), timeOf(request.finished_at)],
  ];
}

export function RequestDialog({ id }: { id: number }): VNode {
  const read = useRead('/requests/{id}', { path: { id } });
  const close = (): void => setQuery({ request: undefined }, { replace: true });
  return (
    <Dialog title={t('Request {id}', { id: String(id) })} wide onClose={close}>
      <div class="stack">
        <Loaded read={read}>{(request) => <Facts of={factsOf(request)} />}</Loaded>
        <div class="actions">
          <button type="button" class="primary" onClick={close}>
            {t('Close')}
          </button>
        </div>
      </div>
    </Dialog>
  );
}
