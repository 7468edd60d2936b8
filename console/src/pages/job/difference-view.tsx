import { h, type VNode } from 'preact';
import { useMemo } from 'preact/hooks';
import { Scroll } from '../../ui/layout';
import { difference, type Line } from './difference';
import { type Fields, textsOf } from './stored';
import { t } from './words';

/** Each run of lines of one kind is one element, since a payload can have tens of thousands of lines. */
function drawn(lines: Line[]): VNode[] {
  const runs: Line[] = [];
  for (const { kind, text } of lines) {
    const sign = kind === 'added' ? '+' : kind === 'removed' ? '−' : ' ';
    const line = `${sign} ${kind === 'spacing' ? t('{column}: only its spacing changed', { column: text }) : text}\n`;
    const last = runs.at(-1);
    if (last?.kind === kind) last.text += line;
    else runs.push({ kind, text: line });
  }
  return runs.map(({ kind, text }) => h(kind === 'added' ? 'ins' : kind === 'removed' ? 'del' : 'span', null, text));
}

interface DifferenceProps {
  label: string;
  before: Fields;
  after: Fields;
  /** What to say if nothing differs. */
  otherwise: string;
}

export function Difference({ label, before, after, otherwise }: DifferenceProps): VNode {
  const sides = JSON.stringify([textsOf(before), textsOf(after)]);
  const lines = useMemo(() => {
    const [old, present] = JSON.parse(sides);
    return drawn(difference(old, present));
  }, [sides]);
  if (lines.length === 0) return <p class="muted">{otherwise}</p>;
  return (
    <div class="job-difference">
      <Scroll as="pre" label={label}>
        {lines}
      </Scroll>
    </div>
  );
}
