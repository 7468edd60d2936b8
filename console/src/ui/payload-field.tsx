import type { VNode } from 'preact';
import { RawJson } from '../api/json';
import { Editor } from './editor';

/** An editor for a dialog's field `payload`. */
export function PayloadField({ initial }: { initial?: RawJson | null }): VNode {
  return <Editor label="Payload" name="payload" syntax="json" initial={initial?.text ?? ''} />;
}

/** What `PayloadField` holds: undefined if it is empty. Throws, naming the place, if it is not JSON. */
export function payloadOf(fields: FormData): RawJson | undefined {
  const text = String(fields.get('payload') ?? '').trim();
  if (text) JSON.parse(text);
  return text ? new RawJson(text) : undefined;
}
