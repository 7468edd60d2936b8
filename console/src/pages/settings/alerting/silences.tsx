import { Fragment, type VNode } from 'preact';
import { useCaller } from '../../../api/caller';
import { call, type Schema } from '../../../api/client';
import { useAddress } from '../../../lib/address';
import { Action } from '../../../ui/action';
import { Filter } from '../../../ui/filters';
import { Card, Empty } from '../../../ui/layout';
import { Paged } from '../../../ui/paged';
import { type Column, Table } from '../../../ui/table';
import { At, Badge, useNow } from '../../../ui/values';
import { ScopeLink } from '../shared/scope';
import { eventTitle } from './events';
import { t } from './words';

type Silence = Schema<'Silence'>;

/** What the server has said comes first, since the browser's clock may be off. */
function usePhase({ starts_at, ends_at, created_at, ended_by }: Silence): 'ended' | 'to come' | 'in force' {
  const now = useNow();
  if (ended_by || Date.parse(ends_at) <= now) return 'ended';
  return starts_at !== created_at && Date.parse(starts_at) > now ? 'to come' : 'in force';
}

function Phase({ silence }: { silence: Silence }): VNode {
  const phase = usePhase(silence);
  return (
    <Badge state={phase} tone={phase === 'ended' ? 'idle' : phase === 'to come' ? 'busy' : 'warn'}>
      {t(phase)}
    </Badge>
  );
}

function scopeOf({ line, name, tag, owner, event }: Silence): VNode {
  const rest = [event && eventTitle(event), tag && t('Tag: {tag}', { tag }), owner && t('Owner: {owner}', { owner })];
  const narrowed = rest.filter(Boolean).join(' · ');
  return (
    <Fragment>
      <div>{line ? <ScopeLink line={line} name={name} /> : t(narrowed ? 'All lines' : 'Every alert')}</div>
      {narrowed && <div>{narrowed}</div>}
    </Fragment>
  );
}

function End({ silence }: { silence: Silence }): VNode | null {
  if (usePhase(silence) === 'ended') return null;
  const id = String(silence.id);
  async function work(): Promise<string> {
    await call('post', '/silences/{id}/end', { path: { id: silence.id } });
    return t('Ended silence {id}.', { id });
  }
  return (
    <Action
      label={t('End')}
      title={t('End silence {id}?', { id })}
      about={id}
      line={silence.line ?? null}
      small
      work={work}
    >
      {scopeOf(silence)}
      <p>{t('What it has held back, and is still wrong, is told then.')}</p>
    </Action>
  );
}

function timeBy(time: string, who?: string | null): VNode {
  return (
    <Fragment>
      <At time={time} />
      {who && <div class="muted">{who}</div>}
    </Fragment>
  );
}

const COLUMNS: Column<Silence>[] = [
  { title: t('No.'), cell: ({ id }) => id },
  { title: t('Holds back'), cell: scopeOf },
  { title: t('State'), cell: (silence) => <Phase silence={silence} /> },
  { title: t('From'), look: 'nowrap', cell: (silence) => timeBy(silence.starts_at, silence.created_by) },
  { title: t('Until'), look: 'nowrap', cell: (silence) => timeBy(silence.ends_at, silence.ended_by) },
  { title: t('Note'), look: 'wide', cell: ({ note }) => (note ? <span class="settings-text">{note}</span> : null) },
];

const END: Column<Silence> = { title: '', look: 'number', cell: (silence) => <End silence={silence} /> };

const WHICH: [string, string][] = [
  ['', t('Not ended')],
  ['true', t('Also those that have ended')],
];

export function Silences(): VNode {
  const { line, all } = useAddress().query;
  const columns = useCaller().may('operator') ? [...COLUMNS, END] : COLUMNS;
  const empty = (
    <Empty title={t('No silences')}>{t('A silence holds back some alerts on every route, for a time.')}</Empty>
  );
  return (
    <Card title={t('Silences')} aside={<Filter label={t('Which silences')} name="all" choices={WHICH} />}>
      <Paged
        route="/silences"
        options={{ query: { line, all: all === 'true' } }}
        name="silences"
        every={10_000}
        empty={empty}
      >
        {(items) => <Table label={t('Silences')} items={items} columns={columns} keyOf={({ id }) => String(id)} />}
      </Paged>
    </Card>
  );
}
