// Where the boxes and edges of a graph go.
//
// Boxes stand in columns. An edge bends only between columns, and crosses a column in a lane that dagre keeps free as
// if it were a box. Edges with a common end share their lanes: with a lane each, a chain of 300 steps that all report
// to one more would need 45,000.

import { Graph, layout } from '@dagrejs/dagre';
import type { Edge } from './steps';

export const BOX_WIDTH = 196;
const COLUMN_GAP = 64;
const ROW_GAP = 16;
/** With more boxes and lanes, dagre would hold the page for many seconds. */
const MOST_PLACES = 6_000;

export interface Shape {
  id: string;
  height: number;
  /** Only those that are among the shapes. */
  parents: string[];
}

export interface Point {
  x: number;
  y: number;
}

/** Its point is its top left corner. */
export interface Box extends Point {
  width: number;
  height: number;
}

export interface Route extends Edge {
  /** Pairs of a curve's start and end, from the parent to the child. Between the curves it runs level. */
  points: Point[];
}

export interface Layout {
  width: number;
  height: number;
  boxes: Map<string, Box>;
  routes: Route[];
}

/** Each shape comes after its parents, but for the one that closes a cycle. A root stands next to its first child. */
function columnsOf(shapes: Shape[]): Map<string, number> {
  const childrenOf = ({ id }: Shape): Shape[] => shapes.filter(({ parents }) => parents.includes(id));
  const roots = shapes.filter(({ parents }) => parents.length === 0);
  const [seen, order]: [Set<Shape>, Shape[]] = [new Set(), []];
  function visit(shape: Shape): void {
    if (seen.has(shape)) return;
    seen.add(shape);
    childrenOf(shape).forEach(visit);
    order.unshift(shape);
  }
  [...roots, ...shapes].forEach(visit);

  const columns = new Map<string, number>();
  const columnOf = (id: string): number => columns.get(id) ?? -1;
  for (const { id, parents } of order) columns.set(id, Math.max(-1, ...parents.map(columnOf)) + 1);
  for (const root of roots) {
    const below = childrenOf(root).map(({ id }) => columnOf(id));
    if (below.length > 0) columns.set(root.id, Math.min(...below) - 1);
  }
  return columns;
}

/** Each edge with the places that it passes, from left to right. */
function chainsOf(shapes: Shape[]): (Edge & { places: string[] })[] {
  const columns = columnsOf(shapes);
  const edges = shapes.flatMap(({ id, parents }) => parents.map((parent) => ({ parent, child: id })));
  const spanOf = ({ parent, child }: Edge): [number, number] => [columns.get(parent) ?? 0, columns.get(child) ?? 0];
  const sharers = new Map<string, number>();
  const endsOf = ({ parent, child }: Edge): [string, string] => [`from ${parent}`, `to ${child}`];
  for (const end of edges.filter((edge) => spanOf(edge)[1] - spanOf(edge)[0] > 1).flatMap(endsOf)) {
    sharers.set(end, (sharers.get(end) ?? 0) + 1);
  }
  return edges.map((edge) => {
    const [[start, end], [from, to]] = [spanOf(edge), endsOf(edge)];
    const owner = start > end ? `back ${to}` : (sharers.get(from) ?? 0) >= (sharers.get(to) ?? 0) ? from : to;
    const lanes = Array.from({ length: Math.abs(end - start) - 1 }, (_, n) => `${Math.min(start, end) + n} ${owner}`);
    const [left, right] = start > end ? [edge.child, edge.parent] : [edge.parent, edge.child];
    return { ...edge, places: [left, ...lanes, right] };
  });
}

/** Null if the graph is too tangled to lay out. */
export function layOut(shapes: Shape[]): Layout | null {
  const chains = chainsOf(shapes);
  const heights = new Map(shapes.map(({ id, height }) => [id, height]));
  const places = new Set([...heights.keys(), ...chains.flatMap((chain) => chain.places)]);
  if (places.size > MOST_PLACES) return null;

  const isCrowded = chains.length > 1.5 * shapes.length + 10;
  const spacing = { nodesep: ROW_GAP, ranksep: isCrowded ? 2 * COLUMN_GAP : COLUMN_GAP, edgesep: 0 };
  // The default ranker takes seconds on a dense graph, to find the columns that the lanes already fix.
  const graph = new Graph().setGraph({ rankdir: 'LR', ranker: 'tight-tree', ...spacing });
  // Where nothing else decides, dagre puts last what it was given first.
  for (const place of [...places].reverse())
    graph.setNode(place, { width: BOX_WIDTH, height: heights.get(place) ?? 1 });
  for (const { places, parent, child } of chains.toReversed()) {
    if (parent === child) continue;
    for (let n = 1; n < places.length; n++) graph.setEdge(places[n - 1] ?? '', places[n] ?? '', { labeloffset: 0 });
  }
  layout(graph);

  function boxOf(place: string): Box {
    const { x, y, width, height } = graph.node(place);
    return { x: x - width / 2, y: y - height / 2, width, height };
  }
  const routes = chains.map(({ parent, child, places }): Route => {
    const isBack = places[0] !== parent;
    const sides = places.map(boxOf).flatMap(({ x, y, width, height }) => {
      // An edge that runs backwards keeps clear of one that joins the same two boxes forwards.
      const level = y + height * (isBack ? 0.75 : 0.5);
      return [x, x + width].map((side) => ({ x: side, y: level }));
    });
    const points = parent === child ? loopAt(boxOf(child)) : sides.slice(1, -1);
    return { parent, child, points: isBack ? points.reverse() : points };
  });
  const { width = 0, height = 0 } = graph.graph();
  return { width, height, boxes: new Map(shapes.map(({ id }) => [id, boxOf(id)])), routes };
}

function loopAt({ x, y, width, height }: Box): Point[] {
  const [side, out, top, bottom] = [x + width, x + width + ROW_GAP, y + height * 0.25, y + height * 0.75];
  return [
    { x: side, y: top },
    { x: out, y: top },
    { x: out, y: top },
    { x: out, y: bottom },
    { x: out, y: bottom },
    { x: side, y: bottom },
  ];
}

/** As SVG's `d`. It ends in an arrow's head, just short of its last point, so that the box there hides none of it. */
export function pathOf(points: Point[]): string {
  const heading = (points.at(-1)?.x ?? 0) < (points.at(-2)?.x ?? 0) ? -1 : 1;
  const moves = points.map(({ x: exact, y }, n) => {
    const x = n === points.length - 1 ? exact - 3 * heading : exact;
    const before = points[n - 1];
    if (!before || n % 2 === 0) return `${before ? 'L' : 'M'}${x} ${y}`;
    const middle = (before.x + x) / 2;
    return `C${middle} ${before.y} ${middle} ${y} ${x} ${y}`;
  });
  return `${moves.join('')}m${-6 * heading} -4l${6 * heading} 4l${-6 * heading} 4`;
}
