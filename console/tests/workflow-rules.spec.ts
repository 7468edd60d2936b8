import { expect, test } from '@playwright/test';
import fc from 'fast-check';
import { applied, type Change, EMPTY, editsOf, withChange } from '../src/pages/workflows/draft';
import { type Box, layOut, type Point, type Shape } from '../src/pages/workflows/layout';
import { idOf, jobOf, parentsOf, resolve, type Step } from '../src/pages/workflows/steps';

const SEEDED = { seed: 20261231, numRuns: 150 };

/** Any graph, with its cycles, its loops and its loose parts. */
const graphs = fc.integer({ min: 1, max: 12 }).chain((size) => {
  const parents = fc.uniqueArray(fc.nat(size - 1), { maxLength: 3 });
  const shapes = fc.array(fc.tuple(fc.integer({ min: 50, max: 200 }), parents), { minLength: size, maxLength: size });
  return shapes.map((all) =>
    all.map(([height, up], n) => ({ id: `l/${n}`, height, parents: up.map((p) => `l/${p}`) })),
  );
});

const overlaps = (a: Box, b: Box) =>
  a.x < b.x + b.width && b.x < a.x + a.width && a.y < b.y + b.height && b.y < a.y + a.height;

/** The curve between two points stays inside this. */
const around = (a: Point, b: Point) => ({
  x: Math.min(a.x, b.x),
  y: Math.min(a.y, b.y),
  width: Math.abs(a.x - b.x),
  height: Math.abs(a.y - b.y),
});

const isOnSide = ({ x, y }: Point, box?: Box) =>
  !!box && [box.x, box.x + box.width].includes(x) && y > box.y && y < box.y + box.height;

function faultsOf(shapes: Shape[]) {
  const layout = layOut(shapes);
  if (!layout) return ['no layout'];
  const boxes = [...layout.boxes.values()];
  const faults = boxes.filter((a) => boxes.some((b) => a !== b && overlaps(a, b))).map(() => 'boxes overlap');
  if (layout.routes.length !== shapes.flatMap(({ parents }) => parents).length) faults.push('an edge is missing');
  for (const { parent, child, points } of layout.routes) {
    const [first, last] = [points[0], points[points.length - 1]];
    if (!isOnSide(first, layout.boxes.get(parent)) || !isOnSide(last, layout.boxes.get(child))) {
      faults.push(`${parent} → ${child} hangs loose`);
    }
    const stretches = points.slice(1).map((point, n) => around(points[n], point));
    if (stretches.some((stretch) => boxes.some((box) => overlaps(stretch, box)))) {
      faults.push(`${parent} → ${child} crosses a box`);
    }
  }
  return faults;
}

test('in any graph, each edge joins its two boxes and crosses none, and no boxes overlap', () => {
  fc.assert(
    fc.property(graphs, (shapes) => expect(faultsOf(shapes)).toEqual([])),
    SEEDED,
  );
});

test('without a cycle, each step stands to the right of its parents', () => {
  const property = fc.property(graphs, (any) => {
    const shapes = any.map((shape) => ({ ...shape, parents: shape.parents.filter((parent) => parent > shape.id) }));
    const left = new Map([...(layOut(shapes)?.boxes ?? [])].map(([id, { x }]) => [id, x]));
    return shapes.every(({ id, parents }) => parents.every((up) => Number(left.get(up)) < Number(left.get(id))));
  });
  fc.assert(property, SEEDED);
});

test('a long chain whose steps all share a parent is laid out, and a hopeless tangle is declined', () => {
  const chain = (length: number, also: (n: number) => number) =>
    Array.from({ length }, (_, n) => ({
      id: `l/${n}`,
      height: 50,
      parents: [...new Set([n - 1, also(n)])].filter((up) => up >= 0 && up < n).map((up) => `l/${up}`),
    }));
  expect(layOut(chain(300, () => 0))?.boxes.size).toBe(300);
  expect(layOut(chain(500, (n) => n - 250))).toBeNull();
});

const IDS = ['a/one', 'a/two', 'a/b/one', 'a/Daily/报表', 'b/one'];

const stored = fc.array(fc.tuple(fc.shuffledSubarray(IDS), fc.boolean()), { minLength: 5, maxLength: 5 }).map((all) =>
  all.map(([parents, isShort], n) => {
    const job = jobOf(IDS[n]);
    const short = (id: string) => (isShort && resolve(jobOf(id).name, job.line) === id ? jobOf(id).name : id);
    return { ...job, parents, depends_on: parents.map(short) } as Step;
  }),
);
const id = fc.constantFrom(...IDS);
const changes = fc.array(fc.record({ parent: id, child: id, isDrawn: fc.boolean() }), { maxLength: 8 });
const drafted = (all: Change[], steps: Step[]) => all.reduce((draft, next) => withChange(draft, next, steps), EMPTY);
const has = (steps: Step[], parent: string, child: string) =>
  steps.some((step) => idOf(step) === child && parentsOf(step).includes(parent));
const PAIRS = IDS.flatMap((parent) => IDS.map((child) => [parent, child]));

test('a draft makes the edges that were drawn last, and keeps whatever others did to the rest', () => {
  const property = fc.property(stored, stored, changes, (before, meanwhile, all) => {
    const result = applied(drafted(all, before), meanwhile);
    return PAIRS.every(([parent, child]) => {
      const wanted = all.findLast((change) => change.parent === parent && change.child === child)?.isDrawn;
      const isChanged = wanted !== undefined && wanted !== has(before, parent, child);
      return has(result, parent, child) === (isChanged ? wanted : has(meanwhile, parent, child));
    });
  });
  fc.assert(property, SEEDED);
});

test('only jobs whose parents change are written, and their other entries keep their spelling and order', () => {
  const property = fc.property(stored, changes, (steps, all) => {
    for (const { line, was, depends_on: now } of editsOf(drafted(all, steps), steps)) {
      const parents = now.map((entry) => resolve(entry, line));
      const kept = was.filter((entry) => parents.includes(resolve(entry, line)));
      expect(now).not.toEqual(was);
      expect(now.slice(0, kept.length)).toEqual(kept);
      expect(new Set(parents).size).toBe(now.length);
    }
  });
  fc.assert(property, SEEDED);
});
