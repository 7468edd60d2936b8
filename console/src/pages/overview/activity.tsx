// The tiles and charts of the runs that have ended.

import { Fragment, type VNode } from 'preact';
import type { Schema } from '../../api/client';
import { useRead } from '../../api/reads';
import { useAddress } from '../../lib/address';
import { count, span } from '../../lib/time';
import { Chart, Legend } from '../../ui/chart';
import { Filter } from '../../ui/filters';
import { Card, Empty } from '../../ui/layout';
import { Loaded } from '../../ui/loaded';
import type { Series } from '../../ui/plot';
import { curvesOf, type Totals, totalsOf } from './figures';
import { t } from './words';

const PERIODS: [string, string][] = [
  ['', t('Last hour')],
  ['6h', t('Last 6 hours')],
  ['24h', t('Last 24 hours')],
  ['7d', t('Last 7 days')],
];

/** As many as the style sheet has colours. */
const MOST_CURVES = 8;

export function PeriodFilter(): VNode {
  return <Filter label={t('Period')} name="window" choices={PERIODS} />;
}

function Tile({ title, figure, note, isBad }: { title: string; figure: string; note: string; isBad?: boolean }): VNode {
  return (
    <section class={isBad ? 'card overview-tile bad' : 'card overview-tile'} aria-label={title}>
      <div class="muted">{title}</div>
      <div class="overview-figure">{figure}</div>
      <div class="muted">{note}</div>
    </section>
  );
}

function Tiles({ ended, failed, notRun, meanLateness, worstLateness }: Totals): VNode {
  const share = ended ? t('{share, number, ::percent @@#} of runs', { share: failed / ended }) : t('none ran');
  return (
    <div class="overview-tiles">
      <Tile title={t('Runs')} figure={count(ended)} note={t('succeeded or failed')} />
      <Tile title={t('Failed')} figure={count(failed)} note={share} isBad={failed > 0} />
      <Tile title={t('Not run')} figure={count(notRun)} note={t('skipped or cancelled')} />
      <Tile
        title={t('Mean lateness')}
        figure={meanLateness === null ? '–' : span(meanLateness)}
        note={meanLateness === null ? t('from due to started') : t('worst {span}', { span: span(worstLateness) })}
      />
    </div>
  );
}

function Charts({ stats }: { stats: Schema<'Stats'> }): VNode {
  const { times, curves } = curvesOf(stats, MOST_CURVES);
  const seriesOf = (figure: keyof Totals): Series[] =>
    curves.map(({ line, steps }, index) => ({
      name: line ?? t('Other lines'),
      colour: `var(--series-${index})`,
      values: steps.map((totals) => totals[figure]),
    }));
  const step = stats.step_seconds === 60 ? t('minute') : span(stats.step_seconds * 1000);
  const charts = [
    [t('Runs per {step}', { step }), 'ended', 'count'],
    [t('Mean lateness per {step}', { step }), 'meanLateness', 'duration'],
    [t('Failures per {step}', { step }), 'failed', 'count'],
  ] as const;
  return (
    <Fragment>
      <div class="overview-charts">
        {charts.map(([title, figure, unit]) => (
          <Card key={figure} title={title}>
            <Chart label={title} times={times} series={seriesOf(figure)} unit={unit} shape="lines" />
          </Card>
        ))}
      </div>
      <Legend of={seriesOf('ended')} />
    </Fragment>
  );
}

/** Over the period in the address, for one line or for all. */
export function Activity({ line }: { line?: string }): VNode {
  const read = useRead(
    '/stats',
    { query: { line, window: useAddress().query.window } },
    { every: 10_000, keepsLast: true },
  );
  return (
    <Loaded read={read}>
      {(stats) => (
        <div class="stack overview-fades" aria-busy={read.isPlaceholderData}>
          {stats.truncated && (
            <p class="banner warn">
              {t('These figures are of the first 50 lines only. Choose a line to see another.')}
            </p>
          )}
          <Tiles {...totalsOf(stats.series.flatMap(({ points }) => points))} />
          {stats.series.length > 0 ? (
            <Charts stats={stats} />
          ) : (
            <Card>
              <Empty title={t('No run has ended in this period')}>
                {t('The charts fill in about ten seconds after one does.')}
              </Empty>
            </Card>
          )}
        </div>
      )}
    </Loaded>
  );
}
