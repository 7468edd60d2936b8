import { Fragment, type VNode } from 'preact';
import type { Schema } from '../../api/client';
import { to, useAddress } from '../../lib/address';
import { count } from '../../lib/time';
import { LineFilter } from '../../ui/filters';
import { Card, Empty, Heading } from '../../ui/layout';
import { Paged } from '../../ui/paged';
import { type Column, Table } from '../../ui/table';
import { Badge } from '../../ui/values';
import { LimitActions, NewLimit, nameOf } from './limit-form';
import { t } from './words';

const COLUMNS: Column<Schema<'Limit'>>[] = [
  { title: t('Line'), look: 'nowrap', cell: ({ line }) => <a href={to(['lines', line])}>{line}</a> },
  {
    title: t('Handler'),
    cell: ({ line, handler }) =>
      handler ? <a href={to(['jobs'], { line, handler })}>{handler}</a> : <span class="muted">{t('Whole line')}</span>,
  },
  {
    title: t('Applies to'),
    look: 'nowrap',
    cell: (limit) => t(limit.each_tenant ? 'Each tenant' : 'All runs together'),
  },
  {
    title: t('Rate'),
    look: 'number',
    cell: ({ rate, per }) => (rate ? t('{rate, number} per {per}', { rate, per }) : null),
  },
  { title: t('Burst'), look: 'number', cell: ({ burst }) => (burst ? count(burst) : null) },
  {
    title: t('Concurrency'),
    look: 'number',
    cell: ({ concurrency }) =>
      concurrency === 0 ? <Badge state="paused">{t('0: holds every run')}</Badge> : concurrency && count(concurrency),
  },
  { title: '', look: 'number', cell: (limit) => <LimitActions limit={limit} /> },
];

export function LimitList({ line }: { line?: string }): VNode {
  const empty = <Empty title={t('No limits')}>{t('Runs start as fast as the workers take them.')}</Empty>;
  return (
    <Paged route="/limits" options={{ query: { line } }} every={10_000} empty={empty}>
      {(limits) => <Table label={t('Limits')} items={limits} columns={COLUMNS} keyOf={nameOf} />}
    </Paged>
  );
}

export default function Limits(): VNode {
  const line = useAddress().query.line || undefined;
  return (
    <Fragment>
      <Heading title={t('Limits')}>
        <LineFilter />
        <NewLimit line={line} />
      </Heading>
      <p class="muted">
        {t('A limit holds across all the workers of a line. A run that it holds waits, and uses no attempt.')}
      </p>
      <Card>
        <LimitList line={line} />
      </Card>
    </Fragment>
  );
}
