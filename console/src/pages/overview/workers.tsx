import { Fragment, type VNode } from 'preact';
import { call, type Schema } from '../../api/client';
import { to, useAddress } from '../../lib/address';
import { words } from '../../lib/codes';
import { Action } from '../../ui/action';
import { Filter, LineFilter } from '../../ui/filters';
import { Card, Empty, Heading } from '../../ui/layout';
import { Paged } from '../../ui/paged';
import { type Column, Table } from '../../ui/table';
import { Ago, Badge, Prose } from '../../ui/values';
import { t } from './words';

type Worker = Schema<'Worker'>;

const STATES: [string, string][] = [
  ['', t('Any state')],
  ...['online', 'draining', 'offline', 'lost'].map((state): [string, string] => [state, words(state)]),
];

/** A worker logs a warning when its clock is further off. */
const CLOCK_TOLERANCE_MS = 500;
const HANDLERS_IN_SIGHT = 6;
const WILDCARDS = new Map([
  ['*', t('any handler')],
  ['#!', t('scripts')],
]);

const isGone = (state: string | undefined): boolean => state === 'offline' || state === 'lost';

function stateOf({ state, drain_wanted: wanted }: Worker): VNode {
  if (wanted && state === 'offline') return <Badge state={state}>{t('drained')}</Badge>;
  return <Badge state={wanted && state === 'online' ? 'draining' : state} />;
}

function loadOf({ state, running, concurrency, stuck }: Worker): VNode | null {
  if (isGone(state)) return null;
  return (
    <Fragment>
      <meter value={running} max={concurrency} aria-label={t('Load')} />{' '}
      {t('{running} of {concurrency}', { running, concurrency })}
      {stuck > 0 && <div class="complaint">{t('{stuck} will not stop', { stuck })}</div>}
    </Fragment>
  );
}

function handlersOf({ handlers }: Worker): VNode {
  const list = (names: string[]): VNode => (
    <div class="worker-handlers">
      {names.map((name) =>
        WILDCARDS.has(name) ? <i key={name}>{WILDCARDS.get(name)}</i> : <code key={name}>{name}</code>,
      )}
    </div>
  );
  const rest = handlers.slice(HANDLERS_IN_SIGHT);
  return (
    <Fragment>
      {list(handlers.slice(0, HANDLERS_IN_SIGHT))}
      {rest.length > 0 && (
        <details class="worker-more">
          <summary>{t('{count} more', { count: rest.length })}</summary>
          {list(rest)}
        </details>
      )}
    </Fragment>
  );
}

function clockOf({ clock_offset_ms: offset }: Worker): VNode | string | null {
  if (offset == null) return null;
  const text = t('{offset, number} ms', { offset });
  return Math.abs(offset) > CLOCK_TOLERANCE_MS ? (
    <Badge state="off" tone="warn">
      {text}
    </Badge>
  ) : (
    text
  );
}

function drainOf({ line, id, state, drain_wanted: wanted }: Worker): VNode {
  async function work(): Promise<string> {
    await call('post', '/workers/{line}/{id}/drain', { path: { line, id } });
    return t('Asked {id} to drain', { id });
  }
  return (
    <Action
      label={t('Drain')}
      title={t('Drain {id}?', { id })}
      line={line}
      about={id}
      hidden={state !== 'online' || wanted}
      small
      work={work}
    >
      <p>{t('It takes no more runs, and gives those it has up to its drain timeout (25 s by default).')}</p>
      <p>{t('Runs still going then are stopped and handed to other workers, without using an attempt.')}</p>
      <p>{t('It then exits. The console cannot start it again.')}</p>
    </Action>
  );
}

const COLUMNS: Column<Worker>[] = [
  {
    title: t('Worker'),
    cell: ({ line, id, host, client, started_at: started }) => (
      <div class="worker-name">
        <a href={to(['runs'], { line, worker: id })}>
          <b>{id}</b>
        </a>
        <div class="muted">{`${host} · ${client}`}</div>
        <div class="muted">
          {t('Started')} <Ago time={started} />
        </div>
      </div>
    ),
  },
  { title: t('State'), cell: stateOf },
  { title: t('Line'), look: 'nowrap', cell: ({ line }) => <a href={to(['lines', line])}>{line}</a> },
  { title: t('Load'), look: 'nowrap', cell: loadOf },
  { title: t('Handlers'), cell: handlersOf },
  { title: t('Clock'), look: 'number', cell: clockOf },
  { title: t('Heard'), look: 'number', cell: (worker) => <Ago time={worker.seen_at} /> },
  { title: '', look: 'number', cell: drainOf },
];

interface GroupProps {
  line?: string;
  /** By default, those that are online or draining. */
  state?: string;
  empty: VNode | null;
}

function Group({ line, state, empty }: GroupProps): VNode {
  const [title, about] =
    state === 'lost'
      ? [t('Lost'), t('They went silent, and their runs went to other workers.')]
      : state === 'offline'
        ? [t('Left'), t('They were drained or stopped, and said goodbye.')]
        : [t('At work')];
  const columns = COLUMNS.filter(({ cell }) => !isGone(state) || (cell !== loadOf && cell !== drainOf));
  return (
    <Paged route="/workers" options={{ query: { line, state } }} name={isGone(state) ? state : undefined} empty={empty}>
      {(workers) => (
        <Card title={title} aside={about}>
          <Table label={title} items={workers} columns={columns} keyOf={({ line, id }) => `${line}/${id}`} />
        </Card>
      )}
    </Paged>
  );
}

export default function Workers(): VNode {
  const { line, state } = useAddress().query;
  const start = t('Start one with `tickline worker --line {line} --command HANDLER=CMD`, or with an SDK.', {
    line: line || 'LINE',
  });
  const empty = (
    <Card>
      <Empty title={t(state ? 'No worker is in this state' : 'No worker is online')}>
        {!state && <Prose text={start} />}
      </Empty>
    </Card>
  );
  return (
    <Fragment>
      <Heading title={t('Workers')}>
        <LineFilter />
        <Filter label={t('State')} name="state" choices={STATES} />
      </Heading>
      <Group key={state} line={line} state={state || undefined} empty={empty} />
      {/* Apart, so that a week of deployments cannot bury those that are at work. */}
      {!state && ['lost', 'offline'].map((gone) => <Group key={gone} line={line} state={gone} empty={null} />)}
    </Fragment>
  );
}
