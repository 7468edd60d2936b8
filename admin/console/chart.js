// Line charts, with one line for each business line, and the bars of a job's trend.

import { h, put, svg, to } from './dom.js';
import { absolute, span } from './time.js';
import { toneOf, words } from './widgets.js';

const [WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [400, 190, 50, 8, 10, 24];

export const swatch = (index) => h(`span.swatch.series-${index % 8}`);

/** 2, 4, 6 or 10 times a power of ten, so that its half is round too. */
function ceiling(value) {
  const power = 10 ** Math.floor(Math.log10(Math.max(value, 1)));
  return [2, 4, 6, 10].map((factor) => factor * power).find((round) => round >= value);
}

/** `value` reads a point, or `undefined` for a step without one; it returns null for a gap. */
export function chart(title, stats, value, format) {
  const timeOf = (step) => Date.parse(stats.from) + step * stats.step_seconds * 1000;
  const lines = stats.series.map(({ line, points }) => {
    const byTime = new Map(points.map((point) => [Date.parse(point.at), point]));
    return { line, values: Array.from({ length: stats.steps }, (_, step) => value(byTime.get(timeOf(step))) ?? null) };
  });
  const top = ceiling(Math.max(0, ...lines.flatMap(({ values }) => values)));
  const x = (step) => LEFT + (step * (WIDTH - LEFT - RIGHT)) / (stats.steps - 1);
  const y = (amount) => HEIGHT - BOTTOM - (amount / top) * (HEIGHT - TOP - BOTTOM);
  // `h0` gives a point that stands alone a round cap to show.
  const path = (values) =>
    values.map((amount, step) => (amount == null ? '' : `${values[step - 1] == null ? 'M' : 'L'}${x(step)} ${y(amount)}h0`)).join('');
  const isLong = stats.steps * stats.step_seconds > 86_400;
  const label = (step) => new Date(timeOf(step)).toLocaleString(undefined,
    isLong ? { month: 'short', day: 'numeric' } : { hour: '2-digit', minute: '2-digit', hourCycle: 'h23' });

  const cursor = svg('line', { class: 'cursor', y1: TOP, y2: HEIGHT - BOTTOM, visibility: 'hidden' });
  const tip = h('.tip', { hidden: true });
  function point({ currentTarget, clientX }) {
    const { left, width } = currentTarget.getBoundingClientRect();
    const share = (((clientX - left) / width) * WIDTH - LEFT) / (WIDTH - LEFT - RIGHT);
    const step = Math.round(Math.min(1, Math.max(0, share)) * (stats.steps - 1));
    for (const [name, to] of [['x1', x(step)], ['x2', x(step)], ['visibility', 'visible']]) cursor.setAttribute(name, to);
    const rows = lines.map(({ line, values }, index) => ({ line, index, amount: values[step] })).filter(({ amount }) => amount != null);
    put(tip, h('.muted', absolute(timeOf(step), { second: undefined })),
      rows.sort((a, b) => b.amount - a.amount).slice(0, 8).map(({ line, index, amount }) => h('.row', swatch(index), line, h('b', format(amount)))));
    tip.classList.toggle('left', share > 0.5);
    tip.hidden = false;
  }
  function leave() {
    tip.hidden = true;
    cursor.setAttribute('visibility', 'hidden');
  }

  const picture = svg('svg', { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: 'img', 'aria-label': title, onpointermove: point, onpointerleave: leave },
    [0, top / 2, top].map((amount) => [
      svg('line', { class: 'grid', x1: LEFT, x2: WIDTH - RIGHT, y1: y(amount), y2: y(amount) }),
      svg('text', { x: LEFT - 8, y: y(amount) + 4, 'text-anchor': 'end' }, format(amount)),
    ]),
    [[0, 'start'], [stats.steps >> 1, 'middle'], [stats.steps - 1, 'end']].map(([step, anchor]) =>
      svg('text', { x: x(step), y: HEIGHT - 5, 'text-anchor': anchor }, label(step))),
    lines.map(({ values }, index) => svg('path', { class: `series series-${index % 8}`, d: path(values) })),
    cursor);
  return h('section.card.chart', h('h2', title), picture, tip);
}

/** One bar for each run, as high as it took, which leads to the run. */
export function bars(runs) {
  const longest = Math.max(1, ...runs.map((run) => run.duration_ms));
  return h('.bars', runs.map(({ key, fire_at: fireAt, state, duration_ms: took }) => {
    const title = [absolute(fireAt), words(state), took != null && span(took)].filter(Boolean).join(' · ');
    return h(`a.${toneOf(state)}`, { href: to(['runs', key]), title, 'aria-label': title, style: { height: `${(100 * took) / longest}%` } });
  }));
}
