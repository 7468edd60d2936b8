// What differs between two definitions of a job.

import { structuredPatch } from 'diff';
import { RawJson } from '../../api/json';

/** A definition's columns as text, less those at their defaults. */
export type Texts = Record<string, string>;

export interface Line {
  /** A `gap` stands for lines that are the same, and `spacing` for a payload that differs in nothing else. */
  kind: 'added' | 'removed' | 'same' | 'gap' | 'spacing';
  text: string;
}

/** Finding the shortest difference takes time by the square of its length. A longer one shows both sides whole. */
const MOST_EDITS = 1_000;

function written(column: string, value: string | undefined): string {
  if (value === undefined) return '';
  return `${column}: ${column === 'payload' ? new RawJson(value).indented() : value}\n`;
}

function whole(kind: Line['kind'], text: string): Line[] {
  return text
    .split('\n')
    .slice(0, -1)
    .map((line) => ({ kind, text: line }));
}

function ofColumn(column: string, before: string, after: string): Line[] {
  if (before === after) return [{ kind: 'spacing', text: column }];
  const patch = structuredPatch('', '', before, after, '', '', { context: 3, maxEditLength: MOST_EDITS });
  if (!patch) return [...whole('removed', before), ...whole('added', after)];
  return patch.hunks.flatMap(({ oldStart, lines }): Line[] => [
    ...(oldStart > 1 ? [{ kind: 'gap', text: `${column}: …` } as const] : []),
    ...lines.map(
      (line): Line => ({ kind: line[0] === '+' ? 'added' : line[0] === '-' ? 'removed' : 'same', text: line.slice(1) }),
    ),
  ]);
}

/** Column by column, so that a line of a script is never taken for one of a description. */
export function difference(before: Texts, after: Texts): Line[] {
  const columns = [...new Set([...Object.keys(after), ...Object.keys(before)])];
  return columns
    .filter((column) => before[column] !== after[column])
    .flatMap((column) => ofColumn(column, written(column, before[column]), written(column, after[column])));
}
