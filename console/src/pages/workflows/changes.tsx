// What a draft would change, what the server says of it, and the buttons that end it.

import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { call, Problem } from '../../api/client';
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

function Invalidated({ editing }: { editing: Editing }): VNode | null {
  const { count = 0, jobs = [] } = editing.outcome?.invalidated ?? {};
  const title = t('{count, plural, one {# other job} other {# other jobs}} would turn invalid', { count });
  return count > 0 ? <Faults title={title} of={jobs} /> : null;
}

function Verdict({ editing }: { editing: Editing }): VNode | null {
  const { edits, outcome, trouble } = editing;
  if (trouble) {
    return (
      <p class="complaint">
        <Prose text={sentence(trouble)} />
      </p>
    );
  }
  if (edits.length === 0) return null;
  if (!outcome) return <p class="muted">{t('Checking…')}</p>;
  if (outcome.faults.length > 0) return <Faults title={t('This cannot be saved')} of={outcome.faults} />;
  if (outcome.invalidated?.count) return <Invalidated editing={editing} />;
  return <p class="banner good">{t('Checked: this can be saved.')}</p>;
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
  const { changes, edits, outcome, isDirty } = editing;

  async function save(): Promise<string> {
    const saved = await call('post', '/dependencies', { body: { jobs: edits } }).catch((error: unknown) => {
      if (!(error instanceof Problem) || error.status !== 412) throw error;
      throw new Error(t('Someone changed this workflow meanwhile. Your changes are kept: look, and save again.'));
    });
    warnOf(saved.invalidated);
    await onSaved();
    return t('Saved the parents of {count, plural, one {# job} other {# jobs}}.', { count: saved.changed });
  }
  async function discard(): Promise<undefined> {
    onDiscard();
  }

  return (
    <Card title={t('Changes')}>
      <div class="stack flow-changes" data-unsaved={isDirty ? '' : undefined}>
        {changes.length === 0 && (
          <p class="muted">
            {t(
              'Drag from a step to the one that should run after it, and click an edge to remove it. Or choose a step, and change its parents and children below the graph.',
            )}
          </p>
        )}
        {changes.length > 0 && (
          <ul class="flow-list">
            {changes.map((change) => {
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
        )}
        <div aria-live="polite">
          <Verdict editing={editing} />
        </div>
        <div class="actions">
          <button type="button" onClick={() => setPicking(true)}>
            {t('Add a step')}
          </button>
          <Action label={t(isDirty ? 'Discard changes' : 'Stop editing')} line={undefined} work={discard}>
            {isDirty && <p>{t('The workflow stays as it is stored.')}</p>}
          </Action>
          <Action
            label={t('Save')}
            line={undefined}
            look="primary"
            wide
            disabled={edits.length === 0 || !outcome || outcome.faults.length > 0}
            work={save}
          >
            {!!outcome?.invalidated?.count && <Invalidated editing={editing} />}
          </Action>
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
    </Card>
  );
}
