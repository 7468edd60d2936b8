import { Fragment, type VNode } from 'preact';
import type { Schema } from '../../api/client';
import { isRefusal, useRead } from '../../api/reads';
import { go, to, useAddress } from '../../lib/address';
import { words } from '../../lib/codes';
import { span } from '../../lib/time';
import { Chart, Legend } from '../../ui/chart';
import { Filter } from '../../ui/filters';
import { Card } from '../../ui/layout';
import { Loaded } from '../../ui/loaded';
import { type Column, Table } from '../../ui/table';
import { At, Badge } from '../../ui/values';
import { t } from './trend-words';

type Run = Schema<'TrendRun'>;

const LENGTHS = [30, 100, 200].map((runs, index): [string, string] => [
  index === 0 ? '' : String(runs),
  t('Last {runs} runs', { runs }),
]);

const OUTCOMES = [
  { field: 'succeeded', title: '{count} succeeded', colour: 'var(--good)', states: ['succeeded', 'delivered'] },
  { field: 'failed', title: '{count} failed', colour: 'var(--bad)', states: ['failed'] },
  { field: 'not_run', title: '{count} not run', colour: 'var(--muted)', states: ['skipped', 'cancelled'] },
] as const;

const tookOf = ({ duration_ms: took }: Run): string | null => (took == null ? null : span(took));

const COLUMNS: Column<Run>[] = [
  {
    title: t('Fire time'),
    look: 'nowrap',
    cell: (run) => (
      <a href={to(['runs', run.key])}>
        <At time={run.fire_at} />
      </a>
    ),
  },
  { title: t('State'), cell: (run) => <Badge state={run.state} /> },
  { title: t('Took'), look: 'number', cell: tookOf },
  { title: t('Reason'), cell: (run) => run.reason && words(run.reason) },
];

function Tip({ run }: { run: Run | undefined }): VNode | null {
  if (!run) return null;
  return (
    <Fragment>
      <At time={run.fire_at} /> <Badge state={run.state} /> <b>{tookOf(run)}</b>
    </Fragment>
  );
}

function figuresOf({ success_share: share, median_ms: median, p95_ms: p95, max_ms: longest }: Schema<'Trend'>): string {
  const figures = [
    // Rounded down, so that only a job without a failure has 100%.
    share != null && t('{share, number, percent} success', { share: Math.floor(share * 100 + 1e-9) / 100 }),
    median != null && t('median {span}', { span: span(median) }),
    p95 != null && t('p95 {span}', { span: span(p95) }),
    longest != null && t('longest success {span}', { span: span(longest) }),
  ];
  return figures.filter(Boolean).join(' · ');
}

function Bars({ trend }: { trend: Schema<'Trend'> }): VNode {
  const runs = trend.runs.toReversed();
  const series = OUTCOMES.map(({ field, title, colour, states }) => ({
    name: t(title, { count: trend[field] }),
    colour,
    values: runs.map((run) => (states.some((state) => state === run.state) ? (run.duration_ms ?? 0) : null)),
  }));
  const label = t('Duration and outcome of each run');
  return (
    <Fragment>
      <div class="trend-figures">
        <Legend of={series} />
        <span>{figuresOf(trend)}</span>
      </div>
      <Chart
        label={label}
        times={runs.map((run) => Date.parse(run.fire_at))}
        series={series}
        unit="duration"
        shape="sequence"
        tip={(index) => <Tip run={runs[index]} />}
        onPick={(index) => runs[index] && go(to(['runs', runs[index].key]))}
      >
        <Table label={label} items={trend.runs} columns={COLUMNS} keyOf={({ key }) => key} />
      </Chart>
    </Fragment>
  );
}

/** A bar for each of the job's last ended runs, which leads to the run. It shows nothing until one has ended. */
export function TrendCard({ line, name }: { line: string; name: string }): VNode | null {
  const runs = Number(useAddress().query.trend) || undefined;
  const options = { path: { line, name }, query: { runs } };
  const read = useRead('/jobs/{line}/{name}/trend', options, { every: 10_000, keepsLast: true });
  // The job's page tells of a job that is gone or barred.
  if (read.isPending || isRefusal(read.error) || read.data?.runs.length === 0) return null;
  return (
    <Card title={t('Trend')} aside={<Filter label={t('Runs in the trend')} name="trend" choices={LENGTHS} />}>
      <Loaded read={read}>{(trend) => <Bars trend={trend} />}</Loaded>
    </Card>
  );
}
