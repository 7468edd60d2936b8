// The shards, subtasks and reduce steps below a run.

import type { VNode } from 'preact';
import type { Schema } from '../../api/client';
import { useRead } from '../../api/reads';
import { setFilters, to, useAddress } from '../../lib/address';
import { toneOf, words } from '../../lib/codes';
import { count } from '../../lib/time';
import { Card, Empty } from '../../ui/layout';
import { Loaded } from '../../ui/loaded';
import { Paged } from '../../ui/paged';
import { RUN_COLUMNS, RUN_STATES } from '../../ui/runs';
import { type Column, Table } from '../../ui/table';
import { t } from './words';

export function Parts({ run: { key, children } }: { run: Schema<'Run'> }): VNode {
  const state = useAddress().query.state ?? '';
  // A count reads every part.
  const every = (children ?? 0) > 1_000 ? 15_000 : 3_000;
  const counts = useRead('/runs/{key}/children/counts', { path: { key } }, { every });
  const part: Column<Schema<'RunSummary'>> = {
    title: t('Part'),
    look: 'nowrap',
    cell: (run) => <a href={to(['runs', run.key])}>{run.key.slice(key.length + 1)}</a>,
  };
  const columns = [part, RUN_COLUMNS.state, RUN_COLUMNS.attempts, RUN_COLUMNS.took, RUN_COLUMNS.detail];
  const none = <Empty title={t(state ? 'No part is in this state' : 'No parts')} />;
  const options = { path: { key }, query: { state } };
  return (
    <Card title={t('Parts')}>
      <Loaded read={counts}>
        {({ total, states }) => (
          <fieldset class="part-counts" aria-label={t('Parts by state')}>
            {RUN_STATES.filter(([one]) => !one || one === state || states[one]).map(([one]) => (
              <button
                key={one}
                type="button"
                class={`small ${toneOf(one)}`}
                aria-pressed={one === state}
                onClick={() => setFilters({ state: one })}
              >
                {one ? words(one) : t('all')} <b>{count(one ? (states[one] ?? 0) : total)}</b>
              </button>
            ))}
          </fieldset>
        )}
      </Loaded>
      <Paged route="/runs/{key}/children" name="parts" options={options} every={every} empty={none}>
        {(parts) => <Table label={t('Parts')} items={parts} columns={columns} keyOf={(run) => run.key} />}
      </Paged>
    </Card>
  );
}
