// A line's settings: how they read, and the dialogs that write them.

import type { VNode } from 'preact';
import { useRef, useState } from 'preact/hooks';
import { call, type Schema } from '../../api/client';
import { absentAsNull } from '../../api/reads';
import { go, to } from '../../lib/address';
import { count } from '../../lib/time';
import { Action } from '../../ui/action';
import { Field, plain, textOf } from '../../ui/field';
import type { Column } from '../../ui/table';
import { t } from './words';

type Settings = Omit<Schema<'LineSettings'>, 'line' | 'paused'>;

const USUAL: Settings = { retention: '7d', partitions: 12, log_bytes: 65_536, track_results: true };

export const SETTING_COLUMNS: Column<Settings>[] = [
  { title: t('Retention'), look: 'number', cell: ({ retention }) => retention },
  { title: t('Partitions'), look: 'number', cell: ({ partitions }) => count(partitions) },
  { title: t('Log size'), look: 'number', cell: ({ log_bytes: bytes }) => `${count(Math.round(bytes / 1024))} KiB` },
  { title: t('Results'), look: 'nowrap', cell: (line) => t(line.track_results ? 'Tracked' : 'Not tracked') },
  {
    title: t('Description'),
    look: 'wide',
    cell: ({ description }) => (description ? <div class="line-description">{description}</div> : null),
  },
];

/** `onOpen` gives the settings to start from. It is asked once, so that a refresh changes no field. */
function SettingFields({ onOpen }: { onOpen: () => Settings }): VNode {
  const [was] = useState(onOpen);
  return (
    <div class="fields">
      <Field label={t('Description')} whole>
        {(tie) => <textarea {...tie} name="description" rows={2} defaultValue={was.description ?? ''} />}
      </Field>
      <Field
        label={t('Retention')}
        hint={t('How long ended runs are kept, such as `30d` or `12h`. Older ones are removed for good.')}
      >
        {(tie) => <input {...tie} name="retention" required autocomplete="off" defaultValue={was.retention} />}
      </Field>
      <Field
        label={t('Partitions')}
        hint={t('Workers beyond this many get runs only when others are full. The topic grows, and never shrinks.')}
      >
        {(tie) => (
          <input {...tie} name="partitions" type="number" required min={1} max={1000} defaultValue={was.partitions} />
        )}
      </Field>
      <Field label={t('Log size in bytes')} hint={t('How much of each attempt’s log is kept, from 65536 to 4194304.')}>
        {(tie) => (
          <input
            {...tie}
            name="log_bytes"
            type="number"
            required
            min={2 ** 16}
            max={2 ** 22}
            defaultValue={was.log_bytes}
          />
        )}
      </Field>
      <Field
        label={t('Results')}
        hint={t('If they are not tracked, any Kafka consumer is a worker, and runs end as `delivered`.')}
      >
        {(tie) => (
          <select {...tie} name="track_results">
            <option value="true" selected={was.track_results}>
              {t('Tracked')}
            </option>
            <option value="false" selected={!was.track_results}>
              {t('Not tracked')}
            </option>
          </select>
        )}
      </Field>
    </div>
  );
}

/** Only what the person has changed, so that what someone else changed meanwhile stays. */
function changesOf(fields: FormData, was: Settings): Schema<'LineFields'> {
  const changed = <T,>(now: T, before: T): T | undefined => (now === before ? undefined : now);
  return {
    description: changed(plain(fields.get('description')), plain(was.description)),
    retention: changed(textOf(fields, 'retention') ?? '', was.retention.trim()),
    partitions: changed(Number(fields.get('partitions')), was.partitions),
    log_bytes: changed(Number(fields.get('log_bytes')), was.log_bytes),
    track_results: changed(fields.get('track_results') === 'true', was.track_results),
  };
}

export function EditLine({ line: present }: { line: Schema<'Line'> }): VNode {
  const [{ line }, opened] = [present, useRef<Settings>(present)];
  function onOpen(): Settings {
    opened.current = present;
    return present;
  }
  async function work(fields: FormData): Promise<string> {
    const body = changesOf(fields, opened.current);
    if (Object.values(body).every((value) => value === undefined)) return t('Nothing was changed');
    await call('patch', '/lines/{line}', { path: { line }, body });
    return t('Saved line {line}', { line });
  }
  const title = t('Settings of {line}', { line });
  return (
    <Action label={t('Edit')} submit={t('Save')} title={title} line={line} needs="admin" wide work={work}>
      <SettingFields onOpen={onOpen} />
    </Action>
  );
}

async function create(fields: FormData): Promise<string> {
  const line = textOf(fields, 'line') ?? '';
  if (!/^[a-z0-9-]{1,63}$/.test(line)) throw new Error(t('A name is 1 to 63 lower-case letters, digits or hyphens.'));
  // The same call changes a line that exists.
  if (await call('get', '/lines/{line}', { path: { line } }).catch(absentAsNull)) {
    throw new Error(t('Line {line} exists already. Choose another name, or edit it on its own page.', { line }));
  }
  const body = { ...changesOf(fields, USUAL), paused: fields.has('paused') };
  await call('patch', '/lines/{line}', { path: { line }, body });
  go(to(['lines', line]));
  return t('Created line {line}', { line });
}

export function NewLine(): VNode {
  const label = t('New line');
  return (
    <Action
      label={label}
      submit={t('Create')}
      title={label}
      line={undefined}
      needs="admin"
      look="primary"
      wide
      work={create}
    >
      <Field label={t('Name')} hint={t('Lower-case letters, digits and hyphens. It cannot be changed later.')}>
        {(tie) => <input {...tie} name="line" required autocomplete="off" autocapitalize="off" />}
      </Field>
      <SettingFields onOpen={() => USUAL} />
      <label>
        <input type="checkbox" name="paused" /> {t('Start paused')}
      </label>
    </Action>
  );
}
