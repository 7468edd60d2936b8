// Applies a job file, after a dry run.

import { Fragment, type VNode } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import { type Caller, useCaller } from '../../../api/caller';
import { call, type Schema } from '../../../api/client';
import { Editor } from '../../../ui/editor';
import { Field } from '../../../ui/field';
import { Card } from '../../../ui/layout';
import { Check, type Chosen, FilePicker } from '../shared/controls';
import { markedEncoding } from '../shared/decode';
import { usePreview } from '../shared/preview';
import { Outcome, Refusal } from './outcome';
import { t } from './words';

/** What was typed outlasts a visit to another page, but not its caller's sign-out. */
const drafts = new WeakMap<Caller, string>();

/** For quoting alone: the server gets a chosen file's own bytes, and judges its encoding. */
function linesIn(bytes: Uint8Array): string[] {
  return new TextDecoder(markedEncoding(bytes)).decode(bytes).split(/\r\n?|\n/);
}

export function Apply(): VNode {
  const caller = useCaller();
  const [text, setText] = useState(drafts.get(caller) ?? '');
  const [file, setFile] = useState<Chosen>();
  const [sent, setSent] = useState<string[]>([]);
  const run = usePreview<Schema<'Applied'>>(({ changes, invalidated }) => [changes, invalidated?.count]);
  const result = useRef<HTMLDivElement>(null);
  const { answer, error } = run;
  useEffect(() => {
    if (answer || error) result.current?.focus();
  }, [answer, error]);

  function type(typed: string): void {
    drafts.set(caller, typed);
    setText(typed);
    run.forget();
  }

  function choose(chosen?: Chosen | Error): void {
    setFile(chosen instanceof Error ? undefined : chosen);
    run.forget(chosen instanceof Error ? chosen : undefined);
  }

  function preview(fields: FormData): void {
    if (run.isBusy) return;
    if (!file && !text.trim()) {
      run.forget(new Error(t('Choose a file, or paste one.')));
      return;
    }
    const bytes = file?.bytes ?? new TextEncoder().encode(text);
    const body = new Blob([bytes], { type: 'application/toml' });
    const options = { prune: fields.has('prune'), take_over: fields.has('take_over'), file: file?.name };
    setSent(linesIn(bytes));
    void run.preview((dry_run) => call('post', '/apply', { query: { ...options, dry_run }, body }));
  }

  const mayApply = caller.may('operator');
  const hasChanges = !!answer && answer.created + answer.changed + answer.deleted > 0;
  return (
    <Fragment>
      <Card title={t(mayApply ? 'Apply a job file' : 'Check a job file')}>
        <form
          class="stack job-file-form"
          data-unsaved={(!!text.trim() && answer?.dry_run !== false) || undefined}
          onSubmit={(event) => {
            event.preventDefault();
            preview(new FormData(event.currentTarget));
          }}
        >
          <p class="muted">
            {t(
              'A job file is TOML that describes jobs, lines, limits and calendars. All of it is applied, or none. A key that it leaves out goes back to its default.',
            )}
          </p>
          <div class="actions start">
            <FilePicker chosen={file} mostMiB={4} onChoose={choose} />
            {file && (
              <button type="button" onClick={() => choose()}>
                {t('Paste instead')}
              </button>
            )}
          </div>
          {!file && (
            <Field label={t('Or paste it')}>
              {({ id }) => <Editor id={id} label={t('Or paste it')} syntax="plain" initial={text} onChange={type} />}
            </Field>
          )}
          <div class="stack" onInput={() => run.forget()}>
            <Check
              name="prune"
              label={t('Prune')}
              hint={t('`--prune`: delete the jobs that have this file’s `managed_by` and are no longer in it.')}
            />
            <Check
              name="take_over"
              label={t('Take over')}
              hint={t('`--take-over`: change jobs that have another `managed_by`, and give them this file’s.')}
            />
          </div>
          <div class="actions start">
            <button type="submit" class={run.confirm ? undefined : 'primary'} aria-disabled={run.isBusy}>
              {t('Preview')}
            </button>
            <span class="hint">
              {t(mayApply ? 'A preview changes nothing.' : 'A preview changes nothing. Applying takes an operator.')}
            </span>
          </div>
        </form>
      </Card>
      <div ref={result} class="stack job-file-result" tabIndex={-1}>
        {error && <Refusal error={error} source={sent} />}
        {answer && (
          <Outcome applied={answer} source={sent}>
            {mayApply && run.confirm && hasChanges && (
              <button
                type="button"
                class={answer.deleted ? 'danger' : 'primary'}
                aria-disabled={run.isBusy}
                onClick={run.confirm}
              >
                {answer.deleted
                  ? t('Apply, and delete {count, plural, one {# job} other {# jobs}}', { count: answer.deleted })
                  : t('Apply')}
              </button>
            )}
          </Outcome>
        )}
      </div>
    </Fragment>
  );
}
