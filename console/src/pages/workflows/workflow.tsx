import type { VNode } from 'preact';
import { useEffect } from 'preact/hooks';
import { useCaller } from '../../api/caller';
import type { Schema } from '../../api/client';
import { isRefusal, type Read } from '../../api/reads';
import { setQuery, to, useAddress } from '../../lib/address';
import { absolute } from '../../lib/time';
import { Card, Heading } from '../../ui/layout';
import { Loaded } from '../../ui/loaded';
import { At } from '../../ui/values';
import { Changes } from './changes';
import { EMPTY } from './draft';
import { useDraft, useEditing } from './editing';
import { GridCard, titleOf, useGrid } from './grid';
import { Picture, useWorkflow } from './picture';
import { RunWhole } from './rerun';
import { StepPanel } from './step-panel';
import { idOf, type JobId } from './steps';
import { t } from './words';

type Drawn = Schema<'Workflow'>;

function Trail({ line }: { line: string }): VNode {
  return (
    <>
      <a href={to(['workflows'])}>{t('Workflows')}</a> / <a href={to(['workflows'], { line })}>{line}</a>
    </>
  );
}

function OccurrenceChoice({ workflow, grid }: { workflow: Drawn; grid?: Schema<'WorkflowGrid'> }): VNode {
  const chosen = useAddress().query.run_key ?? '';
  const choices = new Map([
    ['', t('Latest')],
    ...(grid?.occurrences ?? []).map((o) => [o.run_key, titleOf(o)] as const),
  ]);
  if (!choices.has(chosen)) choices.set(chosen, workflow.fire_at ? absolute(workflow.fire_at) : chosen);
  return (
    <>
      {!chosen && (workflow.fire_at ? <At time={workflow.fire_at} /> : t('has not run yet'))}
      {chosen && !workflow.fire_at && t('That run is not in the history.')}
      <select
        aria-label={t('Occurrence')}
        value={chosen}
        onChange={(e) => setQuery({ run_key: e.currentTarget.value })}
      >
        {[...choices].map(([key, title]) => (
          <option key={key} value={key}>
            {title}
          </option>
        ))}
      </select>
    </>
  );
}

const choose = (step: string): void => setQuery({ step }, { replace: true });

function Shown({ job, read, workflow }: { job: JobId; read: Read<Drawn>; workflow: Drawn }): VNode {
  const [caller, { query }] = [useCaller(), useAddress()];
  const mayEdit = workflow.steps.some(({ line }) => caller.may('operator', line));
  const [draft, keep] = useDraft(job);
  const editing = useEditing({ steps: workflow.steps, readAgain: read.refetch }, mayEdit ? draft : null, keep);
  const grid = useGrid(job, workflow.steps);
  useEffect(() => {
    if (!query.edit) return;
    keep(draft ?? EMPTY);
    setQuery({ edit: undefined }, { replace: true });
  });

  const steps = editing?.steps ?? workflow.steps;
  const chosen = steps.find((step) => idOf(step) === query.step);
  const isAlone = steps.every((step) => step.depends_on.length === 0);
  const size = t('{count, plural, one {# step} other {# steps}}', { count: steps.length });
  return (
    <>
      <Heading title={job.name} trail={<Trail line={job.line} />} beside={<span class="muted">{size}</span>}>
        {!editing && !isAlone && !read.isPlaceholderData && <RunWhole workflow={workflow} />}
        {!editing && mayEdit && (
          <button type="button" class={isAlone ? 'primary' : undefined} onClick={() => keep(EMPTY)}>
            {t(isAlone ? 'Begin a workflow' : 'Edit')}
          </button>
        )}
      </Heading>
      {isAlone && !editing && (
        <p class="banner idle">{t('This job stands alone: it waits for no job, and none waits for it.')}</p>
      )}
      <Card title={t('Workflow')} aside={<OccurrenceChoice workflow={workflow} grid={grid.data} />}>
        <div class="flow-shown" aria-busy={read.isPlaceholderData}>
          <Picture
            steps={steps}
            truncated={workflow.truncated}
            current={chosen && idOf(chosen)}
            home={idOf(job)}
            onChoose={choose}
            pen={editing}
          />
          {chosen ? (
            <StepPanel step={chosen} workflow={{ ...workflow, steps }} pen={editing} />
          ) : (
            <p class="flow-panel flow-none muted">{t('Choose a step to see its run, its parents and its children.')}</p>
          )}
        </div>
      </Card>
      {editing ? (
        <Changes
          line={job.line}
          editing={editing}
          onAdded={(added) => choose(idOf(added))}
          onDiscard={() => keep(null)}
          onSaved={async () => {
            await read.refetch();
            keep(null);
          }}
        />
      ) : (
        <GridCard read={grid} job={job} steps={workflow.steps} />
      )}
    </>
  );
}

export default function Workflow({ line, name }: JobId): VNode {
  const job = { line, name };
  const read = useWorkflow(job, useAddress().query.run_key);
  return (
    <>
      {(!read.data || isRefusal(read.error)) && <Heading title={name} trail={<Trail line={line} />} />}
      <Loaded read={read}>{(workflow) => <Shown job={job} read={read} workflow={workflow} />}</Loaded>
    </>
  );
}
