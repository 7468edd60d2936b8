import { Fragment, type VNode } from 'preact';
import { useState } from 'preact/hooks';
import { useCaller } from '../../api/caller';
import { call, type Schema } from '../../api/client';
import { words } from '../../lib/codes';
import { Action } from '../../ui/action';
import { Card, Empty, Heading } from '../../ui/layout';
import { Paged } from '../../ui/paged';
import { type Column, Table } from '../../ui/table';
import { At } from '../../ui/values';
import { Expiry } from './access/expiry';
import { NewToken, Secret } from './access/new-token';
import { Sessions } from './access/sessions';
import { t } from './access/words';

type Token = Schema<'Token'>;

function useIsOwn(name: string): boolean {
  return useCaller().me.name === `token:${name}`;
}

function Name({ name }: { name: string }): VNode {
  return (
    <Fragment>
      <b>{name}</b>
      {useIsOwn(name) && <span class="tag nowrap">{t('in use here')}</span>}
    </Fragment>
  );
}

function Revoke({ name, onRevoked }: { name: string; onRevoked: () => void }): VNode {
  async function work(): Promise<string> {
    await call('delete', '/tokens/{name}', { path: { name } });
    onRevoked();
    return t('Revoked {name}.', { name });
  }
  return (
    <Action
      label={t('Revoke')}
      title={t('Revoke {name}?', { name })}
      about={name}
      look="danger"
      small
      needs="admin"
      line={null}
      work={work}
    >
      {useIsOwn(name) && (
        <p class="banner bad">
          {t('You are signed in with this token. You will be signed out, and will need another one to come back.')}
        </p>
      )}
      <p>{t('Whatever uses it is refused from now on. This cannot be undone.')}</p>
    </Action>
  );
}

const COLUMNS: Column<Token>[] = [
  { title: t('Name'), cell: ({ name }) => <Name name={name} /> },
  { title: t('Role'), look: 'nowrap', cell: ({ role }) => words(role) },
  { title: t('Lines'), cell: ({ lines }) => lines?.join(', ') ?? <span class="nowrap">{t('All lines')}</span> },
  { title: t('Payloads'), look: 'nowrap', cell: ({ payloads }) => t(payloads ? 'Allowed' : 'Denied') },
  { title: t('Expires'), look: 'nowrap', cell: (token) => <Expiry time={token.expires_at} /> },
  {
    title: t('Created'),
    look: 'nowrap',
    cell: (token) => (
      <Fragment>
        <At time={token.created_at} />
        <div class="muted">{token.created_by}</div>
      </Fragment>
    ),
  },
];

export default function Tokens(): VNode {
  const caller = useCaller();
  // Secrets live here alone, so they are gone when the page is left.
  const [made, setMade] = useState<Schema<'CreatedToken'>[]>([]);
  const forget = (name: string): void => setMade((all) => all.filter((token) => token.name !== name));
  if (!caller.may('admin', null)) {
    return (
      <Fragment>
        <Heading title={t('Tokens')} />
        <Empty title={t('You may not see this')}>{t('Only an admin of all lines manages tokens and sessions.')}</Empty>
      </Fragment>
    );
  }
  const revoke: Column<Token> = {
    title: '',
    look: 'number',
    cell: ({ name }) => <Revoke name={name} onRevoked={() => forget(name)} />,
  };
  const empty = (
    <Empty title={t('No tokens')}>{t('A token lets a program or a person use the API and this console.')}</Empty>
  );
  return (
    <Fragment>
      <Heading title={t('Tokens')}>
        {caller.me.create_tokens && <NewToken onMade={(token) => setMade((all) => [token, ...all])} />}
      </Heading>
      {!caller.me.create_tokens && (
        <p class="muted">
          {t('A token would outlast your session, so your groups must be granted the right to create one.')}
        </p>
      )}
      {made.map((token) => (
        <Secret key={token.name} token={token} onDone={() => forget(token.name)} />
      ))}
      <Card>
        <Paged route="/tokens" options={{ query: { limit: 100 } }} every={10_000} empty={empty}>
          {(items) => (
            <Table label={t('Tokens')} items={items} columns={[...COLUMNS, revoke]} keyOf={({ name }) => name} />
          )}
        </Paged>
      </Card>
      <Sessions />
    </Fragment>
  );
}
