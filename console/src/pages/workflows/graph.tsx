// Draws steps and their edges. It brings in dagre and d3, so it is fetched only when there is a graph to draw.

import type { RefObject, VNode } from 'preact';
import { memo } from 'preact/compat';
import { useId, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { Empty } from '../../ui/layout';
import type { Change } from './draft';
import { drag, press, stepAt } from './gestures';
import { type Layout, layOut, pathOf, type Route } from './layout';
import { StepBox } from './step-box';
import { type Edge, idOf, isSame, jobOf, nameIn, type Step } from './steps';
import { Finder, ZoomButtons } from './tools';
import { MARGIN, View } from './view';
import { t } from './words';

/** What a graph needs in order to be edited. */
export interface Pen {
  changes: Change[];
  /** The steps that the changes would make invalid. */
  faulty: string[];
  change: (change: Change) => void;
}

export interface GraphProps {
  steps: Step[];
  /** The step to mark, and to keep in sight. */
  current?: string;
  /** Where a large graph opens if no step is current. */
  home: string;
  /** With it, a box is a button. Without it, a box leads to its run. */
  onChoose?: (id: string) => void;
  pen?: Pen;
}

const TALLEST = 520;
/** With fewer steps than this, a card has no field to find one. */
const MANY_STEPS = 12;

/** Measures the boxes as they are drawn, and lays them out again only if their sizes or edges have changed. */
function useLayout(steps: Step[], layer: RefObject<HTMLElement>, faulty?: string): Layout | null | undefined {
  const [made, setMade] = useState<{ key: string; layout: Layout | null }>();
  // biome-ignore lint/correctness/useExhaustiveDependencies: these two are all that a box's text depends on
  useLayoutEffect(() => {
    const boxes = layer.current?.querySelectorAll<HTMLElement>('[data-step]');
    const shapes = steps.map((step, n) => ({
      id: idOf(step),
      parents: step.parents,
      height: boxes?.[n]?.offsetHeight ?? 0,
    }));
    const key = JSON.stringify(shapes);
    if (key !== made?.key) setMade({ key, layout: layOut(shapes) });
  }, [steps, faulty]);
  return made?.layout;
}

const Edges = memo(({ routes, look }: { routes: Route[]; look: string }) => (
  <g class={look}>
    {routes.map(({ parent, child, points }) => (
      <path key={`${parent}\n${child}`} d={pathOf(points)} data-parent={parent} data-child={child} />
    ))}
  </g>
));

export default function Graph({ steps, current, home, onChoose, pen }: GraphProps): VNode {
  const [frame, layer, sketch] = [
    useRef<HTMLDivElement>(null),
    useRef<HTMLDivElement>(null),
    useRef<SVGPathElement>(null),
  ];
  const [view, setView] = useState<View>();
  const [sought, setSought] = useState('');
  const [focused, setFocused] = useState<string>();
  const [clicked, setClicked] = useState<Edge>();
  const help = useId();
  const layout = useLayout(steps, layer, pen?.faulty.join('\n'));

  useLayoutEffect(() => {
    const made = frame.current && layer.current ? new View(frame.current, layer.current) : undefined;
    setView(made);
    return () => made?.close();
  }, [frame, layer]);
  // biome-ignore lint/correctness/useExhaustiveDependencies: choosing a step must not move the view
  useLayoutEffect(() => {
    if (layout) view?.show(layout, layout.boxes.get(current ?? home) ?? layout.boxes.get(home));
  }, [view, layout]);

  function reveal(id: string | undefined): void {
    const box = id && layout?.boxes.get(id);
    if (box) view?.reveal(box);
  }
  const isPlaced = !!current && !!layout?.boxes.has(current);
  // biome-ignore lint/correctness/useExhaustiveDependencies: a step is brought into sight once, when it is chosen
  useLayoutEffect(() => reveal(current), [current, isPlaced]);

  // The button that begins or ends the editing goes away, and would take the focus with it.
  const wasEditing = useRef(!!pen);
  useLayoutEffect(() => {
    if (wasEditing.current !== !!pen) frame.current?.focus({ preventScroll: true });
    wasEditing.current = !!pen;
  });

  const ids = steps.map(idOf);
  const showsLine = steps.some(({ line }) => line !== steps[0]?.line);
  function find(text: string): string[] {
    const part = text.trim().toLowerCase();
    const nameOf = (id: string): string => (showsLine || part.includes('/') ? id : jobOf(id).name);
    return part ? ids.filter((id) => nameOf(id).toLowerCase().includes(part)) : [];
  }
  const found = new Set(find(sought));
  const tabStop = [focused, current, home, ids[0]].find((id) => id && ids.includes(id));
  const routes = layout?.routes ?? [];
  const picked = pen && clicked && routes.find((route) => isSame(route, clicked));

  function remove({ parent, child }: Edge): void {
    pen?.change({ parent, child, isDrawn: false });
    setClicked(undefined);
    frame.current?.focus({ preventScroll: true });
  }
  function onClick({ target }: MouseEvent): void {
    const [id, { parent, child }] = [stepAt(target), (target as SVGElement).dataset];
    setClicked(parent && child ? { parent, child } : undefined);
    if (id) onChoose?.(id);
  }
  function onKeyDown(event: KeyboardEvent): void {
    const boxes = layer.current?.querySelectorAll<HTMLElement>('[data-step]');
    if (picked && ['Delete', 'Backspace'].includes(event.key)) remove(picked);
    else if (view && layout)
      press(event, view, layout, (id) => boxes?.[ids.indexOf(id)]?.focus({ preventScroll: true }));
  }
  function onFocusIn({ target }: FocusEvent): void {
    setFocused(stepAt(target) ?? focused);
    if (target instanceof Element && target.matches(':focus-visible')) reveal(stepAt(target));
  }
  function onPointerDown(event: PointerEvent): void {
    if (!pen || !view || !layout || !sketch.current) return;
    drag(event, { view, layout, sketch: sketch.current, onDraw: (edge) => pen.change({ ...edge, isDrawn: true }) });
  }

  const height = Math.min(TALLEST, Math.max(pen ? 300 : 110, (layout?.height ?? 0) + 2 * MARGIN));
  const { line } = jobOf(home);
  return (
    <div class={pen ? 'flow flow-editing' : 'flow'}>
      <div class="flow-tools">
        {(onChoose || steps.length >= MANY_STEPS) && (
          <Finder
            text={sought}
            find={find}
            onText={setSought}
            onReach={(id, isChosen) => {
              reveal(id);
              setFocused(id);
              if (isChosen) onChoose?.(id);
            }}
          />
        )}
        <ZoomButtons view={view} />
      </div>
      {layout === null && (
        <Empty title={t('This workflow has too many long edges to draw')}>
          {t('Its page still finds each step, and shows its parents and children.')}
        </Empty>
      )}
      <div class="flow-stage">
        <div
          ref={frame}
          class="flow-frame"
          style={{ height: layout === null ? 0 : height }}
          role="application"
          aria-label={t('Graph')}
          aria-describedby={help}
          aria-busy={layout === undefined}
          // biome-ignore lint/a11y/noNoninteractiveTabindex: it takes the keys that pan and zoom
          tabIndex={0}
          {...{ onClick, onKeyDown, onFocusIn, onPointerDown }}
        >
          <div ref={layer} class="flow-layer">
            <svg width={layout?.width ?? 0} height={layout?.height ?? 0} aria-hidden="true">
              <Edges look="flow-edges" routes={routes} />
              <Edges
                look="flow-near"
                routes={routes.filter(({ parent, child }) => [parent, child].includes(current ?? ''))}
              />
              <Edges look="flow-drawn" routes={routes.filter((route) => pen?.changes.some((c) => isSame(c, route)))} />
              {picked && <Edges look="flow-picked" routes={[picked]} />}
              {pen && <Edges look="flow-targets" routes={routes} />}
              <path ref={sketch} class="flow-drawn" />
            </svg>
            {steps.map((step) => (
              <StepBox
                key={idOf(step)}
                step={step}
                box={layout?.boxes.get(idOf(step))}
                showsLine={showsLine}
                isButton={!!onChoose}
                isCurrent={idOf(step) === current}
                isTabStop={idOf(step) === tabStop}
                isFound={found.has(idOf(step))}
                isFaulty={!!pen?.faulty.includes(idOf(step))}
              />
            ))}
          </div>
        </div>
        {picked && (
          <div class="flow-offer">
            {nameIn(line, picked.parent)} → {nameIn(line, picked.child)}
            <button type="button" class="small danger" onClick={() => remove(picked)}>
              {t('Remove this edge')}
            </button>
          </div>
        )}
      </div>
      <p id={help} class={onChoose ? 'hint flow-help' : 'unseen'}>
        <span class="flow-for-mouse">
          {t('Drag to pan, and hold Ctrl and scroll to zoom. Keys: the arrows, + and −, and 0 to fit.')}
        </span>
        <span class="flow-for-touch">{t('Swipe sideways to pan, or use two fingers to pan and zoom.')}</span>
      </p>
    </div>
  );
}
