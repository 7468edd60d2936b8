import { type ComponentChildren, Fragment, type VNode } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import uPlot from 'uplot';
import { translator } from '../lib/language';
import { useStore } from '../lib/store';
import { theme } from '../lib/theme';
import { absolute } from '../lib/time';
import { dataOf, FORMATS, optionsOf, type Plotted, type Series } from './plot';
import { type Column, Table } from './table';

const t = translator({ Time: '时间', 'As a table': '以表格查看', 'No value is above zero.': '没有大于零的值。' });

interface ChartProps extends Plotted {
  /** Names the picture for screen readers. */
  label: string;
  /** Called with the place, in `times`, of what was clicked. */
  onPick?: (index: number) => void;
  /** What shows under the pointer, if not each series' value. */
  tip?: (index: number) => ComponentChildren;
  /** The same in words, if not a table of each series' values. */
  children?: ComponentChildren;
}

function Swatch({ colour }: { colour: string }): VNode {
  return <span class="chart-swatch" style={{ background: colour }} />;
}

export function Legend({ of }: { of: Pick<Series, 'name' | 'colour'>[] }): VNode {
  return (
    <div class="chart-legend">
      {of.map(({ name, colour }) => (
        <span key={name}>
          <Swatch colour={colour} />
          {name}
        </span>
      ))}
    </div>
  );
}

function timeAt(times: number[], index: number): string {
  const hasSeconds = times.some((time) => time % 60_000);
  return absolute(times[index] ?? 0, hasSeconds ? {} : { second: undefined });
}

function Values({ plotted: { times, series, unit }, index }: { plotted: Plotted; index: number }): VNode {
  return (
    <Fragment>
      <div class="muted">{timeAt(times, index)}</div>
      {series.map(({ name, colour, values: { [index]: value } }) => (
        <div key={name} class="chart-value">
          <Swatch colour={colour} />
          {name}
          <b>{value == null ? '–' : FORMATS[unit](value)}</b>
        </div>
      ))}
    </Fragment>
  );
}

function AllValues({ times, series, unit, label }: ChartProps): VNode {
  const rows = [...times.keys()].filter((index) => series.some(({ values }) => values[index]));
  const column = ({ name, values }: Series): Column<number> => ({
    title: name,
    look: 'number',
    cell: (index) => (values[index] == null ? null : FORMATS[unit](values[index])),
  });
  const time: Column<number> = { title: t('Time'), look: 'nowrap', cell: (index) => timeAt(times, index) };
  if (rows.length === 0) return <p class="muted">{t('No value is above zero.')}</p>;
  return (
    <Table label={label} items={rows} keyOf={(index) => String(times[index])} columns={[time, ...series.map(column)]} />
  );
}

/** It follows the theme and the size of its box, and has its values as a table too. */
export function Chart(props: ChartProps): VNode {
  const { label, times, series, shape, unit, onPick, tip, children } = props;
  const [box, plot, latest] = [useRef<HTMLDivElement>(null), useRef<uPlot>(), useRef(props)];
  const [pointed, setPointed] = useState<number>();
  const [showsTable, setShowsTable] = useState(false);
  latest.current = props;

  const look = [useStore(theme), shape, unit, ...series.map(({ colour }) => colour)].join();
  // biome-ignore lint/correctness/useExhaustiveDependencies: uPlot takes its look once, so another look is another plot
  useEffect(() => {
    const element = box.current;
    if (!element) return;
    const made = new uPlot(
      optionsOf(element, () => latest.current, setPointed),
      dataOf(latest.current),
      element,
    );
    made.over.addEventListener('click', ({ offsetX }) => latest.current.onPick?.(made.posToIdx(offsetX)));
    const watcher = new ResizeObserver(() => {
      if (element.clientWidth) made.setSize({ width: element.clientWidth, height: element.clientHeight });
    });
    watcher.observe(element);
    plot.current = made;
    return () => {
      watcher.disconnect();
      made.destroy();
    };
  }, [look]);
  // biome-ignore lint/correctness/useExhaustiveDependencies: it reads the values through `latest`
  useEffect(() => plot.current?.setData(dataOf(latest.current)), [times, series]);

  return (
    <div class="chart">
      <div ref={box} class={onPick ? 'chart-plot chart-picks' : 'chart-plot'} role="img" aria-label={label} />
      {pointed !== undefined && pointed < times.length && (
        <div class={pointed < times.length / 2 ? 'chart-tip' : 'chart-tip chart-tip-left'} aria-hidden="true">
          {tip ? tip(pointed) : <Values plotted={props} index={pointed} />}
        </div>
      )}
      <details onToggle={(event) => setShowsTable(event.currentTarget.open)}>
        <summary>
          {t('As a table')}
          <span class="unseen">: {label}</span>
        </summary>
        {showsTable && (children ?? <AllValues {...props} />)}
      </details>
    </div>
  );
}
