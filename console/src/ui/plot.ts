// What uPlot is told, so that a chart has the page's colours and room for each label.

import uPlot from 'uplot';
import { locale } from '../lib/language';
import { count, span } from '../lib/time';

export interface Series {
  name: string;
  /** A colour of the style sheet, such as `var(--good)`. */
  colour: string;
  /** One for each time. Null leaves a gap. */
  values: (number | null)[];
}

export interface Plotted {
  /** In milliseconds, ascending. */
  times: number[];
  series: Series[];
  /** Durations are in milliseconds. */
  unit: 'count' | 'duration';
  /** `bars` stand at their times, which are evenly apart. A `sequence` of bars is evenly apart whatever its times. */
  shape: 'lines' | 'bars' | 'sequence';
}

export const FORMATS: Record<Plotted['unit'], (amount: number) => string> = { count, duration: span };

const [SECOND, MINUTE, HOUR, DAY] = [1e3, 6e4, 36e5, 864e5];
const ROUND = Array.from({ length: 16 }, (_, power) => [1, 2, 5].map((factor) => factor * 10 ** power)).flat();
/** Each can be taken up to `MOST_STEPS` times and still be written without rounding. */
const STEPS = {
  count: ROUND,
  duration: [
    ...ROUND.filter((step) => step < SECOND),
    ...[SECOND, MINUTE].flatMap((unit) => [1, 2, 5, 10, 30].map((factor) => factor * unit)),
    ...[1, 2, 6, 12].map((factor) => factor * HOUR),
    ...ROUND.map((factor) => factor * DAY),
  ],
};
const MOST_STEPS = 4;
const GAP = 6;
/** The share of the height that the lowest bar has, so that it can be seen. */
const LOWEST_BAR = 0.03;

/** The marks of the upright axis, from 0 to the first that no value passes. */
function marksOf({ series, unit }: Plotted): number[] {
  const most = Math.max(1, ...series.map(({ values }) => Math.max(...values.map(Number))));
  const step = STEPS[unit].find((step) => step * MOST_STEPS >= most) ?? most;
  return Array.from({ length: Math.ceil(most / step) + 1 }, (_, index) => index * step);
}

export function dataOf(plotted: Plotted): uPlot.AlignedData {
  const { times, series, shape } = plotted;
  const least = shape === 'lines' ? 0 : LOWEST_BAR * Math.max(...marksOf(plotted));
  const heights = series.map(({ values }) => values.map((value) => (value === null ? null : Math.max(value, least))));
  return [shape === 'sequence' ? [...times.keys()] : times, ...heights];
}

const DATE = { month: 'short', day: 'numeric' } as const;
const CLOCK = { hour: '2-digit', minute: '2-digit', hourCycle: 'h23' } as const;
const LABELS = {
  day: new Intl.DateTimeFormat(locale, DATE),
  minute: new Intl.DateTimeFormat(locale, CLOCK),
  second: new Intl.DateTimeFormat(locale, { ...CLOCK, second: '2-digit' }),
  dayAndMinute: new Intl.DateTimeFormat(locale, { ...DATE, ...CLOCK }),
};

function labelOf(at: number, step: number, { times, shape }: Plotted): string {
  if (shape === 'sequence') {
    const isToday = new Date(times[0] ?? 0).toDateString() === new Date().toDateString();
    return at in times ? (isToday ? LABELS.second : LABELS.dayAndMinute).format(times[at]) : '';
  }
  const isMidnight = new Date(at).setHours(0, 0, 0, 0) === at;
  return (step < MINUTE ? LABELS.second : isMidnight || step >= DAY ? LABELS.day : LABELS.minute).format(at);
}

/** A canvas knows no variables, so the browser is asked what the colour comes to in `box`. */
function resolved(colour: string, box: HTMLElement): string {
  box.style.outlineColor = colour;
  return getComputedStyle(box).outlineColor;
}

/** The options hold for one theme, shape and set of colours. They read the values from `latest` at each drawing. */
export function optionsOf(box: HTMLElement, latest: () => Plotted, onCursor: (index?: number) => void): uPlot.Options {
  const { shape, unit, series } = latest();
  const font = `12px ${getComputedStyle(box).fontFamily}`;
  const ruler = new OffscreenCanvas(1, 1).getContext('2d');
  if (ruler) ruler.font = font;
  const widthOf = (text: string): number => Math.ceil(ruler?.measureText(text).width ?? 0);
  const axis = { font, gap: GAP, stroke: resolved('var(--muted)', box), ticks: { show: false } };

  /** Null for a label that would reach over an edge of the canvas. */
  function label(plot: uPlot, at: number, step: number): string | null {
    const text = labelOf(at, step, latest());
    const [middle, half] = [plot.valToPos(at, 'x', true) / uPlot.pxRatio, widthOf(text) / 2 + 1];
    return middle >= half && middle + half <= plot.width ? text : null;
  }
  function across(plot: uPlot): uPlot.Range.MinMax {
    const [first = 0, second = first + 1] = plot.data[0];
    const margin = shape === 'lines' ? 0 : (second - first) / 2;
    return [first - margin, (plot.data[0].at(-1) ?? first) + margin];
  }

  return {
    width: box.clientWidth,
    height: box.clientHeight,
    ms: 1,
    padding: [10, 12, 0, 0],
    legend: { show: false },
    cursor: { y: false, drag: { x: false, y: false }, points: { show: shape === 'lines' && undefined } },
    hooks: { setCursor: [(plot) => onCursor(plot.cursor.idx ?? undefined)] },
    scales: {
      x: { time: shape !== 'sequence', range: across },
      y: { range: () => [0, Math.max(...marksOf(latest()))] },
    },
    axes: [
      {
        ...axis,
        size: 26,
        grid: { show: false },
        space: () => 24 + widthOf(labelOf(shape === 'sequence' ? 0 : Date.now(), 0, latest())),
        ...(shape === 'sequence' && { incrs: ROUND }),
        values: (plot, splits, _axis, _space, step) => splits.map((at) => label(plot, at, step)),
      },
      {
        ...axis,
        size: () => GAP + 2 + Math.max(...marksOf(latest()).map((mark) => widthOf(FORMATS[unit](mark)))),
        grid: { stroke: resolved('var(--border)', box), width: 1 },
        splits: () => marksOf(latest()),
        values: (_plot, marks) => marks.map((mark) => (mark ? FORMATS[unit](mark) : '0')),
      },
    ],
    series: [{}, ...series.map(({ colour }) => lookOf(shape, resolved(colour, box)))],
  };
}

/** The values that have a gap on both sides, which no line would show. */
function lonePoints(plot: uPlot, series: number): number[] {
  const values = [...(plot.data[series] ?? [])];
  return [...values.keys()].filter((at) => values[at] != null && values[at - 1] == null && values[at + 1] == null);
}

function lookOf(shape: Plotted['shape'], colour: string): uPlot.Series {
  if (shape === 'lines') {
    return { stroke: colour, width: 2, points: { show: false, filter: lonePoints, size: 6, fill: colour } };
  }
  // Bars are as wide as the times are apart, however few of them a series has.
  const width = (plot: uPlot): number => 0.8 * ((plot.data[0][1] ?? Number.NaN) - (plot.data[0][0] ?? 0)) || 0.1;
  const disp: uPlot.Series.BarsPathBuilderDisplay = {
    x0: { unit: 1, values: (plot) => Array.from(plot.data[0], (at) => at - width(plot) / 2) },
    size: { unit: 1, values: (plot) => [width(plot)] },
  };
  return { fill: colour, width: 0, points: { show: false }, paths: uPlot.paths.bars?.({ disp }) };
}
