// Between a job's values and the texts in its form. What was not edited never passes through a text.

import type { Column } from 'tickline:columns';
import type { Schema } from '../../api/client';
import { RawJson, stringify } from '../../api/json';
import { jsonFault } from '../../ui/payload-field';
import { FIELDS, isTime } from './fields';
import { instantOf, knownZone, wallTime } from './wall-time';
import { t } from './words';

/** A job's values, by column. */
export type Values = Record<string, unknown>;

/** What was typed into a field, and the `markOf` its stored value when the typing began. */
export type Edits = Record<string, { text: string; over: string }>;

/** What is wrong with a field. */
export class Fault extends Error {
  constructor(
    readonly field: string,
    message: string,
  ) {
    super(message);
  }
}

/** The API has a flag to tell the payload `null` from none. Here it is JSON like any other. */
export function valuesOf(job: Schema<'Job'>): Values {
  const values: Values = Object.fromEntries(FIELDS.map(({ name }) => [name, (job as Values)[name]]));
  return job.null_payload ? { ...values, payload: new RawJson('null') } : values;
}

export function bodyOf(values: Values): Values {
  const isNull = values.payload instanceof RawJson && values.payload.text === 'null';
  return isNull ? { ...values, null_payload: true } : values;
}

/** For comparing values. It tells the payload `null` from no payload. */
const keyOf = (value: unknown): string => (value == null ? '' : stringify(value));

function textOf(field: Column, value: unknown, zone: string): string {
  const { kind, usual } = field;
  if (kind === 'flag') return String(value ?? usual === '1');
  if (value == null) return (Array.isArray(kind) && usual) || '';
  if (isTime(field)) return wallTime(value as string | number, zone);
  if (kind === 'json') return stringify(value);
  if (Array.isArray(value)) return value.join('\n');
  // A text area gives back each line end as one character.
  return kind === 'script' ? String(value) : String(value).replace(/\r\n?/g, '\n');
}

function timeOf({ name, kind }: Column, text: string, zone: string): number | string {
  if (!/^\d{4}-/.test(text)) throw new Fault(name, t('A year has at most four digits.'));
  const instant = instantOf(text, zone);
  if (instant !== undefined) return kind === 'millis' ? instant : new Date(instant).toISOString();
  throw new Fault(name, t('The clocks of {zone} skip that time. Choose an earlier or a later one.', { zone }));
}

function valueFrom(field: Column, typed: string, { stored, zone }: { stored: unknown; zone: string }): unknown {
  const [{ name, kind }, text] = [field, typed.trim()];
  if (!text) return null;
  if (isTime(field)) return timeOf(field, text, zone);
  switch (kind) {
    case 'flag':
      return text === 'true';
    case 'script':
      return typed;
    case 'list':
      return text.split('\n').flatMap((item) => item.trim() || []);
    case 'number':
      if (/^[+-]?\d{1,15}$/.test(text)) return Number(text);
      throw new Fault(name, t('Write a whole number of at most 15 digits, such as 3.'));
    case 'json': {
      const fault = jsonFault(typed);
      if (fault) throw new Fault(name, fault);
      return new RawJson(text);
    }
    default: {
      const lines = text.includes('\n') ? typed : text;
      return String(stored).includes('\r\n') ? lines.replaceAll('\n', '\r\n') : lines;
    }
  }
}

/** A job as it is stored, with what was typed over it. */
export class Sheet {
  /** The zone in which times are shown and typed: the job's. */
  readonly zone: string;

  constructor(
    readonly stored: Values,
    readonly edits: Edits,
  ) {
    this.zone = knownZone(edits.timezone?.text.trim() ?? String(stored.timezone ?? ''));
  }

  storedText(field: Column): string {
    return textOf(field, this.stored[field.name], this.zone);
  }

  text(field: Column): string {
    return this.edits[field.name]?.text ?? this.storedText(field);
  }

  /** Throws a `Fault` if what was typed is no such value. */
  value(field: Column): unknown {
    const [edit, stored] = [this.edits[field.name], this.stored[field.name]];
    return edit ? valueFrom(field, edit.text, { stored, zone: this.zone }) : (stored ?? null);
  }

  /** A typed time means something else in another zone, so the zone is a part of its mark. */
  markOf(field: Column): string {
    return `${keyOf(this.stored[field.name])} ${isTime(field) ? this.stored.timezone : ''}`;
  }

  /** The edits, with `text` typed into `field`. Typing back what is stored is no edit. */
  typing(field: Column, text: string): Edits {
    const { [field.name]: earlier, ...others } = this.edits;
    // An empty text that is stored looks like none, and clearing the field makes it none.
    if (text === this.storedText(field) && this.stored[field.name] !== '') return others;
    return { ...others, [field.name]: { text, over: earlier?.over ?? this.markOf(field) } };
  }

  /** Someone else has changed a field that was typed into, and not to the same. */
  isContested(field: Column): boolean {
    const edit = this.edits[field.name];
    return !!edit && edit.over !== this.markOf(field) && edit.text !== this.storedText(field);
  }

  /** The values that differ from the stored ones. Throws the first `Fault`. */
  changes(): Values {
    const edited = FIELDS.filter(({ name }) => this.edits[name]).map(
      (field) => [field.name, this.value(field)] as const,
    );
    return Object.fromEntries(edited.filter(([name, value]) => keyOf(value) !== keyOf(this.stored[name])));
  }
}
