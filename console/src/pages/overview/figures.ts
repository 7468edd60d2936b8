// The sums behind the tiles and the charts.

import type { Schema } from '../../api/client';

export interface Totals {
  /** Succeeded or failed. */
  ended: number;
  failed: number;
  notRun: number;
  /** In milliseconds, or null if no start was timed. */
  meanLateness: number | null;
  worstLateness: number;
}

/** The mean is over the starts that were timed, so it does not depend on how they are divided into points. */
export function totalsOf(points: Schema<'Point'>[]): Totals {
  const sum = (field: 'succeeded' | 'failed' | 'not_run' | 'timed' | 'lateness_sum_ms'): number =>
    points.reduce((total, point) => total + point[field], 0);
  return {
    ended: sum('succeeded') + sum('failed'),
    failed: sum('failed'),
    notRun: sum('not_run'),
    meanLateness: sum('timed') ? sum('lateness_sum_ms') / sum('timed') : null,
    worstLateness: points.reduce((worst, point) => Math.max(worst, point.lateness_max_ms ?? 0), 0),
  };
}

export interface Curve {
  /** Null for the quieter lines taken together. */
  line: string | null;
  /** One for each time. */
  steps: Totals[];
}

/** At most `most` curves, by name, with the quieter lines together in the last. */
export function curvesOf(stats: Schema<'Stats'>, most: number): { times: number[]; curves: Curve[] } {
  const [from, step] = [Date.parse(stats.from), stats.step_seconds * 1000];
  const times = Array.from({ length: stats.steps }, (_, index) => from + index * step);
  const ranked = stats.series.toSorted((a, b) => totalsOf(b.points).ended - totalsOf(a.points).ended);
  const quieter = ranked.length > most ? ranked.slice(most - 1) : [];
  function curve(line: string | null, points: Schema<'Point'>[]): Curve {
    const steps = times.map((): Schema<'Point'>[] => []);
    for (const point of points) steps[(Date.parse(point.at) - from) / step]?.push(point);
    return { line, steps: steps.map(totalsOf) };
  }
  const curves = stats.series.filter((one) => !quieter.includes(one)).map(({ line, points }) => curve(line, points));
  const others = quieter.flatMap(({ points }) => points);
  return { times, curves: quieter.length > 0 ? [...curves, curve(null, others)] : curves };
}

const STEPS = [1, 5, 15, 60, 300, 900, 3_600, 10_800, 21_600, 43_200].map((seconds) => seconds * 1000);
const DAY = 864e5;
const MOST_BARS = 100;

export interface Histogram {
  step: number;
  /** When each step begins. */
  times: number[];
  counts: number[];
}

/** Counts `moments`, which lie in `from..=until`, in round steps of a clock that is `offset` ahead of UTC. */
export function histogramOf(moments: number[], from: number, until: number, offset: number): Histogram {
  const least = (until - from) / MOST_BARS;
  const step = STEPS.find((step) => step >= least) ?? Math.ceil(least / DAY) * DAY;
  const first = Math.floor((from + offset) / step) * step - offset;
  const placeOf = (moment: number): number => Math.floor((moment - first) / step);
  const times = Array.from({ length: placeOf(until) + 1 }, (_, index) => first + index * step);
  const places = moments.map(placeOf);
  return { step, times, counts: times.map((_, index) => places.filter((place) => place === index).length) };
}
