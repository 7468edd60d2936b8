// What a draft would change, what the server says of it, and the buttons that end it.

import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { call, Problem } from '../../api/client';
import type { Tone } from '../../lib/codes';
import { sentence } from '../../lib/language';
import { Action } from '../../ui/action';
import { Card } from '../../ui/layout';
import { warnOf } from '../../ui/toasts';
import { Badge, Prose } from '../../ui/values';
import type { Change } from './draft';
import type { Editing } from './editing';
import { JobPicker } from './job-picker';
import { Faults } from './picture';
import { idOf, type JobId, nameIn } from './steps';
import { t } from './words';

function remarkOn({ child, isDrawn }: Change, { steps, isReading }: Editing): string | undefined {
  const step = steps.find((step) => idOf(step) === child);
  if (!step) return isReading ? undefined : t('That job no longer exists, so this change is left out.');
  if (isDrawn || step.depends_on.length > 0 || step.schedule) return undefined;
  return t('It has no parent left and no schedule, so nothing will start it regularly.');
}

function harmOf(count: number): string {
  return t('{count, plural, one {# other job} other {# other jobs}} would turn invalid', { count });
}

function verdictOf({ edits, outcome, trouble }: Editing): [Tone, string] {
  if (trouble) return ['bad', sentence(trouble)];
  if (edits.length === 0) return ['idle', ''];
  if (!outcome) return ['idle', t('Checking…')];
  if (outcome.faults.length > 0) return ['bad', t('This cannot be saved. The list of changes says why.')];
  if (outcome.invalidated?.count) return ['warn', harmOf(outcome.invalidated.count)];
  return ['good', t('Checked: this can be saved.')];
}

function ChangeList({ line, editing }: { line: string; editing: Editing }): VNode {
  return (
    <ul class="flow-list">
      {editing.changes.map((change) => {
        const edge = `${nameIn(line, change.parent)} → ${nameIn(line, change.child)}`;
        return (
          <li key={`${change.parent}\n${change.child}`}>
            <Badge state="" tone={change.isDrawn ? 'good' : 'warn'}>
              {t(change.isDrawn ? 'added' : 'removed')}
            </Badge>
            <span>
              {edge} <span class="muted">{remarkOn(change, editing)}</span>
            </span>
            <button
              type="button"
              class="small"
              aria-label={`${t('Undo')} ${edge}`}
              onClick={() => editing.undo(change)}
            >
              {t('Undo')}
            </button>
          </li>
        );
      })}
    </ul>
  );
}

interface ChangesProps {
  line: string;
  editing: Editing;
  onAdded: (job: JobId) => void;
  /** Reads the workflow again, and ends the editing. */
  onSaved: () => Promise<void>;
  onDiscard: () => void;
}

export function Changes({ line, editing, onAdded, onSaved, onDiscard }: ChangesProps): VNode {
  const [isPicking, setPicking] = useState(false);
  const [isOvertaken, setOvertaken] = useState(false);
  const { changes, edits, outcome, isDirty } = editing;
  const [faults, harm] = [outcome?.faults ?? [], outcome?.invalidated];
  const harmed = !!harm?.count && <Faults title={harmOf(harm.count)} of={harm.jobs} />;
  const [tone, verdict] = verdictOf(editing);

  async function save(): Promise<string | undefined> {
    const saved = await call('post', '/dependencies', { body: { jobs: edits } }).catch((error: unknown) => {
      if (error instanceof Problem && error.status === 412) return null;
      throw error;
    });
    setOvertaken(!saved);
    if (!saved) return undefined;
    warnOf(saved.invalidated);
    await onSaved();
    return t('Saved the parents of {count, plural, one {# job} other {# jobs}}.', { count: saved.changed });
  }
  async function discard(): Promise<undefined> {
    onDiscard();
  }

  return (
    <>
      <Card title={t('Changes')}>
        <div class="stack flow-changes">
          {changes.length > 0 ? (
            <ChangeList line={line} editing={editing} />
          ) : (
            <p class="muted">
              {t(
                'Drag from a step to the one that should run after it, and click an edge to remove it. Or choose a step, and change its parents and children below the graph.',
              )}
            </p>
          )}
          {faults.length > 0 ? <Faults title={t('What must be mended first')} of={faults} /> : harmed}
        </div>
      </Card>
      <div class="card flow-bar" data-unsaved={isDirty ? '' : undefined}>
        <div class="actions start">
          <Action
            label={t('Save')}
            line={undefined}
            look="primary"
            wide
            disabled={edits.length === 0 || !outcome || faults.length > 0}
            work={save}
          >
            {harmed}
          </Action>
          <button type="button" onClick={() => setPicking(true)}>
            {t('Add a step')}
          </button>
          <Action label={t(isDirty ? 'Discard changes' : 'Stop editing')} line={undefined} work={discard}>
            {isDirty && <p>{t('The workflow stays as it is stored.')}</p>}
          </Action>
        </div>
        <div aria-live="polite">
          {isOvertaken && (
            <p class="warn">
              {t('Someone changed this workflow meanwhile. Your changes are kept: look, and save again.')}
            </p>
          )}
          <p class={tone}>
            <Prose text={verdict} />
          </p>
        </div>
      </div>
      {isPicking && (
        <JobPicker
          title={t('Add a step')}
          taken={editing.steps.map(idOf)}
          onClose={() => setPicking(false)}
          onPick={(job) => {
            editing.add(job);
            onAdded(job);
            setPicking(false);
          }}
        />
      )}
    </>
  );
}
