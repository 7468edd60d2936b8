import type { ComponentChildren, VNode } from 'preact';
import { useId } from 'preact/hooks';
import { t } from '../lib/words';
import { Prose } from './values';

/** What ties a control to its label, hint and complaint. Spread it on the control. */
export interface Tie {
  id: string;
  'aria-describedby': string;
  'aria-invalid': boolean;
}

interface FieldProps {
  label: string;
  id?: string;
  hint?: string;
  complaint?: string;
  /** It takes both columns of `.fields`. */
  whole?: boolean;
  children: (tie: Tie) => ComponentChildren;
}

/** Such as `<Field label="Name">{(tie) => <input {...tie} name="name" />}</Field>`. */
export function Field({ label, id: given, hint, complaint, whole, children }: FieldProps): VNode {
  const made = useId();
  const id = given ?? made;
  return (
    <div class={whole ? 'field whole' : 'field'}>
      <label id={`${id}-label`} for={id}>
        {label}
      </label>
      {children({ id, 'aria-describedby': `${id}-about`, 'aria-invalid': !!complaint })}
      <div id={`${id}-about`}>
        {complaint && (
          <div class="complaint" role="alert">
            <Prose text={complaint} />
          </div>
        )}
        {hint && (
          <div class="hint">
            <Prose text={hint} />
          </div>
        )}
      </div>
    </div>
  );
}

/** Asks why, as the field `note`. */
export function NoteField(): VNode {
  return (
    <Field label={t('Note (optional)')} hint={t('It is kept in the audit.')}>
      {(tie) => <input {...tie} name="note" autocomplete="off" />}
    </Field>
  );
}

/** With `\n` for each line break, since a text area rewrites them. */
export function plain(text: unknown): string {
  return String(text ?? '').replace(/\r\n?/g, '\n');
}

/** A field's text without the space around it, or undefined if it is empty. */
export function textOf(fields: FormData, name: string): string | undefined {
  return String(fields.get(name) ?? '').trim() || undefined;
}
