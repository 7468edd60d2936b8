import type { VNode } from 'preact';
import { type Item, type Page, type Read, readOn, useLoad } from '../../../api/reads';
import { Card, Empty } from '../../../ui/layout';
import { Loaded } from '../../../ui/loaded';
import { type Column, Table } from '../../../ui/table';
import { At, Badge, Prose } from '../../../ui/values';
import { t } from './words';

type Route = Item<'/alert-routes'>;

export function useRoutes(): Read<Page<Route>> {
  const all = { least: Number.POSITIVE_INFINITY, most: Number.POSITIVE_INFINITY };
  return useLoad(['alert routes'], () => readOn('/alert-routes', {}, all), { every: 10_000 });
}

function errorOf({ failing, last_error: error }: Route): VNode | undefined {
  if (error) return <span class="settings-text">{error}</span>;
  return failing ? <span class="muted">{t('Only an admin of all lines sees why.')}</span> : undefined;
}

const COLUMNS: Column<Route>[] = [
  { title: t('Name'), look: 'nowrap', cell: ({ name }) => <b>{name}</b> },
  {
    title: t('State'),
    cell: ({ failing }) => (
      <Badge state="route" tone={failing ? 'bad' : 'good'}>
        {t(failing ? 'failing' : 'no failure')}
      </Badge>
    ),
  },
  { title: t('Last error'), look: 'wide', cell: errorOf },
  { title: t('Since'), look: 'nowrap', cell: (route) => <At time={route.created_at} /> },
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
