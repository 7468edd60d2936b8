import type { VNode } from 'preact';
import { isRefusal } from '../../api/reads';
import { to } from '../../lib/address';
import { Card } from '../../ui/layout';
import { Failure } from '../../ui/loaded';
import { At } from '../../ui/values';
import { Picture, useWorkflow } from './picture';
import { idOf } from './steps';
import { t } from './words';

/** The workflow that a job is part of, for its page or that of one of its runs. Nothing if it stands alone. */
export function WorkflowCard({ line, name, runKey }: { line: string; name: string; runKey?: string }): VNode | null {
  const { data, error } = useWorkflow({ line, name }, runKey);
  // A run outlives its job.
  if (isRefusal(error)) return null;
  if (!data) return error && <Failure error={error} />;
  if (data.steps.every((step) => step.depends_on.length === 0)) return null;
  const own = idOf({ line, name });
  const aside = (
    <>
      {data.fire_at ? <At time={data.fire_at} /> : t('has not run yet')}
      <a class="button small" href={to(['workflows', line, name], { run_key: runKey, step: own })}>
        {t('Open the workflow')}
      </a>
    </>
  );
  return (
    <Card title={t('Workflow')} aside={aside}>
      <Picture steps={data.steps} truncated={data.truncated} current={own} home={own} />
    </Card>
  );
}
