import { Fragment, type VNode } from 'preact';
import { call, Problem, type Schema } from '../../api/client';
import { isRefusal, useLoad } from '../../api/reads';
import { to } from '../../lib/address';
import { Heading } from '../../ui/layout';
import { Loaded } from '../../ui/loaded';
import { Badge } from '../../ui/values';
import { JobBadge, type JobId } from '../jobs/values';
import { WorkflowCard } from '../workflows/card';
import { MainActions, OtherActions } from './actions';
import { DefinitionCard } from './definition';
import { ChangesCard, RunsCard } from './history';
import { TrendCard } from './trend';
import { VersionsCard } from './versions';
import { WhyCard } from './why';
import { t } from './words';

async function hasHistory(id: JobId): Promise<boolean> {
  const lists = await Promise.all([
    call('get', '/jobs/{line}/{name}/versions', { path: id, query: { limit: 1 } }),
    call('get', '/runs', { query: { ...id, limit: 1 } }),
    call('get', '/changes', { query: { ...id, limit: 1 } }),
  ]);
  return lists.some(({ items }) => items.length > 0);
}

/** Null if the job is deleted and its history is left. */
async function find(id: JobId): Promise<(Schema<'Job'> & Pick<Schema<'JobSummary'>, 'open_state'>) | null> {
  try {
    const job = await call('get', '/jobs/{line}/{name}', { path: id });
    if (job.state !== 'done') return job;
    const { items } = await call('get', '/jobs', { query: id });
    return { ...job, open_state: items[0]?.open_state };
  } catch (error) {
    if (error instanceof Problem && error.status === 404 && (await hasHistory(id))) return null;
    throw error;
  }
}

export default function Job({ line, name }: JobId): VNode {
  const id = { line, name };
  const read = useLoad(['job page', id], () => find(id));
  const found = isRefusal(read.error) ? undefined : read.data;
  const trail = (
    <Fragment>
      <a href={to(['jobs'])}>{t('Jobs')}</a> / <a href={to(['jobs'], { line })}>{line}</a>
    </Fragment>
  );
  return (
    <Fragment>
      <Heading
        title={name}
        trail={trail}
        beside={found ? <JobBadge job={found} /> : found === null && <Badge state="deleted" />}
      >
        {found && <MainActions job={found} />}
      </Heading>
      <Loaded read={read}>
        {(job) => (
          <Fragment>
            <OtherActions id={id} job={job} />
            <WhyCard id={id} exists={!!job} />
            {job && <WorkflowCard line={line} name={name} />}
            <div class="columns">
              <div class="stack">
                <TrendCard line={line} name={name} />
                <RunsCard id={id} />
              </div>
              <div class="stack">
                {job && <DefinitionCard job={job} />}
                <ChangesCard id={id} />
              </div>
            </div>
            <VersionsCard id={id} job={job} />
          </Fragment>
        )}
      </Loaded>
    </Fragment>
  );
}
