import { Fragment, type VNode } from 'preact';
import type { Schema } from '../../../api/client';
import { to, useAddress } from '../../../lib/address';
import { words } from '../../../lib/codes';
import { LineFilter, TextFilter } from '../../../ui/filters';
import { Card, Empty } from '../../../ui/layout';
import { Paged } from '../../../ui/paged';
import { type Column, Table } from '../../../ui/table';
import { At } from '../../../ui/values';
import { ScopeLink } from '../shared/scope';
import { RequestLink } from './requests';
import { t } from './words';

type Change = Schema<'Change'>;

function subjectOf({ action, line, name, detail }: Change): VNode | undefined {
  if (line) return <ScopeLink line={line} name={name} />;
  // A calendar's record names it only in its detail.
  const [, imported] = (action === 'calendar.import' && /^(.*): \d+ added/.exec(detail ?? '')) || [];
  const calendar = action === 'calendar.set' ? detail : imported;
  return calendar ? <a href={to(['calendars', calendar])}>{calendar}</a> : undefined;
}

function detailOf({ action, detail }: Change): VNode | undefined {
  if (!detail) return undefined;
  const [start = '', id] = (action.startsWith('request.') && /^request (\d+)/.exec(detail)) || [];
  return (
    <p class="settings-text">
      {id && <RequestLink id={Number(id)}>{start}</RequestLink>}
      {detail.slice(start.length)}
    </p>
  );
}

const COLUMNS: Column<Change>[] = [
  {
    title: t('When'),
    look: 'nowrap',
    cell: (change) => (
      <Fragment>
        <At time={change.changed_at} />
        <div class="muted">{change.changed_by}</div>
      </Fragment>
    ),
  },
  { title: t('Action'), look: 'nowrap', cell: ({ action }) => words(action) },
  { title: t('About'), cell: subjectOf },
  { title: t('Detail'), look: 'wide', cell: detailOf },
];

export function Changes(): VNode {
  const { query } = useAddress();
  const [line, name] = [query.line, query.name?.trim()];
  const empty = (
    <Empty title={t('No changes')}>
      {t(
        'Changes made through the API, the console and the command line are kept for 400 days. Those made in SQL are not listed.',
      )}
    </Empty>
  );
  return (
    <Fragment>
      <div class="actions start">
        <LineFilter />
        <TextFilter label={t('A job’s whole name')} name="name" />
      </div>
      <Card>
        {name && !line ? (
          <Empty title={t('Choose the job’s line too')}>{t('Jobs of several lines can have the same name.')}</Empty>
        ) : (
          <Paged route="/changes" options={{ query: { line, name } }} every={10_000} empty={empty}>
            {(items) => <Table label={t('Changes')} items={items} columns={COLUMNS} keyOf={({ id }) => String(id)} />}
          </Paged>
        )}
      </Card>
    </Fragment>
  );
}
