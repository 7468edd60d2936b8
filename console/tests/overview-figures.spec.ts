import { expect, test } from '@playwright/test';
import fc from 'fast-check';
import { curvesOf, histogramOf, totalsOf } from '../src/pages/overview/figures';

const SEEDED = { seed: 7, numRuns: 100 };
const STEPS = 6;
const sum = (amounts: number[]) => amounts.reduce((total, amount) => total + amount, 0);

/** A run without a lateness was not timed. */
const RUN = fc.record({ line: fc.nat(11), step: fc.nat(STEPS - 1), late: fc.option(fc.nat(100_000)) });
type Run = { line: number; step: number; late: number | null };

function pointsOf(runs: Run[]) {
  return [...new Set(runs.map(({ step }) => step))].map((step) => {
    const own = runs.filter((run) => run.step === step);
    const timed = own.flatMap(({ late }) => late ?? []);
    const lateness = { timed: timed.length, lateness_sum_ms: sum(timed), lateness_max_ms: Math.max(0, ...timed) };
    return { at: new Date(step * 60_000).toISOString(), succeeded: own.length, failed: 0, not_run: 0, ...lateness };
  });
}

test('mean lateness is that of the timed runs, however they fall into steps', () => {
  const property = fc.property(fc.array(RUN), (runs) => {
    const timed = runs.flatMap(({ late }) => late ?? []);
    expect(totalsOf(pointsOf(runs)).meanLateness).toBe(timed.length ? sum(timed) / timed.length : null);
  });
  fc.assert(property, SEEDED);
});

test('curves are few, and no run is lost among the quieter lines', () => {
  const property = fc.property(fc.array(RUN, { size: 'medium' }), fc.integer({ min: 1, max: 8 }), (runs, most) => {
    const lines = [...new Set(runs.map(({ line }) => line))];
    const series = lines.map((line) => ({
      line: `l${line}`,
      points: pointsOf(runs.filter((run) => run.line === line)),
    }));
    const stats = { from: new Date(0).toISOString(), step_seconds: 60, steps: STEPS, truncated: false, series };
    const { times, curves } = curvesOf(stats, most);
    expect(curves).toHaveLength(Math.min(most, lines.length));
    expect(times.map((_, step) => sum(curves.map(({ steps }) => steps[step].ended)))).toEqual(
      times.map((_, step) => runs.filter((run) => run.step === step).length),
    );
  });
  fc.assert(property, SEEDED);
});

test('a histogram has each moment in the step that holds it, and its steps are round on the viewer’s clock', () => {
  const length = fc.oneof(fc.nat(1e5), fc.nat(1e8), fc.integer({ min: 0, max: 1e11 }));
  const shares = fc.array(fc.nat(100));
  const property = fc.property(
    fc.nat(),
    length,
    shares,
    fc.integer({ min: -48, max: 56 }),
    (start, length, shares, zone) => {
      const [from, offset] = [1.8e12 + start, zone * 900_000];
      const moments = shares.map((share) => from + Math.floor((length * share) / 100));
      const { step, times, counts } = histogramOf(moments, from, from + length, offset);
      expect(times.length).toBeLessThanOrEqual(101);
      expect(sum(counts)).toBe(moments.length);
      expect(counts).toEqual(times.map((time) => moments.filter((at) => at >= time && at < time + step).length));
      expect(times.filter((time) => (time + offset) % step)).toEqual([]);
    },
  );
  fc.assert(property, SEEDED);
});
