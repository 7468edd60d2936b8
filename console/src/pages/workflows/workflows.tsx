import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { useCaller } from '../../api/caller';
import type { Item } from '../../api/reads';
import { go, to, useAddress } from '../../lib/address';
import { count } from '../../lib/time';
import { LineFilter } from '../../ui/filters';
import { Card, Empty, Heading } from '../../ui/layout';
import { Paged } from '../../ui/paged';
import { type Column, Table } from '../../ui/table';
import { Badge, Prose } from '../../ui/values';
import { JobPicker } from './job-picker';
import { idOf, nameIn } from './steps';
import { t } from './words';

type Listed = Item<'/workflows'>;

const MOST_ROOTS = 8;

function rootsOf({ line, roots }: Listed): string {
  if (roots.length === 0) return t('Nowhere: it is a cycle');
  const names = roots
    .slice(0, MOST_ROOTS)
    .map((id) => nameIn(line, id))
    .join(', ');
  return roots.length > MOST_ROOTS ? t('{names} and {more} more', { names, more: roots.length - MOST_ROOTS }) : names;
}

const COLUMNS: Column<Listed>[] = [
  {
    title: t('Workflow'),
    cell: ({ line, name }) => (
      <a href={to(['workflows', line, name])}>
        <span class="muted">{line}/</span>
        {name}
      </a>
    ),
  },
  {
    title: t('Steps'),
    look: 'number',
    cell: ({ steps, truncated }) => (truncated ? t('over {count}', { count: count(steps) }) : count(steps)),
  },
  {
    title: t('Faults'),
    cell: ({ invalid }) => (invalid ? <Badge state="invalid">{t('{count} invalid', { count: invalid })}</Badge> : null),
  },
  { title: t('Starts from'), look: 'wide', cell: rootsOf },
];

export default function Workflows(): VNode {
  const { line } = useAddress().query;
  const [isPicking, setPicking] = useState(false);
  const none = (
    <Empty title={t('No workflows')}>
      <Prose text={t('Jobs that name others in `depends_on` are listed here.')} />
    </Empty>
  );
  return (
    <>
      <Heading title={t('Workflows')}>
        <LineFilter />
        {useCaller().may('operator') && (
          <button type="button" class="primary" onClick={() => setPicking(true)}>
            {t('New workflow')}
          </button>
        )}
      </Heading>
      <Card>
        <Paged route="/workflows" options={{ query: { line, distinct: true } }} every={30_000} empty={none}>
          {(items) => <Table label={t('Workflows')} items={items} columns={COLUMNS} keyOf={idOf} />}
        </Paged>
      </Card>
      {isPicking && (
        <JobPicker
          title={t('Which job does the workflow start from?')}
          onClose={() => setPicking(false)}
          onPick={(job) => go(to(['workflows', job.line, job.name], { edit: 1 }))}
        />
      )}
    </>
  );
}
