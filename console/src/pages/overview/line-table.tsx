// How lines are shown in any list.

import { Fragment, type VNode } from 'preact';
import { useCaller } from '../../api/caller';
import { call, type Schema } from '../../api/client';
import { type Query, to } from '../../lib/address';
import { count } from '../../lib/time';
import { Action } from '../../ui/action';
import { Empty } from '../../ui/layout';
import { Paged } from '../../ui/paged';
import { type Column, Table } from '../../ui/table';
import { Ago, Badge } from '../../ui/values';
import { t } from './words';

type Line = Schema<'Line'>;

/** The server stops counting a line's runs here. */
const COUNTED = 500;

function counted(amount: number, section: string, query: Query): VNode {
  return <a href={to([section], query)}>{amount < COUNTED ? amount : `${COUNTED}+`}</a>;
}

export function PauseOrResume({ line: { line, paused }, inRow }: { line: Line; inRow?: boolean }): VNode {
  const shared = { line, small: inRow, about: inRow ? line : undefined };
  async function pause(): Promise<string> {
    await call('post', '/lines/{line}/pause', { path: { line } });
    return t('Paused line {line}', { line });
  }
  async function resume(): Promise<string> {
    await call('post', '/lines/{line}/resume', { path: { line } });
    return t('Resumed line {line}', { line });
  }
  return (
    <Fragment>
      <Action {...shared} hidden={paused} label={t('Pause')} title={t('Pause line {line}?', { line })} work={pause}>
        <p>{t('Until you resume it, the occurrences of its schedules are skipped, and all its other runs wait.')}</p>
      </Action>
      <Action {...shared} hidden={!paused} label={t('Resume')} work={resume} />
    </Fragment>
  );
}

export const LINE_COLUMNS = {
  name: {
    title: t('Line'),
    look: 'nowrap',
    cell: ({ line }) => (
      <a href={to(['lines', line])}>
        <b>{line}</b>
      </a>
    ),
  },
  health: { title: t('Health'), cell: ({ health }) => <Badge state={health} /> },
  workers: {
    title: t('Workers'),
    look: 'number',
    cell: ({ line, workers }) => <a href={to(['workers'], { line })}>{count(workers)}</a>,
  },
  running: {
    title: t('Running'),
    look: 'number',
    cell: ({ line, running }) => counted(running, 'runs', { line, state: 'running' }),
  },
  backlog: {
    title: t('Backlog'),
    look: 'number',
    cell: ({ line, backlog, health }) =>
      counted(backlog, 'runs', {
        line,
        state: health === 'paused' || health === 'no_handler' ? 'waiting' : 'released',
      }),
  },
  oldest: {
    title: t('Oldest waiting'),
    look: 'number',
    cell: ({ backlog_since: since }) => (since ? <Ago time={since} /> : null),
  },
  deadLetters: {
    title: t('Dead letters'),
    look: 'number',
    cell: ({ line, failed }) => counted(failed, 'dead-letters', { line }),
  },
  pause: { title: '', look: 'number', cell: (line) => <PauseOrResume line={line} inRow /> },
} satisfies Record<string, Column<Line>>;

export function LineTable({ lines, columns }: { lines: Line[]; columns: Column<Line>[] }): VNode {
  return <Table label={t('Lines')} items={lines} columns={columns} keyOf={({ line }) => line} />;
}

export function AllLines({ columns }: { columns: Column<Line>[] }): VNode {
  const empty = (
    <Empty title={t('No lines yet')}>
      {t('A line comes into being with its first job.')}{' '}
      {useCaller().may('operator') && <a href={to(['jobs', 'new'])}>{t('Create a job')}</a>}
    </Empty>
  );
  return (
    <Paged route="/lines" options={{}} every={5_000} empty={empty}>
      {(lines) => <LineTable lines={lines} columns={columns} />}
    </Paged>
  );
}
