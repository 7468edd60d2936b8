import type { Column } from 'tickline:columns';
import { Fragment, type VNode } from 'preact';
import { useRef } from 'preact/hooks';
import { Editor } from '../../ui/editor';
import { Field, type Tie } from '../../ui/field';
import { Scroll } from '../../ui/layout';
import { choiceOf, hintOf, isTime, labelOf } from './fields';
import type { Sheet } from './values';
import { t } from './words';

/** Why a field cannot be edited. A withheld one is not shown either. */
export interface Lock {
  why: string;
  isWithheld?: boolean;
}

interface ControlProps {
  field: Column;
  sheet: Sheet;
  lock?: Lock;
  complaint?: string;
  onType: (text: string) => void;
  /** Settles a field that someone else has changed too. */
  onSettle: (keep: 'mine' | 'theirs') => void;
}

/** Fields that the browser completes from the `datalist` of that id. */
const SUGGESTED = ['line', 'timezone', 'calendar'];

const isCode = ({ kind }: Column): boolean => kind === 'json' || kind === 'script';

function CodeControl({ field, sheet, complaint, onType, id }: ControlProps & { id: string }): VNode {
  const text = sheet.text(field);
  // The editor keeps its own text, so it starts again whenever the text changes from outside.
  const shown = useRef({ text, starts: 0 });
  if (shown.current.text !== text) shown.current = { text, starts: shown.current.starts + 1 };
  return (
    <Editor
      key={shown.current.starts}
      id={id}
      label={labelOf(field)}
      syntax={field.kind === 'json' ? 'json' : /^#!(?!.*sh\b)/.test(text) ? 'plain' : 'shell'}
      initial={text}
      complaint={complaint}
      onChange={(typed) => {
        shown.current.text = typed;
        onType(typed);
      }}
    />
  );
}

function Input(props: ControlProps & { tie: Tie }): VNode {
  const { field, sheet, lock, onType, tie } = props;
  const [{ name, kind, usual }, value] = [field, sheet.text(field)];
  const onInput = (event: { currentTarget: { value: string } }): void => onType(event.currentTarget.value);
  const common = { ...tie, value, onInput, readOnly: !!lock, spellcheck: false, autocomplete: 'off' };
  const rows = (least: number): number => Math.min(12, Math.max(least, value.split('\n').length));

  if (lock?.isWithheld) return <input {...tie} disabled placeholder={t('Withheld')} />;
  if (isCode(field)) return lock ? <textarea {...common} rows={rows(2)} /> : <CodeControl {...props} id={tie.id} />;
  if (kind === 'flag') {
    return (
      <input
        {...tie}
        type="checkbox"
        checked={value === 'true'}
        onChange={(event) => onType(String(event.currentTarget.checked))}
      />
    );
  }
  if (Array.isArray(kind)) {
    return (
      <select {...tie} value={value} onChange={onInput}>
        {[...new Set([usual ?? '', ...kind, value])].map((word) => (
          <option key={word} value={word}>
            {choiceOf(word) || t('Not set')}
          </option>
        ))}
      </select>
    );
  }
  if (isTime(field)) return <input {...common} type="datetime-local" step={1} max="9999-12-31T23:59:59" />;
  // A field of one line would drop the line breaks of what it is given.
  if (kind === 'list' || name === 'description' || sheet.storedText(field).includes('\n')) {
    return <textarea {...common} rows={rows(kind === 'list' ? 1 : 2)} />;
  }
  const list = SUGGESTED.includes(name) && !lock ? `suggested-${name}` : undefined;
  return <input {...common} list={list} placeholder={usual ?? undefined} autocapitalize="off" />;
}

function Contest({ field, sheet, onSettle }: ControlProps): VNode {
  const about = labelOf(field);
  return (
    <div class="banner warn form-contest" role="alert">
      {t('Someone has changed this meanwhile. It is now:')}
      <Scroll as="pre" label={t('What is stored')}>
        {sheet.storedText(field) || t('Not set')}
        {isTime(field) && ` (${sheet.zone})`}
      </Scroll>
      <div class="actions start">
        {(['mine', 'theirs'] as const).map((keep) => {
          const label = t(keep === 'mine' ? 'Keep mine' : 'Take theirs');
          return (
            <button
              key={keep}
              type="button"
              class="small"
              aria-label={`${label}: ${about}`}
              onClick={() => onSettle(keep)}
            >
              {label}
            </button>
          );
        })}
      </div>
    </div>
  );
}

/** A column's control, with its label and all that is said about it. */
export function Control(props: ControlProps & { isContested: boolean }): VNode {
  const { field, sheet, lock } = props;
  return (
    <Field
      id={`field-${field.name}`}
      label={labelOf(field)}
      hint={lock?.why ?? hintOf(field, sheet.zone)}
      complaint={props.complaint}
      whole={isCode(field) || field.name === 'description'}
    >
      {(tie) => (
        <Fragment>
          <Input {...props} tie={tie} />
          {props.isContested && <Contest {...props} />}
        </Fragment>
      )}
    </Field>
  );
}
