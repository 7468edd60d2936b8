// Controls that several of these pages use.

import { type ComponentChildren, Fragment, type VNode } from 'preact';
import { useRef, useState } from 'preact/hooks';
import { Field, textOf } from '../../../ui/field';
import { useLineNames } from '../../../ui/filters';
import { toast } from '../../../ui/toasts';
import { Prose } from '../../../ui/values';
import { t } from './words';

interface CheckProps {
  name: string;
  label: string;
  hint?: string;
  initial?: boolean;
  disabled?: boolean;
}

export function Check({ name, label, hint, initial, disabled }: CheckProps): VNode {
  return (
    <div class="settings-check">
      <label>
        <input type="checkbox" name={name} defaultChecked={initial} disabled={disabled} /> {label}
      </label>
      {hint && (
        <div class="hint">
          <Prose text={hint} />
        </div>
      )}
    </div>
  );
}

export function Choices({ legend, children }: { legend: string; children: ComponentChildren }): VNode {
  return (
    <fieldset class="settings-choices">
      <legend>{legend}</legend>
      {children}
    </fieldset>
  );
}

export function Options({ of }: { of: [value: string, title: string][] }): VNode {
  return (
    <Fragment>
      {of.map(([value, title]) => (
        <option key={value} value={value}>
          {title}
        </option>
      ))}
    </Fragment>
  );
}

const namesIn = (text: string): string[] => text.split(/[\s,，、]+/).filter(Boolean);

/** The field `lines`. They can be typed as well as picked, since a line may not exist yet. */
export function LinesField({ hint }: { hint: string }): VNode {
  const [text, setText] = useState('');
  const others = useLineNames().filter((line) => !namesIn(text).includes(line));
  return (
    <Field label={t('Lines')} hint={hint} whole>
      {(tie) => (
        <div class="settings-lines">
          <input
            {...tie}
            name="lines"
            autocomplete="off"
            value={text}
            onInput={(e) => setText(e.currentTarget.value)}
          />
          <select
            aria-label={t('Add a line')}
            value=""
            onChange={(event) => setText([...namesIn(text), event.currentTarget.value].join(', '))}
          >
            <Options of={[['', t('Add a line')], ...others.map((line): [string, string] => [line, line])]} />
          </select>
        </div>
      )}
    </Field>
  );
}

/** What `LinesField` holds, or undefined if it is empty. */
export function linesOf(fields: FormData): string[] | undefined {
  const text = textOf(fields, 'lines');
  return text ? namesIn(text) : undefined;
}

/** A file as it was when it was chosen. */
export interface Chosen {
  name: string;
  bytes: Uint8Array<ArrayBuffer>;
}

interface FilePickerProps {
  chosen: Chosen | undefined;
  mostMiB: number;
  /** Gets the file, or the reason why it cannot be taken. */
  onChoose: (file: Chosen | Error) => void;
}

export function FilePicker({ chosen, mostMiB, onChoose }: FilePickerProps): VNode {
  const input = useRef<HTMLInputElement>(null);
  async function read(file: File): Promise<Chosen | Error> {
    const { name } = file;
    if (file.size > mostMiB * 2 ** 20)
      return new Error(t('{name} is over {most} MiB. Split it.', { name, most: mostMiB }));
    return file.arrayBuffer().then(
      (buffer) => ({ name, bytes: new Uint8Array(buffer) }),
      () => new Error(t('{name} cannot be read. Check that it is a file, and choose it again.', { name })),
    );
  }
  async function take(field: HTMLInputElement): Promise<void> {
    const [file] = field.files ?? [];
    if (file) onChoose(await read(file));
    // Otherwise the same file could not be chosen again once it has been mended.
    field.value = '';
  }
  return (
    <div class="actions start">
      <button type="button" onClick={() => input.current?.click()}>
        {t(chosen ? 'Choose another file' : 'Choose a file')}
      </button>
      <input ref={input} type="file" hidden onChange={(event) => void take(event.currentTarget)} />
      {chosen && <b class="settings-text">{chosen.name}</b>}
    </div>
  );
}

/** Copies the text of `source`. Outside HTTPS and loopback, a page has no `navigator.clipboard`. */
export async function copyFrom(source: HTMLElement): Promise<void> {
  getSelection()?.selectAllChildren(source);
  try {
    await navigator.clipboard.writeText(source.textContent ?? '');
  } catch {
    if (!document.execCommand('copy'))
      return toast(t('The browser refused. The text is selected: copy it by hand.'), 'bad');
  }
  toast(t('Copied.'));
}
