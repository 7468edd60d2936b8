import { type ParseError, parse } from 'jsonc-parser';
import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { RawJson } from '../api/json';
import { translator } from '../lib/language';
import { Editor } from './editor';
import { Field } from './field';

const t = translator({
  Payload: '载荷',
  'A run cannot be given the payload `null`. Give it `{}` instead.': '不能为运行指定载荷 `null`，请改用 `{}`。',
  'JSON for the handler': '传给处理函数的 JSON',
  'This is not JSON: it ends too soon. Close each quote and bracket.':
    '这不是有效的 JSON：内容不完整。请补全引号和括号。',
  'This is not JSON: see line {line}, column {column}. Names and text need double quotes, and commas go only between items.':
    '这不是有效的 JSON：请检查第 {line} 行第 {column} 列。名称和文本要用双引号，逗号只能放在两项之间。',
});

function isJson(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

/** Where a text stops being JSON, as a sentence. A blank text has no fault. */
export function jsonFault(text: string): string | undefined {
  if (!text.trim() || isJson(text.trim())) return undefined;
  // Browsers do not all say where.
  const errors: ParseError[] = [];
  parse(text, errors, { disallowComments: true });
  const offset = errors[0]?.offset ?? 0;
  if (offset >= text.trimEnd().length) return t('This is not JSON: it ends too soon. Close each quote and bracket.');
  const lines = text.slice(0, offset).split('\n');
  return t(
    'This is not JSON: see line {line}, column {column}. Names and text need double quotes, and commas go only between items.',
    { line: lines.length, column: (lines.at(-1)?.length ?? 0) + 1 },
  );
}

/** An editor for a dialog's field `payload`, with its label. */
export function PayloadField({ initial, hint }: { initial?: RawJson | null; hint?: string }): VNode {
  const [fault, setFault] = useState<string>();
  return (
    <Field label={t('Payload')} hint={fault ?? hint ?? t('JSON for the handler')} whole>
      {({ id }) => (
        <Editor
          id={id}
          label={t('Payload')}
          name="payload"
          syntax="json"
          initial={initial?.text ?? ''}
          complaint={fault}
          onChange={(text) => setFault(jsonFault(text))}
        />
      )}
    </Field>
  );
}

/** What `PayloadField` holds: undefined if it is empty. Throws, naming the place, if it is not JSON. */
export function payloadOf(fields: FormData): RawJson | undefined {
  const text = String(fields.get('payload') ?? '');
  const fault = jsonFault(text);
  if (fault) throw new Error(fault);
  // The API reads a request's `null` as no payload, and would quietly use the job's.
  if (text.trim() === 'null') throw new Error(t('A run cannot be given the payload `null`. Give it `{}` instead.'));
  return text.trim() ? new RawJson(text.trim()) : undefined;
}
