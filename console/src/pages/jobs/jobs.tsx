import { Fragment, type VNode } from 'preact';
import { useCaller } from '../../api/caller';
import type { Options, Schema } from '../../api/client';
import { to, useAddress } from '../../lib/address';
import { words } from '../../lib/codes';
import { Filter } from '../../ui/filters';
import { Card, Empty, Heading } from '../../ui/layout';
import { Paged } from '../../ui/paged';
import { SearchFilters, useSearch } from '../../ui/search-filters';
import { type Column, Table, useSelection } from '../../ui/table';
import { Ago, At, Badge, JobLink, Prose } from '../../ui/values';
import { AllThatMatch, TickedJobs } from './many';
import { JobBadge, keyOf, Timing } from './values';
import { t } from './words';

type Job = Schema<'JobSummary'>;
type JobQuery = NonNullable<Options<'get', '/jobs'>['query']>;

/** Each choice lists the jobs whose badge says so. The API's `state` knows nothing of pauses and open runs. */
const STATES = new Map<string, JobQuery>([
  ['scheduled', { state: 'scheduled', paused: false }],
  ['paused', { paused: true }],
  ['invalid', { state: 'invalid' }],
  ['done', { state: 'done', paused: false, open: false }],
  ['new', { state: 'new', paused: false }],
  ['open', { open: true }],
]);

const CHOICES: [string, string][] = [
  ['', t('Any state')],
  ...[...STATES.keys()].map((state): [string, string] => [
    state,
    state === 'open' ? t('with an open run') : words(state),
  ]),
];

function nameOf(job: Job): VNode {
  const about = [job.owner, ...(job.tags ?? []).map((tag) => `#${tag}`)].filter(Boolean).join(' · ');
  return (
    <div class="jobs-name">
      <JobLink line={job.line} name={job.name} />
      {about && <div class="muted">{about}</div>}
    </div>
  );
}

function stateOf(job: Job): VNode {
  return (
    <Fragment>
      <JobBadge job={job} /> {job.paused && job.state === 'invalid' && <Badge state="paused" />}
      {job.error && (
        <div class="muted jobs-error">
          <Prose text={job.error} />
        </div>
      )}
    </Fragment>
  );
}

/** An open run shows here, unless the job's own badge already stands for it. */
function lastRunOf({ state, paused, open_state: open, last_state: last }: Job): VNode | undefined {
  const shown = state === 'done' && !paused ? last : (open ?? last);
  return shown ? <Badge state={shown} /> : undefined;
}

function whenOf(job: Job): VNode {
  return (
    <div class="jobs-when">
      <Timing job={job} />
    </div>
  );
}

function nextOf({ next_fire_at: next }: Job): VNode | undefined {
  if (!next) return undefined;
  return (
    <Fragment>
      <Ago time={next} />
      <div class="muted">
        <At time={next} />
      </div>
    </Fragment>
  );
}

const COLUMNS: Column<Job>[] = [
  { title: t('Job'), cell: nameOf, sort: { ascending: 'name', descending: '-name' } },
  { title: t('State'), cell: stateOf },
  { title: t('Last run'), cell: lastRunOf },
  { title: t('Handler'), cell: (job) => job.handler },
  { title: t('When'), cell: whenOf },
  { title: t('Next'), cell: nextOf, look: 'number', sort: { ascending: 'next_fire' } },
];

export default function Jobs(): VNode {
  const [search, selection, caller] = [useSearch(), useSelection(), useCaller()];
  const { state, sort } = useAddress().query;
  const query = { ...search, ...(STATES.get(state ?? '') ?? { state }), sort } as JobQuery;
  const mayAct = caller.may('operator', search.line);
  const isFiltered = !!state || Object.keys(search).some((name) => name !== 'line');
  const empty = isFiltered ? (
    <Empty title={t('No job matches')}>{t('The search is for any part of a name, or of line/name.')}</Empty>
  ) : (
    <Empty title={t('No jobs yet')}>
      <Prose text={t('A job is made with “New job”, or by inserting a row into `tickline_jobs`.')} />
    </Empty>
  );
  return (
    <Fragment>
      <Heading title={t('Jobs')}>
        {mayAct && (
          <a class="button primary" href={to(['jobs', 'new'], { line: search.line })}>
            {t('New job')}
          </a>
        )}
      </Heading>
      <SearchFilters names={['state']}>
        <Filter label={t('State')} name="state" choices={CHOICES} />
      </SearchFilters>
      <Card>
        <Paged
          route="/jobs"
          options={{ query }}
          every={isFiltered || sort === 'next_fire' ? 30_000 : 3_000}
          empty={empty}
        >
          {(items) => (
            <Fragment>
              {mayAct && <TickedJobs items={items} selection={selection} />}
              <Table
                label={t('Jobs')}
                items={items}
                columns={COLUMNS}
                keyOf={keyOf}
                usualSort="name"
                selection={mayAct ? selection : undefined}
              />
              {mayAct && <AllThatMatch search={search} state={state} />}
            </Fragment>
          )}
        </Paged>
      </Card>
    </Fragment>
  );
}
