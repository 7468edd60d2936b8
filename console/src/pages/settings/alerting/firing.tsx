import { Fragment, type VNode } from 'preact';
import { useCaller } from '../../../api/caller';
import type { Schema } from '../../../api/client';
import { to, useAddress } from '../../../lib/address';
import { Filter } from '../../../ui/filters';
import { Card, Empty } from '../../../ui/layout';
import { Paged } from '../../../ui/paged';
import { type Column, Table } from '../../../ui/table';
import { At, Badge, isWithheld, Withheld } from '../../../ui/values';
import { ScopeLink } from '../shared/scope';
import { EVENTS, eventTitle, OF_NO_JOB } from './events';
import type { Scope } from './new-silence';
import { useRoutes } from './routes';
import { t } from './words';

type Alert = Schema<'Alert'>;

const keyOf = ({ event, line, subject }: Alert): string => JSON.stringify([event, line, subject]);

function subjectOf({ event, line, name, subject, run_key: key }: Alert): VNode {
  return (
    <Fragment>
      {line && <ScopeLink line={line} name={name} run={key} />}
      {!name && subject && (
        <div>{event === 'calendar_expiring' ? <a href={to(['calendars', subject])}>{subject}</a> : subject}</div>
      )}
    </Fragment>
  );
}

function detailOf(alert: Alert): VNode | undefined {
  if (isWithheld(alert, 'error')) return <Withheld />;
  return alert.error ? <span class="settings-text">{alert.error}</span> : undefined;
}

const COLUMNS: Column<Alert>[] = [
  {
    title: t('Event'),
    look: 'nowrap',
    cell: ({ event, told, occurrences }) => (
      <Fragment>
        <Badge state={event} tone={told ? 'bad' : 'idle'}>
          {eventTitle(event)}
        </Badge>
        {occurrences > 1 && <div class="muted">{t('{count, number} occurrences', { count: occurrences })}</div>}
      </Fragment>
    ),
  },
  { title: t('About'), cell: subjectOf },
  { title: t('Since'), look: 'nowrap', cell: ({ first_at: since }) => (since ? <At time={since} /> : null) },
  { title: t('Detail'), look: 'wide', cell: detailOf },
  {
    title: t('Handed to'),
    cell: ({ told, routes }) =>
      told ? (
        routes.join(', ')
      ) : (
        <span class="muted">{t('Not sent: it is silenced, too new, or no route takes it.')}</span>
      ),
  },
];

function NoneFiring({ isFiltered }: { isFiltered: boolean }): VNode {
  if (useRoutes().data?.items.length === 0) {
    return (
      <Empty title={t('Alerts are off')}>{t('With no route, Tickline does not look for anything to alert of.')}</Empty>
    );
  }
  return (
    <Empty title={t(isFiltered ? 'Nothing that matches is firing' : 'Nothing is firing')}>
      {t('Only what some route covers is listed, and only until it clears.')}
    </Empty>
  );
}

export function Firing({ onSilence }: { onSilence: (scope: Scope) => void }): VNode {
  const [caller, { line, event }] = [useCaller(), useAddress().query];
  const silence: Column<Alert> = {
    title: '',
    look: 'number',
    cell: ({ event, line, name, subject }) =>
      caller.may('operator', line ?? null) && (
        <button
          type="button"
          class="small"
          aria-label={[t('Silence'), eventTitle(event), subject || line].join(' ')}
          onClick={() => onSilence({ event, line, name: OF_NO_JOB.includes(event) ? null : name })}
        >
          {t('Silence')}
        </button>
      ),
  };
  const columns = caller.may('operator') ? [...COLUMNS, silence] : COLUMNS;
  return (
    <Card title={t('Firing')} aside={<Filter label={t('Event')} name="event" choices={EVENTS} />}>
      <Paged
        route="/alerts"
        options={{ query: { line, event } }}
        every={5_000}
        empty={<NoneFiring isFiltered={!!(line || event)} />}
      >
        {(items) => <Table label={t('Firing')} items={items} columns={columns} keyOf={keyOf} />}
      </Paged>
    </Card>
  );
}
