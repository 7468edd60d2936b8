import type { VNode } from 'preact';
import { fieldValue, ZONE } from '../../lib/time';
import { Field, textOf } from '../../ui/field';
import { t } from './words';

/** Without it, browsers take a year of six digits. */
export const LAST_TIME = '9999-12-31T23:59:59';

/** What a `datetime-local` field holds, as the API takes it. */
export function instantOf(value: string | undefined): string | undefined {
  return value ? new Date(value).toISOString() : undefined;
}

interface TimeFieldProps {
  label: string;
  name: string;
  hint?: string;
  required?: boolean;
  initial?: string;
  onChange?: (instant: string | undefined) => void;
}

export function TimeField({ label, name, hint, required, initial, onChange }: TimeFieldProps): VNode {
  return (
    <Field label={label} hint={`${hint ?? ''} ${t('In {zone}.', { zone: ZONE })}`}>
      {(tie) => (
        <input
          {...tie}
          type="datetime-local"
          step={1}
          max={LAST_TIME}
          name={name}
          required={required}
          defaultValue={initial && fieldValue(initial)}
          onChange={(event) => onChange?.(instantOf(event.currentTarget.value))}
        />
      )}
    </Field>
  );
}

/** A dialog's fields `from_at` and `to_at`. */
export function rangeOf(fields: FormData): { from_at?: string; to_at?: string } {
  return { from_at: instantOf(textOf(fields, 'from_at')), to_at: instantOf(textOf(fields, 'to_at')) };
}
