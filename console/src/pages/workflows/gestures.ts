// What the keyboard and a drag do in a graph, beyond moving the view.

import { type Box, type Layout, pathOf } from './layout';
import type { Edge } from './steps';
import type { View } from './view';

export const ZOOM_STEP = 1.4;
const PAN_PIXELS = 80;
const DRAG_PIXELS = 6;

const ARROWS: Record<string, [number, number] | undefined> = {
  ArrowLeft: [-1, 0],
  ArrowRight: [1, 0],
  ArrowUp: [0, -1],
  ArrowDown: [0, 1],
};

/** The step whose box this element lies in. */
export function stepAt(target: EventTarget | null): string | undefined {
  return target instanceof Element ? target.closest<HTMLElement>('[data-step]')?.dataset.step : undefined;
}

/** The nearest box in the same column, or in the next one, where a parent or child comes first. So the arrows reach every box. */
function neighbourOf(id: string, [dx, dy]: [number, number], { boxes, routes }: Layout): string | undefined {
  const from = boxes.get(id);
  if (!from) return undefined;
  const across = ({ x }: Box): number => x - from.x;
  const down = ({ y, height }: Box): number => y + height / 2 - from.y - from.height / 2;
  const kin = routes.flatMap(({ parent, child }) => (parent === id ? [child] : child === id ? [parent] : []));
  const ahead = [...boxes].filter(([, box]) => (dx ? across(box) * dx > 0 : across(box) === 0 && down(box) * dy > 0));
  ahead.sort(
    ([one, a], [other, b]) =>
      (across(a) - across(b)) * dx ||
      +kin.includes(other) - +kin.includes(one) ||
      Math.abs(down(a)) - Math.abs(down(b)),
  );
  return ahead[0]?.[0];
}

/** On a box, the arrows lead to the next box. On the frame, they pan. */
export function press(event: KeyboardEvent, view: View, layout: Layout, focus: (id: string) => void): void {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const [arrow, id] = [ARROWS[event.key], stepAt(event.target)];
  if (arrow && id) focus(neighbourOf(id, arrow, layout) ?? id);
  else if (arrow) view.panBy(-arrow[0] * PAN_PIXELS, -arrow[1] * PAN_PIXELS);
  else if (event.key === '+' || event.key === '=') view.zoomBy(ZOOM_STEP);
  else if (event.key === '-') view.zoomBy(1 / ZOOM_STEP);
  else if (event.key === '0') view.fit();
  else return;
  event.preventDefault();
}

interface Drawing {
  view: View;
  layout: Layout;
  /** Shows the edge while it is dragged. */
  sketch: SVGPathElement;
  onDraw: (edge: Edge) => void;
}

/** Follows a pointer that went down on a box. A finger must take the box's handle, since it also scrolls. */
export function drag(start: PointerEvent, { view, layout, sketch, onDraw }: Drawing): void {
  const parent = stepAt(start.target);
  const box = parent && layout.boxes.get(parent);
  const isOnHandle = start.target instanceof Element && start.target.closest('.flow-handle');
  if (!box || start.button !== 0 || (start.pointerType === 'touch' && !isOnHandle)) return;

  const ending = new AbortController();
  const options = { signal: ending.signal };
  const end = (): void => {
    sketch.removeAttribute('d');
    ending.abort();
  };
  const move = (event: PointerEvent): void => {
    if (Math.hypot(event.clientX - start.clientX, event.clientY - start.clientY) < DRAG_PIXELS) return;
    sketch.setAttribute('d', pathOf([{ x: box.x + box.width, y: box.y + box.height / 2 }, view.pointOf(event)]));
  };
  const drop = (event: PointerEvent): void => {
    const child = stepAt(document.elementFromPoint(event.clientX, event.clientY));
    end();
    if (child && child !== parent) onDraw({ parent, child });
  };
  addEventListener('pointermove', move, options);
  addEventListener('pointerup', drop, options);
  addEventListener('pointercancel', end, options);
  addEventListener('keydown', (event) => event.key === 'Escape' && end(), options);
}
