import type { VNode } from 'preact';
import { type Item, type Page, type Read, readOn, useLoad } from '../../../api/reads';
import { Card, Empty } from '../../../ui/layout';
import { Loaded } from '../../../ui/loaded';
import { type Column, Table } from '../../../ui/table';
import { Ago, Badge, Prose, useNow } from '../../../ui/values';
import { t } from './words';

type Route = Item<'/alert-routes'>;

export function useRoutes(): Read<Page<Route>> {
  const all = { least: Number.POSITIVE_INFINITY, most: Number.POSITIVE_INFINITY };
  return useLoad(['alert routes'], () => readOn('/alert-routes', {}, all), { every: 10_000 });
}

/** A route looks every few seconds. The rest is room for a browser's clock. */
const STALLED_MS = 300_000;

function State({ route }: { route: Route }): VNode {
  const isStalled = useNow() - Date.parse(route.checked_at ?? route.created_at) > STALLED_MS;
  const state = isStalled ? 'no tracker' : route.failing ? 'failing' : 'no failure';
  return (
    <Badge state={state} tone={state === 'no failure' ? 'good' : 'bad'}>
      {t(state)}
    </Badge>
  );
}

function errorOf({ failing, last_error: error }: Route): VNode | undefined {
  if (error) return <span class="settings-text">{error}</span>;
  return failing ? <span class="muted">{t('Only an admin of all lines, with payloads, sees why.')}</span> : undefined;
}

const COLUMNS: Column<Route>[] = [
  { title: t('Name'), look: 'nowrap', cell: ({ name }) => <b>{name}</b> },
  {
    title: t('State'),
    cell: (route) => <State route={route} />,
  },
  { title: t('Last error'), look: 'wide', cell: errorOf },
  { title: t('Last check'), look: 'nowrap', cell: ({ checked_at: time }) => (time ? <Ago time={time} /> : null) },
];

export function Routes(): VNode {
  const empty = (
    <Empty title={t('No routes')}>
      <Prose text={t('A route is where alerts go. Add one as `[[alerts]]` in the tracker’s settings file.')} />
    </Empty>
  );
  return (
    <Card title={t('Routes')} aside={t('They are set in the server’s settings file.')}>
      <Loaded read={useRoutes()}>
        {({ items }) =>
          items.length > 0 ? (
            <Table label={t('Routes')} items={items} columns={COLUMNS} keyOf={({ name }) => name} />
          ) : (
            empty
          )
        }
      </Loaded>
    </Card>
  );
}
