// Which part of a graph is in sight. The wheel alone, and one finger going up or down, are left to scroll the page.

import { type Selection, select } from 'd3-selection';
import { type D3ZoomEvent, zoom, zoomTransform } from 'd3-zoom';
import type { Box, Layout, Point } from './layout';

export const MARGIN = 20;
/** The least scale at which names can be read. */
const LEGIBLE = 0.7;
const LARGEST = 2;

function isGesture(event: MouseEvent | TouchEvent): boolean {
  if ('touches' in event) return event.touches.length > 1;
  if (event.type === 'wheel') return event.ctrlKey || event.metaKey;
  const startsEdge = event.target instanceof Element && event.target.closest('.flow-editing [data-step]');
  return event.type === 'mousedown' && event.button === 0 && !startsEdge;
}

export class View {
  private readonly zoom = zoom<HTMLElement, unknown>();
  private readonly target: Selection<HTMLElement, unknown, null, undefined>;
  private readonly resizes = new ResizeObserver(() => this.settle());
  private size = { width: 1, height: 1 };
  private home?: Box;
  /** Until the person moves it, the view follows the graph and the window. */
  private isMoved = false;

  /** `layer` holds the graph, and moves inside `frame`. */
  constructor(
    private readonly frame: HTMLElement,
    layer: HTMLElement,
  ) {
    this.zoom
      .filter(isGesture)
      .touchable(true)
      .clickDistance(4)
      // A pinch on a touchpad comes in small steps, and a wheel's notch in one large one.
      .wheelDelta(({ deltaY, deltaMode }: WheelEvent) =>
        Math.max(-0.4, Math.min(0.4, -deltaY * (deltaMode ? 1 : 0.02))),
      )
      // During a gesture the browser moves what it has painted. Afterwards it paints anew, so that text is sharp.
      .on('start', () => layer.style.setProperty('will-change', 'transform'))
      .on('end', () => layer.style.removeProperty('will-change'))
      .on('zoom', ({ transform: { x, y, k }, sourceEvent }: D3ZoomEvent<HTMLElement, unknown>) => {
        layer.style.transform = `translate(${x}px, ${y}px) scale(${k})`;
        if (sourceEvent) this.isMoved = true;
      });
    this.target = select(frame).call(this.zoom);
    this.followSideways();
    this.resizes.observe(frame);
  }

  /** The frame's `touch-action` has the browser cancel a finger that sets out upwards or downwards. */
  private followSideways(): void {
    let last: PointerEvent | null = null;
    this.target
      .on('pointerdown.pan', (event: PointerEvent) => {
        const isOnHandle = event.target instanceof Element && event.target.closest('.flow-handle');
        last = event.pointerType === 'touch' && event.isPrimary && !isOnHandle ? event : null;
      })
      .on('pointermove.pan', (event: PointerEvent) => {
        if (event.pointerId !== last?.pointerId) return;
        const [dx, dy] = [event.clientX - last.clientX, event.clientY - last.clientY];
        if (last.type === 'pointerdown' && Math.abs(dx) <= Math.max(4, Math.abs(dy))) return;
        this.panBy(dx, dy);
        last = event;
      })
      .on('wheel.pan', (event: WheelEvent) => {
        if (Math.abs(event.deltaX) <= Math.abs(event.deltaY)) return;
        event.preventDefault();
        this.panBy(-event.deltaX, 0);
      });
  }

  close(): void {
    this.resizes.disconnect();
  }

  /** A graph that is too large to read whole opens at `home`. */
  show({ width, height }: Layout, home?: Box): void {
    this.size = { width: width + 2 * MARGIN, height: height + 2 * MARGIN };
    this.home = home;
    this.zoom.translateExtent([
      [-MARGIN, -MARGIN],
      [width + MARGIN, height + MARGIN],
    ]);
    this.settle();
  }

  private get scale(): number {
    return zoomTransform(this.frame).k;
  }

  private get fitting(): number {
    return Math.min(1, this.frame.clientWidth / this.size.width, this.frame.clientHeight / this.size.height) || 1;
  }

  private settle(): void {
    this.zoom.scaleExtent([Math.min(this.fitting, 0.5), LARGEST]);
    this.zoom.scaleTo(this.target, this.isMoved ? this.scale : this.fitting < LEGIBLE ? 0.9 : this.fitting);
    if (!this.isMoved && this.home) this.centre(this.home);
  }

  private centre({ x, y, width, height }: Box): void {
    this.zoom.translateTo(this.target, x + width / 2, y + height / 2);
  }

  fit(): void {
    this.isMoved = true;
    this.zoom.scaleTo(this.target, this.fitting);
  }

  zoomBy(factor: number): void {
    this.isMoved = true;
    this.zoom.scaleBy(this.target, factor);
  }

  /** In the screen's pixels. */
  panBy(dx: number, dy: number): void {
    this.isMoved = true;
    this.zoom.translateBy(this.target, dx / this.scale, dy / this.scale);
  }

  /** Moves only if the box cannot be read where it is. */
  reveal(box: Box): void {
    const transform = zoomTransform(this.frame);
    const [left, top] = transform.apply([box.x, box.y]);
    const [right, bottom] = transform.apply([box.x + box.width, box.y + box.height]);
    const isInside = left >= 0 && top >= 0 && right <= this.frame.clientWidth && bottom <= this.frame.clientHeight;
    if (isInside && this.scale >= LEGIBLE) return;
    this.isMoved = true;
    if (this.scale < LEGIBLE) this.zoom.scaleTo(this.target, 1);
    this.centre(box);
  }

  /** Where in the graph a pointer is. */
  pointOf({ clientX, clientY }: PointerEvent): Point {
    const { left, top } = this.frame.getBoundingClientRect();
    const [x, y] = zoomTransform(this.frame).invert([clientX - left, clientY - top]);
    return { x, y };
  }
}
