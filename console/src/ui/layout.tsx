import type { ComponentChildren, VNode } from 'preact';
import { useEffect } from 'preact/hooks';

interface HeadingProps {
  title: string;
  /** Links to the pages above this one. */
  trail?: ComponentChildren;
  beside?: ComponentChildren;
  /** Buttons and filters. */
  children?: ComponentChildren;
}

/** Each page has one. It also names the browser's tab. */
export function Heading({ title, trail, beside, children }: HeadingProps): VNode {
  useEffect(() => {
    document.title = `${title} · Tickline`;
  }, [title]);
  return (
    <header class="heading">
      <div>
        {trail && <div class="trail">{trail}</div>}
        <div class="title">
          <h1>{title}</h1>
          {beside}
        </div>
      </div>
      <div class="actions">{children}</div>
    </header>
  );
}

interface CardProps {
  title?: string;
  /** Stands at the far end of the title. */
  aside?: ComponentChildren;
  children?: ComponentChildren;
}

export function Card({ title, aside, children }: CardProps): VNode {
  return (
    <section class="card" aria-label={title}>
      {title && (
        <div class="card-title">
          <h2>{title}</h2>
          {aside && <div class="aside">{aside}</div>}
        </div>
      )}
      {children}
    </section>
  );
}

/** Says that there is nothing, and how there comes to be something. */
export function Empty({ title, children }: { title: string; children?: ComponentChildren }): VNode {
  return (
    <div class="empty">
      <strong>{title}</strong>
      <p>{children}</p>
    </div>
  );
}

/** Names and their values. Those without a value are left out. */
export function Facts({ of }: { of: [string, ComponentChildren][] }): VNode {
  const given = of.filter(([, value]) => value != null && value !== false && value !== '');
  return <dl>{given.flatMap(([name, value]) => [<dt key={`${name}:`}>{name}</dt>, <dd key={name}>{value}</dd>])}</dl>;
}

/** A box that scrolls, by keyboard too. It is a `pre` if it holds text that keeps its line breaks. */
export function Scroll(props: { label: string; as?: 'div' | 'pre'; children: ComponentChildren }): VNode {
  const Tag = props.as ?? 'div';
  return (
    <Tag class="scroll" role="group" aria-label={props.label} tabIndex={0}>
      {props.children}
    </Tag>
  );
}
