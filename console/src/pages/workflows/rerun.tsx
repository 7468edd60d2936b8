// Running a workflow again, whole or from a step.

import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { useCaller } from '../../api/caller';
import { call, carriedOut, type Schema } from '../../api/client';
import { setFilters } from '../../lib/address';
import { Action } from '../../ui/action';
import { NoteField, textOf } from '../../ui/field';
import { Facts } from '../../ui/layout';
import { PayloadField, payloadOf } from '../../ui/payload-field';
import { At } from '../../ui/values';
import { descendantsOf, idOf, jobOf, nameIn, type Step } from './steps';
import { t } from './words';

type Workflow = Schema<'Workflow'>;

const MOST_NAMED = 12;

interface Plan {
  /** The job that the request names. */
  step: Step;
  /** The occurrence. Without one, it runs for the present time. */
  fireAt?: string | null;
  /** The steps that run with it. Without them, the whole workflow runs. */
  after?: string[];
}

/** It keeps the plan that it opened with, so that a new occurrence does not change what is being confirmed. */
function PlanFields(props: Plan): VNode {
  const [{ step, fireAt, after }] = useState(props);
  const names = after?.slice(0, MOST_NAMED).map((id) => nameIn(step.line, id));
  const more = (after?.length ?? 0) - MOST_NAMED;
  const listed = more > 0 ? t('{names} and {more} more', { names: names?.join(', '), more }) : names?.join(', ');
  return (
    <>
      <input type="hidden" name="job" value={idOf(step)} />
      <input type="hidden" name="fire_at" value={fireAt ?? ''} />
      <Facts
        of={[
          [t('Fire time'), fireAt ? <At key="at" time={fireAt} /> : t('Now')],
          [t('Runs'), after ? step.name : t('Every step, from the first')],
          [t('Then'), listed],
        ]}
      />
      <p>
        {t('Each step gets a new run with its present definition, even if it succeeded. The history keeps both.')}{' '}
        {t(after ? 'Later steps that are paused or invalid are left out.' : 'Paused and invalid steps are left out.')}
      </p>
      {useCaller().seesPayloads(step.line) && (
        <details class="flow-payload">
          <summary>{t('Another payload for {name}', { name: step.name })}</summary>
          <PayloadField />
        </details>
      )}
      <NoteField />
    </>
  );
}

function RunAction({ label, disabled, ...plan }: Plan & { label: string; disabled?: boolean }): VNode {
  async function work(fields: FormData): Promise<string> {
    const job = String(fields.get('job'));
    const body = {
      fire_at: textOf(fields, 'fire_at'),
      whole_workflow: !plan.after,
      payload: payloadOf(fields),
      note: textOf(fields, 'note'),
    };
    const page = location.hash;
    const { outcome, run_key } = await carriedOut(call('post', '/jobs/{line}/{name}/run', { path: jobOf(job), body }));
    // The steps above have no part in a rerun from a step, so only that step's own occurrences list it.
    if (run_key && location.hash === page) setFilters({ run_key, of: job });
    return outcome;
  }
  return (
    <Action label={label} line={plan.step.line} small={!!plan.after} disabled={disabled} work={work}>
      <PlanFields {...plan} />
    </Action>
  );
}

export function RerunFrom({ step, workflow }: { step: Step; workflow: Workflow }): VNode {
  const fireAt = step.run?.fire_at ?? workflow.fire_at;
  const label = t(fireAt ? 'Rerun from this step' : 'Run from this step');
  const caller = useCaller();
  const after = descendantsOf(idOf(step), workflow.steps).filter((id) => caller.may('operator', jobOf(id).line));
  return <RunAction label={label} step={step} fireAt={fireAt} after={after} />;
}

export function RunWhole({ workflow }: { workflow: Workflow }): VNode | null {
  const caller = useCaller();
  // The job that a request names runs even if it is paused, so one that is not is named.
  const isActive = ({ paused, state }: Step): boolean => !paused && state !== 'invalid';
  const rank = (step: Step): number => 4 * +isActive(step) + 2 * +!!step.run + +(step.parents.length === 0);
  const [step] = workflow.steps.filter(({ line }) => caller.may('operator', line)).sort((a, b) => rank(b) - rank(a));
  if (!step) return null;
  const [fireAt, disabled] = [step.run?.fire_at ?? workflow.fire_at, !isActive(step)];
  return (
    <>
      <RunAction label={t('Run all now')} step={step} disabled={disabled} />
      <RunAction label={t('Rerun all')} step={step} fireAt={fireAt} disabled={disabled || !fireAt} />
    </>
  );
}
