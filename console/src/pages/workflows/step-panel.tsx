// The chosen step in words. While editing, it does by keyboard and by tap what a drag does in the graph.

import type { VNode } from 'preact';
import { useRef } from 'preact/hooks';
import { useCaller } from '../../api/caller';
import type { Schema } from '../../api/client';
import { setQuery, to } from '../../lib/address';
import { words } from '../../lib/codes';
import { between } from '../../lib/time';
import { textOf } from '../../ui/field';
import { Facts } from '../../ui/layout';
import { ErrorText, RunBadge } from '../../ui/runs';
import { At, Badge, isWithheld, Progress, Prose, Withheld } from '../../ui/values';
import type { Pen } from './graph';
import { RerunFrom } from './rerun';
import { type Edge, idOf, jobOf, nameIn, parentsOf, type Step } from './steps';
import { conditionOf, t } from './words';

interface KinProps {
  kind: 'parent' | 'child';
  step: Step;
  steps: Step[];
  pen?: Pen;
}

function Kin({ kind, step, steps, pen }: KinProps): VNode {
  const [caller, chooser] = [useCaller(), useRef<HTMLSelectElement>(null)];
  const [id, ids] = [idOf(step), steps.map(idOf)];
  const kin = kind === 'parent' ? parentsOf(step) : steps.filter(({ parents }) => parents.includes(id)).map(idOf);
  const edgeTo = (other: string): Edge =>
    kind === 'parent' ? { parent: other, child: id } : { parent: id, child: other };
  const mayChange = (other: string): boolean => !!pen && caller.may('operator', jobOf(edgeTo(other).child).line);
  const choices = ids.filter((other) => other !== id && !kin.includes(other) && mayChange(other));
  const adding = t(kind === 'parent' ? 'Add a parent' : 'Add a child');
  return (
    <div class="flow-kin">
      {kin.length === 0 && <span class="muted">{t('None')}</span>}
      {kin.map((other) => (
        <span key={other} class="flow-chip">
          {ids.includes(other) ? (
            <button type="button" onClick={() => setQuery({ step: other }, { replace: true })}>
              {nameIn(step.line, other)}
            </button>
          ) : (
            <span>
              {other} <span class="muted">{t('(not in this graph)')}</span>
            </span>
          )}
          {mayChange(other) && (
            <button
              type="button"
              class="danger"
              aria-label={t(kind === 'parent' ? 'Remove the parent {name}' : 'Remove the child {name}', {
                name: nameIn(step.line, other),
              })}
              onClick={() => {
                pen?.change({ ...edgeTo(other), isDrawn: false });
                chooser.current?.focus();
              }}
            >
              ×
            </button>
          )}
        </span>
      ))}
      {(choices.length > 0 || kin.some(mayChange)) && (
        <form
          onSubmit={(event) => {
            event.preventDefault();
            const other = textOf(new FormData(event.currentTarget), 'other');
            if (other) pen?.change({ ...edgeTo(other), isDrawn: true });
            event.currentTarget.reset();
          }}
        >
          <select ref={chooser} class="small" name="other" aria-label={adding} required>
            <option value="">{t('Choose a step')}</option>
            {choices.map((other) => (
              <option key={other} value={other}>
                {nameIn(step.line, other)}
              </option>
            ))}
          </select>
          <button type="submit" class="small">
            {adding}
          </button>
        </form>
      )}
    </div>
  );
}

function RunOf({ run }: { run: Schema<'RunSummary'> }): VNode {
  return (
    <>
      <div class="flow-kin">
        <RunBadge run={run} />
        <At time={run.fire_at} />
        {run.reason && <span class="muted">{words(run.reason)}</span>}
        {run.state === 'running' && run.progress && <Progress {...run.progress} />}
      </div>
      {run.error && <ErrorText cause={run.cause} error={run.error} />}
      {run.state === 'failed' && isWithheld(run, 'error') && <Withheld />}
    </>
  );
}

interface StepPanelProps {
  step: Step;
  /** With the steps as the graph shows them. */
  workflow: Schema<'Workflow'>;
  pen?: Pen;
}

export function StepPanel({ step, workflow, pen }: StepPanelProps): VNode {
  const { run } = step;
  const kin = { step, steps: workflow.steps, pen };
  return (
    <section class="flow-panel" aria-label={t('Chosen step')}>
      <div class="card-title">
        <h2>
          <span class="muted">{step.line}/</span>
          {step.name}
        </h2>
        {step.state === 'invalid' && <Badge state="invalid" />}
        {step.paused && <Badge state="paused" />}
        <div class="actions">
          {run && (
            <a class="button small" href={to(['runs', run.key])}>
              {t('Open the run')}
            </a>
          )}
          <a class="button small" href={to(['jobs', step.line, step.name])}>
            {t('Open the job')}
          </a>
          {!pen && <RerunFrom step={step} workflow={workflow} />}
        </div>
      </div>
      <Facts
        of={[
          [t('Fault'), step.error && <Prose key="fault" text={step.error} />],
          [t('Run'), run ? <RunOf key="run" run={run} /> : t('no run')],
          [t('Took'), between(run?.started_at, run?.finished_at)],
          [t('Handler'), <code key="handler">{step.handler}</code>],
          [t('Schedule'), step.schedule && <code key="schedule">{step.schedule}</code>],
          [t('Condition'), step.depends_on.length > 0 && conditionOf(step.run_if)],
          [t('Parents'), <Kin key="parents" kind="parent" {...kin} />],
          [t('Children'), <Kin key="children" kind="child" {...kin} />],
        ]}
      />
    </section>
  );
}
