// A workflow's runs, with a row for each step and a column for each occurrence.

import type { VNode } from 'preact';
import { memo } from 'preact/compat';
import type { Schema } from '../../api/client';
import { type Read, useRead } from '../../api/reads';
import { setFilters, setQuery, to, useAddress } from '../../lib/address';
import { toneOf, words } from '../../lib/codes';
import { absolute, between } from '../../lib/time';
import { Filter } from '../../ui/filters';
import { Card, Empty, Scroll } from '../../ui/layout';
import { Loaded } from '../../ui/loaded';
import { paceFor } from './picture';
import { idOf, type JobId, jobOf, nameIn, type Step } from './steps';
import { t } from './words';

type Grid = Schema<'WorkflowGrid'>;
type Occurrence = Grid['occurrences'][number];

/** More rows are drawn on request. */
const FIRST_ROWS = 50;
const DAY = { hour: undefined, minute: undefined, second: undefined };
const CLOCK = { year: undefined, month: undefined, day: undefined };

/** Its occurrences are the runs of `job`, or of the step that the address names as `of`. */
export function useGrid(job: JobId, steps: Step[]): Read<Grid> {
  const { of, cursor, columns } = useAddress().query;
  const path = of && steps.some((step) => idOf(step) === of) ? jobOf(of) : job;
  const options = { path, query: { cursor, limit: columns === '25' ? 25 : 10 } };
  return useRead('/jobs/{line}/{name}/workflow/grid', options, { every: 2 * paceFor(steps.length), keepsLast: true });
}

/** The later steps of a rerun have the source `backfill`, and only their keys tell that someone ran them. */
function originOf({ source, run_key }: Occurrence): string | undefined {
  if (source === 'manual' || /#manual-\d+$/.test(run_key)) return words('manual');
  return source === 'backfill' ? words(source) : undefined;
}

export function titleOf(occurrence: Occurrence): string {
  return [absolute(occurrence.fire_at), originOf(occurrence)].filter(Boolean).join(' · ');
}

const Cell = memo(({ run }: { run?: Occurrence['runs'][number] }) => (
  <td>
    {run ? (
      <a class={`flow-cell ${toneOf(run.state)}`} href={to(['runs', run.key])}>
        {words(run.state)}
        <span>{between(run.started_at, run.finished_at)}</span>
      </a>
    ) : (
      <span class="muted">–</span>
    )}
  </td>
));

function Cells({ grid, line, rows }: { grid: Grid; line: string; rows: number }): VNode {
  const { path, query } = useAddress();
  return (
    <Scroll label={t('Steps by occurrence')}>
      <table>
        <thead>
          <tr>
            <th scope="col">{t('Step')}</th>
            {grid.occurrences.map((occurrence) => (
              <th key={occurrence.run_key} scope="col">
                <a
                  href={to(path, { ...query, run_key: occurrence.run_key })}
                  aria-current={occurrence.run_key === query.run_key}
                >
                  <span>{absolute(occurrence.fire_at, DAY)}</span> <span>{absolute(occurrence.fire_at, CLOCK)}</span>{' '}
                  <span>{originOf(occurrence)}</span>
                </a>
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {grid.steps.slice(0, rows).map((step, row) => (
            <tr key={idOf(step)}>
              <th scope="row">
                <a href={to(['jobs', step.line, step.name])}>{nameIn(line, idOf(step))}</a>
              </th>
              {grid.occurrences.map(({ run_key, runs }) => (
                <Cell key={run_key} run={runs[row]} />
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </Scroll>
  );
}

export function GridCard({ read, job, steps }: { read: Read<Grid>; job: JobId; steps: Step[] }): VNode {
  const { query } = useAddress();
  const rows = query.rows === 'all' ? Number.POSITIVE_INFINITY : FIRST_ROWS;
  const of = steps.some((step) => idOf(step) === query.of) ? query.of : idOf(job);
  const aside = (
    <>
      <label class="flow-of">
        {t('Occurrences of')}
        <select value={of} onChange={({ currentTarget: { value } }) => setFilters({ of: value })}>
          {steps.map(idOf).map((id) => (
            <option key={id} value={id}>
              {nameIn(job.line, id)}
            </option>
          ))}
        </select>
      </label>
      <Filter
        label={t('Occurrences on a page')}
        name="columns"
        choices={[
          ['', t('{count} on a page', { count: 10 })],
          ['25', t('{count} on a page', { count: 25 })],
        ]}
      />
    </>
  );
  return (
    <Card title={t('History')} aside={aside}>
      <Loaded read={read}>
        {(grid) => (
          <div class="paged flow-grid" aria-busy={read.isPlaceholderData}>
            {grid.occurrences.length > 0 ? (
              <Cells grid={grid} line={job.line} rows={rows} />
            ) : (
              <Empty title={t('No runs to show')}>{t('Each occurrence gets a column here.')}</Empty>
            )}
            {grid.occurrences.length > 0 && grid.steps.length > rows && (
              <div class="actions start padded">
                <span class="muted">{t('The first {count} steps are shown.', { count: rows })}</span>
                <button type="button" class="small" onClick={() => setQuery({ rows: 'all' }, { replace: true })}>
                  {t('Show all {count}', { count: grid.steps.length })}
                </button>
              </div>
            )}
            {(query.cursor || grid.next_cursor) && (
              <nav class="pager" aria-label={t('Occurrences')}>
                <button type="button" disabled={!query.cursor} onClick={() => setQuery({ cursor: undefined })}>
                  {t('Latest')}
                </button>
                <button
                  type="button"
                  disabled={!grid.next_cursor}
                  onClick={() => setQuery({ cursor: grid.next_cursor })}
                >
                  {t('Older')}
                </button>
              </nav>
            )}
          </div>
        )}
      </Loaded>
    </Card>
  );
}
