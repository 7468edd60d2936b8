// A job and its versions, brought to the form in which the API takes a job.

import { COLUMNS } from 'tickline:columns';
import type { Schema } from '../../api/client';
import { RawJson } from '../../api/json';
import { isWithheld } from '../../ui/values';
import type { Texts } from './difference';

export type Fields = Schema<'JobFields'>;

export interface Version {
  number: number;
  createdAt: string;
  fields: Fields;
  /** When it lost its payload and script. */
  erasedAt?: string;
  isWithheld: boolean;
}

/** A version keeps a list as its column's text, which SQL may have filled with anything. */
function listOf(text: string): string[] {
  try {
    const list: unknown = JSON.parse(text);
    return Array.isArray(list) && list.every((item) => typeof item === 'string') ? list : [text];
  } catch {
    return [text];
  }
}

export function versionOf(version: Schema<'JobVersion'>): Version {
  const stored = JSON.parse(version.definition.text);
  const columns = COLUMNS.map(({ name, kind }) => {
    const value = stored[name];
    return [name, kind === 'list' && typeof value === 'string' ? listOf(value) : value];
  });
  return {
    number: version.version,
    createdAt: version.created_at,
    fields: { ...Object.fromEntries(columns), payload: version.payload, null_payload: version.null_payload },
    erasedAt: stored.erased_at,
    isWithheld: isWithheld(version, 'payload') || isWithheld(stored, 'script'),
  };
}

export function textsOf(fields: Fields): Texts {
  const texts: Texts = {};
  for (const { name, usual } of COLUMNS) {
    const value = name === 'payload' && fields.null_payload ? 'null' : fields[name as keyof Fields];
    if (value == null || value === false || (Array.isArray(value) && value.length === 0)) continue;
    const text = value instanceof RawJson ? value.text : Array.isArray(value) ? JSON.stringify(value) : String(value);
    if (text !== usual) texts[name] = text;
  }
  return texts;
}

export function withoutUsersData(fields: Fields): Fields {
  return { ...fields, payload: undefined, null_payload: undefined, script: undefined };
}

/**
 * What going back to `version` writes. A pause and a job file's claim stay as they are now.
 *
 * So do the payload and the script, if the version's are erased or the caller is denied them.
 */
export function restored(version: Version, job: Schema<'Job'> | null, seesPayloads: boolean): Fields {
  if (!job) return version.fields;
  const { paused, managed_by, payload, null_payload, script } = job;
  const fields = { ...version.fields, paused, managed_by };
  if (!seesPayloads) return withoutUsersData(fields);
  return version.erasedAt ? { ...fields, payload, null_payload, script } : fields;
}
