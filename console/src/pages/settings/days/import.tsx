// Imports a file of holidays, after a dry run.

import { Fragment, type VNode } from 'preact';
import { useId, useState } from 'preact/hooks';
import { useCaller } from '../../../api/caller';
import { call, type Schema } from '../../../api/client';
import { go, to } from '../../../lib/address';
import { sentence } from '../../../lib/language';
import { Dialog } from '../../../ui/dialog';
import { Field, textOf } from '../../../ui/field';
import { toast, warnOf } from '../../../ui/toasts';
import { Check, type Chosen, FilePicker, Options } from '../shared/controls';
import { markedEncoding } from '../shared/decode';
import { usePreview } from '../shared/preview';
import { yearOf } from './dates';
import { NameField } from './editing';
import { USUAL, ValidUntilField, WeekdaysField, weekdaysOf } from './fields';
import { ImportPreview } from './import-preview';
import type { Fields } from './rules';
import { t } from './words';

type Imported = Schema<'CalendarImported'>;
type Target = Fields & { name: string };

const ENCODINGS = [
  'utf-8',
  'gbk',
  'gb18030',
  'big5',
  'shift_jis',
  'euc-kr',
  'windows-1252',
  'windows-1251',
  'utf-16le',
];

/** Browsers and the command line both decode by the Encoding Standard, so a file gives the same text in each. */
function decode(bytes: Uint8Array, label: string): string {
  let decoder: TextDecoder;
  try {
    decoder = new TextDecoder(label);
  } catch {
    throw new Error(
      t('The encoding {name} is unknown. Give a name such as gbk, big5 or windows-1252.', { name: label }),
    );
  }
  const name = markedEncoding(bytes) ?? decoder.encoding;
  try {
    return new TextDecoder(name, { fatal: true }).decode(bytes);
  } catch {
    throw new Error(
      t('The file is not text in {name}. Give its encoding, such as gbk from a Chinese Excel.', { name }),
    );
  }
}

function importOf(file: Chosen | undefined, fields: FormData): Schema<'CalendarImport'> {
  if (!file) throw new Error(t('Choose a file first.'));
  return {
    text: decode(file.bytes, textOf(fields, 'encoding') ?? 'utf-8'),
    replace: fields.has('replace'),
    valid_until: textOf(fields, 'valid_until'),
    weekdays: fields.has('sets_weekdays') ? weekdaysOf(fields) : undefined,
    date_order: textOf(fields, 'date_order') as Schema<'DateOrder'> | undefined,
    date_column: textOf(fields, 'date_column'),
    kind: textOf(fields, 'kind') as Schema<'DayKind'> | undefined,
    timezone: textOf(fields, 'timezone'),
  };
}

/** Each hint names its flag, since the server's refusals do. */
function ImportOptions({ weekdays }: { weekdays: string[] }): VNode {
  const [encodings, zones] = [useId(), useId()];
  const [setsWeekdays, setSetsWeekdays] = useState(false);
  return (
    <Fragment>
      <div class="fields">
        <Field label={t('Encoding')} hint={t('`--encoding`. A byte-order mark overrides it.')}>
          {(tie) => <input {...tie} name="encoding" list={encodings} placeholder="utf-8" autocomplete="off" />}
        </Field>
        <ValidUntilField
          hint={t('`--valid-until`. Empty leaves it as it is. Recurring events are expanded up to it.')}
        />
        <Field label={t('Date order')} hint={t('`--date-order`, for dates such as 03/05/2027.')}>
          {(tie) => (
            <select {...tie} name="date_order">
              <Options
                of={[
                  ['', t('As the file shows')],
                  ['dmy', t('Day, month, year')],
                  ['mdy', t('Month, day, year')],
                  ['ymd', t('Year, month, day')],
                ]}
              />
            </select>
          )}
        </Field>
        <Field label={t('Date column')} hint={t('`--date-column`: its heading, if several have dates.')}>
          {(tie) => <input {...tie} name="date_column" autocomplete="off" />}
        </Field>
        <Field label={t('Every entry is')} hint={t('`--kind`. It overrides what the file says.')}>
          {(tie) => (
            <select {...tie} name="kind">
              <Options
                of={[
                  ['', t('As the file shows')],
                  ['holiday', t('Day off')],
                  ['working', t('Make-up working day')],
                ]}
              />
            </select>
          )}
        </Field>
        <Field label={t('Time zone')} hint={t('`--timezone`, for events whose times are in UTC.')}>
          {(tie) => <input {...tie} name="timezone" list={zones} autocomplete="off" />}
        </Field>
      </div>
      <datalist id={encodings}>
        <Options of={ENCODINGS.map((name) => [name, name])} />
      </datalist>
      <datalist id={zones}>
        <Options of={Intl.supportedValuesOf('timeZone').map((zone) => [zone, zone])} />
      </datalist>
      <Check name="replace" label={t('Also delete the calendar’s days that the file lacks')} />
      <label>
        <input
          type="checkbox"
          name="sets_weekdays"
          onChange={(event) => setSetsWeekdays(event.currentTarget.checked)}
        />{' '}
        {t('Also set the working weekdays')}
      </label>
      <div hidden={!setsWeekdays}>
        <WeekdaysField initial={weekdays} />
      </div>
    </Fragment>
  );
}

function ImportDialog({ into, year, onClose }: ImportProps & { onClose: () => void }): VNode {
  const [file, setFile] = useState<Chosen>();
  const [name, setName] = useState('');
  const run = usePreview<Imported>(({ created, added, changed, removed, invalidated }) => [
    created,
    added,
    changed,
    removed,
    invalidated?.count,
  ]);

  function preview(fields: FormData): void {
    const path = { name: into?.name ?? textOf(fields, 'name') ?? '' };
    setName(path.name);
    void run.preview(async (dry_run) =>
      call('post', '/calendars/{name}/import', { path, body: { ...importOf(file, fields), dry_run } }),
    );
  }

  async function confirm(): Promise<void> {
    const done = await run.confirm?.();
    if (!done) return;
    const { added, changed, removed, days, invalidated } = done;
    toast(
      t('Imported into {name}: {added} added, {changed} changed, {removed} removed.', {
        name,
        added,
        changed,
        removed,
      }),
    );
    warnOf(invalidated);
    onClose();
    const years = days.map(({ day }) => yearOf(day));
    go(to(['calendars', name], { year: years.find((one) => one >= year) ?? years.at(-1) }), { replace: !!into });
  }

  function choose(chosen: Chosen | Error): void {
    setFile(chosen instanceof Error ? undefined : chosen);
    run.forget(chosen instanceof Error ? chosen : undefined);
  }

  return (
    <Dialog title={into ? t('Import into {name}', { name: into.name }) : t('Import a calendar')} wide onClose={onClose}>
      <form
        class="stack"
        onInput={() => run.forget()}
        onSubmit={(event) => {
          event.preventDefault();
          preview(new FormData(event.currentTarget));
        }}
      >
        <p class="muted">{t('The file is iCalendar or CSV, of 1 MiB at most. All of it is imported, or none.')}</p>
        {!into && <NameField hint={t('If there is no such calendar, it is created.')} />}
        <FilePicker chosen={file} mostMiB={1} onChoose={choose} />
        <ImportOptions weekdays={(into ?? USUAL).weekdays} />
        {run.error && (
          <p class="complaint" role="alert">
            {file ? sentence(run.error.message) : run.error.message}
          </p>
        )}
        {run.answer && <ImportPreview name={name} imported={run.answer} />}
        <div class="actions">
          <button type="button" onClick={onClose}>
            {t('Back')}
          </button>
          <button type="submit" class={run.confirm ? undefined : 'primary'} aria-disabled={run.isBusy}>
            {t('Preview')}
          </button>
          <button type="button" class="primary" disabled={!run.confirm} aria-disabled={run.isBusy} onClick={confirm}>
            {t('Import')}
          </button>
        </div>
      </form>
    </Dialog>
  );
}

interface ImportProps {
  /** Without it, the dialog asks for a name. */
  into?: Target;
  /** The page then goes to the first year from here on that the file has days in. */
  year: number;
}

export function Import(props: ImportProps): VNode | null {
  const [isOpen, setOpen] = useState(false);
  if (!useCaller().may('admin', null)) return null;
  return (
    <Fragment>
      <button type="button" onClick={() => setOpen(true)}>
        {t('Import')}
      </button>
      {isOpen && <ImportDialog {...props} onClose={() => setOpen(false)} />}
    </Fragment>
  );
}
