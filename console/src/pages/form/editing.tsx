// The form itself, for a new job as for a stored one.

import type { Column } from 'tickline:columns';
import type { VNode } from 'preact';
import { useLayoutEffect, useState } from 'preact/hooks';
import { type Caller, useCaller } from '../../api/caller';
import { Problem } from '../../api/client';
import { cache, refresh } from '../../api/reads';
import { go, to } from '../../lib/address';
import { sentence } from '../../lib/language';
import { toast, warnOf } from '../../ui/toasts';
import { Prose } from '../../ui/values';
import { Control, type Lock } from './control';
import { useDraft } from './draft';
import { FIELDS, type Group, LATER_GROUPS, WHAT, WHEN } from './fields';
import { Examples, GroupCard, Suggestions, WarningsDialog } from './parts';
import { Preview } from './preview';
import { create, type JobId, type Outcome, update, type Warnings } from './saving';
import { type Edits, Fault, Sheet, type Values } from './values';
import { t } from './words';

interface EditingProps {
  /** Absent for a new job. */
  job?: JobId;
  /** The job as it is now, or what a new one starts from. */
  stored: Values;
  /** Names the draft. Give it as the `key` too. */
  subject: string;
  /** Where Cancel leads. */
  back: string;
}

/** Without a field, it stands by the buttons. */
interface Complaint {
  field?: string;
  message: string;
}

const controlOf = (name: string): HTMLElement | null => document.getElementById(`field-${name}`);

function lockOf({ name, kind }: Column, caller: Caller, job?: JobId): Lock | undefined {
  if (job && (name === 'line' || name === 'name')) return { why: t('It cannot change. Clone the job instead.') };
  if (job && (kind === 'json' || kind === 'script') && !caller.seesPayloads(job.line)) {
    return { why: t('You are denied payloads. It is kept as it is.'), isWithheld: true };
  }
  const mayWrite = kind !== 'script' || caller.may('admin', job?.line);
  return mayWrite ? undefined : { why: t('A script is code, so only an admin may change it.') };
}

function complaintOf(error: unknown): Complaint {
  const message = sentence(error instanceof Error ? error.message : String(error));
  if (!(error instanceof Problem)) return { field: error instanceof Fault ? error.field : undefined, message };
  const field = error.details.code === 'exists' ? 'name' : error.details.field;
  return { field: FIELDS.find(({ name }) => name === field)?.name, message };
}

/** A browser gives half a date as no date, which would clear the column. */
function checkDates(): void {
  const half = FIELDS.find(({ name }) => (controlOf(name) as HTMLInputElement | null)?.validity?.badInput);
  if (half) throw new Fault(half.name, t('This is not a whole date and time. Complete it, or clear each part.'));
}

export function Editing({ job, stored, subject, back }: EditingProps): VNode {
  const [caller, draft] = [useCaller(), useDraft(subject)];
  const [complaint, setComplaint] = useState<Complaint>();
  const [warnings, setWarnings] = useState<Warnings>();
  const [isBusy, setBusy] = useState(false);

  function sheetOf(edits: Edits): Sheet {
    // A draft may be older than the caller's rights.
    const locked = FIELDS.filter((field) => lockOf(field, caller, job)).map(({ name }) => name);
    return new Sheet(stored, Object.fromEntries(Object.entries(edits).filter(([name]) => !locked.includes(name))));
  }
  const sheet = sheetOf(draft.edits);

  useLayoutEffect(() => {
    const control = complaint?.field ? controlOf(complaint.field) : null;
    control?.closest('details')?.setAttribute('open', '');
    control?.focus();
    control?.scrollIntoView({ block: 'center' });
  }, [complaint]);

  const firstBlank = !job && (stored.line ? 'name' : 'line');
  useLayoutEffect(() => {
    // After the frame has given the focus to the page.
    if (firstBlank) queueMicrotask(() => controlOf(firstBlank)?.focus());
  }, [firstBlank]);

  function type(field: Column, text: string): void {
    draft.set(sheetOf(draft.latest()).typing(field, text));
    if (complaint?.field === field.name) setComplaint(undefined);
  }

  function settle(field: Column, keep: 'mine' | 'theirs'): void {
    const { [field.name]: mine, ...others } = sheet.edits;
    draft.set(keep === 'mine' && mine ? new Sheet(stored, others).typing(field, mine.text) : others);
    setComplaint(undefined);
    controlOf(field.name)?.focus();
  }

  function discard(): void {
    draft.set({});
    setComplaint(undefined);
  }

  function write(accepted?: Warnings): Promise<Outcome> {
    checkDates();
    const typed = sheetOf(draft.latest());
    if (job) return update(job, typed.edits, accepted);
    const line = typed.edits.line?.text.trim() ?? String(stored.line ?? '');
    if (!line || caller.may('operator', line)) return create(typed, accepted);
    throw new Fault('line', t('You may not create jobs on this line.'));
  }

  async function save(accepted?: Warnings): Promise<void> {
    if (isBusy) return;
    const here = location.hash;
    setBusy(true);
    setComplaint(undefined);
    setWarnings(undefined);
    try {
      const outcome = await write(accepted);
      if ('warnings' in outcome) return setWarnings(outcome.warnings);
      const { line, name, invalidated } = 'saved' in outcome ? outcome.saved : outcome.unchanged;
      toast(t('saved' in outcome ? (job ? 'Saved {name}' : 'Created {name}') : 'Nothing was changed', { name }));
      warnOf(invalidated);
      draft.set({});
      // Or the job's page, and this form, would first show it as it was.
      cache.removeQueries({ queryKey: ['job page', { line, name }] });
      cache.removeQueries({ queryKey: ['/jobs/{line}/{name}', { path: { line, name } }] });
      if (location.hash === here) go(to(['jobs', line, name]), { replace: true });
      else void refresh();
    } catch (error) {
      setComplaint(complaintOf(error));
    } finally {
      setBusy(false);
    }
  }

  const card = (group: Group): VNode => (
    <GroupCard key={group.title} group={group} sheet={sheet}>
      {group === WHEN && WHEN.fields[0] && <Examples onPick={type.bind(null, WHEN.fields[0])} />}
      <div class="fields">
        {group.fields.map((field) => (
          <Control
            key={field.name}
            field={field}
            sheet={sheet}
            lock={lockOf(field, caller, job)}
            isContested={!!job && sheet.isContested(field)}
            complaint={complaint?.field === field.name ? complaint.message : undefined}
            onType={(text) => type(field, text)}
            onSettle={(keep) => settle(field, keep)}
          />
        ))}
      </div>
    </GroupCard>
  );

  return (
    <form
      class="columns job-form"
      noValidate
      data-unsaved={Object.keys(sheet.edits).length > 0 || undefined}
      onSubmit={(event) => {
        event.preventDefault();
        void save();
      }}
    >
      <div class="stack">
        {draft.isRestored && (
          <div class="banner busy actions start" role="status">
            {t('What you typed here earlier is back, and is not saved yet.')}
            <button type="button" class="small" onClick={discard}>
              {t('Discard it')}
            </button>
          </div>
        )}
        {[WHAT, WHEN].map(card)}
      </div>
      <div class="form-side">
        <Preview sheet={sheet} isNew={!job} />
      </div>
      <div class="stack">
        {LATER_GROUPS.map(card)}
        <div class="actions start">
          {complaint && !complaint.field && (
            <p class="complaint" role="alert">
              <Prose text={complaint.message} />
            </p>
          )}
          <button type="submit" class="primary" aria-disabled={isBusy}>
            {t(job ? 'Save' : 'Create job')}
          </button>
          <a class="button" href={back} onClick={discard}>
            {t('Cancel')}
          </a>
        </div>
        <Suggestions />
        {warnings && (
          <WarningsDialog warnings={warnings} onBack={() => setWarnings(undefined)} onAccept={() => save(warnings)} />
        )}
      </div>
    </form>
  );
}
