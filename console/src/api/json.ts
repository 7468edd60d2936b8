import { format, getNodeValue, type Node, parseTree } from 'jsonc-parser';
import { RAW_FIELDS } from './schema';

/** A user's JSON, as it was written. It stays text, since `JSON.parse` rounds large integers and reorders keys. */
export class RawJson {
  constructor(readonly text: string) {}

  /** With other spacing, and nothing else changed. */
  indented(): string {
    // The library's `applyEdits` copies the whole text for each edit, which takes most of a minute for 256 KiB.
    let [done, end] = ['', 0];
    for (const edit of format(this.text, undefined, { insertSpaces: true, tabSize: 2, eol: '\n' })) {
      done += this.text.slice(end, edit.offset) + edit.content;
      end = edit.offset + edit.length;
    }
    return done + this.text.slice(end);
  }
}

/** As `JSON.parse`, but each field that holds a user's JSON is a `RawJson`, unless it is null. */
export function parse(text: string): unknown {
  const read = (node: Node | undefined, field?: string): unknown => {
    if (!node || node.type === 'null') return null;
    if (field && RAW_FIELDS.includes(field)) return new RawJson(text.slice(node.offset, node.offset + node.length));
    if (node.type === 'array') return node.children?.map((item) => read(item));
    if (node.type !== 'object') return getNodeValue(node);
    const members = (node.children ?? []).map(({ children: [name, value] = [] }) => [
      name?.value,
      read(value, name?.value),
    ]);
    return Object.fromEntries(members);
  };
  return read(parseTree(text));
}

/** As `JSON.stringify`, but a `RawJson` is written as it is, so its text must be valid JSON. */
export function stringify(value: unknown): string {
  if (value instanceof RawJson) return value.text;
  if (Array.isArray(value)) return `[${value.map(stringify).join(',')}]`;
  if (value === null || typeof value !== 'object') return JSON.stringify(value);
  const members = Object.entries(value).filter(([, member]) => member !== undefined);
  return `{${members.map(([name, member]) => `${JSON.stringify(name)}:${stringify(member)}`).join(',')}}`;
}
