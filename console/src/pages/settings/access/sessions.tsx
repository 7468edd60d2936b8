// The sessions of people who have signed in through a provider.

import { Fragment, type VNode } from 'preact';
import { useCaller } from '../../../api/caller';
import { call, type Schema } from '../../../api/client';
import { Action } from '../../../ui/action';
import { Card, Empty } from '../../../ui/layout';
import { Paged } from '../../../ui/paged';
import { type Column, Table } from '../../../ui/table';
import { At } from '../../../ui/values';
import { Expiry } from './expiry';
import { t } from './words';

function End({ name }: { name: string }): VNode {
  async function work(): Promise<string> {
    await call('delete', '/sessions/{name}', { path: { name } });
    return t('Ended the sessions of {name}.', { name });
  }
  return (
    <Action
      label={t('End sessions')}
      title={t('End all sessions of {name}?', { name })}
      about={name}
      look="danger"
      small
      needs="admin"
      line={null}
      work={work}
    >
      {useCaller().me.name === `user:${name}` && (
        <p class="banner bad">{t('These are your own. You will be signed out.')}</p>
      )}
      <p>
        {t(
          'They end at once, in the console and on the command line. The person can sign in again unless the provider refuses, and the tokens that they made go on working.',
        )}
      </p>
    </Action>
  );
}

const CLIENTS = new Map([
  ['console', t('Console')],
  ['cli', t('Command line')],
]);

const COLUMNS: Column<Schema<'PersonSession'>>[] = [
  {
    title: t('Person'),
    look: 'wide',
    cell: ({ name, subject, issuer }) => (
      <Fragment>
        <b>{name}</b>
        <div class="muted">{t('{subject} at {issuer}', { subject, issuer })}</div>
      </Fragment>
    ),
  },
  { title: t('Groups'), cell: ({ groups }) => groups.join(', ') },
  { title: t('Signed in to'), look: 'nowrap', cell: ({ client }) => CLIENTS.get(client) ?? client },
  { title: t('Since'), look: 'nowrap', cell: (session) => <At time={session.created_at} /> },
  { title: t('Expires'), look: 'nowrap', cell: (session) => <Expiry time={session.expires_at} /> },
  { title: '', look: 'number', cell: ({ name }) => <End name={name} /> },
];

export function Sessions(): VNode {
  const empty = (
    <Empty title={t('No sessions')}>{t('People who sign in with their company account are listed here.')}</Empty>
  );
  return (
    <Card title={t('People’s sessions')}>
      <Paged route="/sessions" options={{}} name="sessions" every={10_000} empty={empty}>
        {(items) => (
          <Table label={t('People’s sessions')} items={items} columns={COLUMNS} keyOf={({ id }) => String(id)} />
        )}
      </Paged>
    </Card>
  );
}
