// The pages that create, clone and edit a job.

import { Fragment, type VNode } from 'preact';
import { useCaller } from '../../api/caller';
import { call, Problem, type Schema } from '../../api/client';
import { useLoad, useRead } from '../../api/reads';
import { to, useAddress } from '../../lib/address';
import { sentence } from '../../lib/language';
import { ZONE } from '../../lib/time';
import { Empty, Heading } from '../../ui/layout';
import { Loaded } from '../../ui/loaded';
import { isWithheld, Prose } from '../../ui/values';
import { Editing } from './editing';
import type { JobId } from './saving';
import { valuesOf } from './values';
import { t } from './words';

const JOBS = to(['jobs']);
const pageOf = ({ line, name }: JobId): string => to(['jobs', line, name]);

function Notice({ text, tone = 'warn' }: { text: string; tone?: 'warn' | 'bad' }): VNode {
  return (
    <p class={`banner ${tone}`}>
      <Prose text={text} />
    </p>
  );
}

function New({ line }: { line?: string }): VNode {
  const operated = useCaller().rights.filter(({ role }) => role !== 'viewer');
  const stored = { line: line ?? (operated.length === 1 ? operated[0]?.line : null), timezone: ZONE };
  return <Editing subject="new" stored={stored} back={JOBS} />;
}

function Clone({ source }: { source: JobId }): VNode {
  const mayScript = useCaller().may('admin', source.line);
  const load = (): Promise<Schema<'Job'>> => call('get', '/jobs/{line}/{name}', { path: source });
  const read = useLoad(['clone', source], load, { every: false });
  const subject = `clone ${pageOf(source)}`;
  return (
    <Loaded read={read}>
      {(job) => {
        // No file has the copy, and a file that prunes would delete it.
        const own = { name: `${job.name}-copy`, managed_by: null, script: mayScript ? job.script : null };
        return (
          <Fragment>
            {isWithheld(job, 'payload', 'script') && (
              <Notice text={t('You are denied payloads, so the payload and the script are not copied.')} />
            )}
            {job.script && !mayScript && (
              <Notice text={t('The script is not copied, since only an admin may write one.')} />
            )}
            <Editing key={subject} subject={subject} stored={{ ...valuesOf(job), ...own }} back={pageOf(source)} />
          </Fragment>
        );
      }}
    </Loaded>
  );
}

function Edit({ id }: { id: JobId }): VNode {
  const read = useRead('/jobs/{line}/{name}', { path: id }, { every: 5_000 });
  // The form outlives its job, so that what was typed can be copied.
  const isDeleted = !!read.data && read.error instanceof Problem && read.error.status === 404;
  return (
    <Loaded read={isDeleted ? ({ ...read, error: null } as typeof read) : read}>
      {(job) => (
        <Fragment>
          {isDeleted && <Notice tone="bad" text={t('Someone has deleted this job, so it cannot be saved.')} />}
          {job.error && <Notice tone="bad" text={t('The job is invalid. {cause}', { cause: sentence(job.error) })} />}
          {job.managed_by && (
            <Notice
              text={t(
                'This job comes from the job file “{file}”. Its next apply undoes what you change here, except a pause.',
                {
                  file: job.managed_by,
                },
              )}
            />
          )}
          <Editing job={id} subject={pageOf(id)} stored={valuesOf(job)} back={pageOf(id)} />
        </Fragment>
      )}
    </Loaded>
  );
}

export default function JobForm({ job }: { job?: JobId }): VNode {
  const { line, clone_line, clone_name } = useAddress().query;
  const source = !job && clone_line && clone_name ? { line: clone_line, name: clone_name } : undefined;
  const about = job ?? source;
  const mayWrite = useCaller().may('operator', job?.line);
  return (
    <Fragment>
      <Heading
        title={about ? t(job ? 'Edit {name}' : 'Clone {name}', { name: about.name }) : t('New job')}
        trail={about ? <a href={pageOf(about)}>{`${about.line}/${about.name}`}</a> : <a href={JOBS}>{t('Jobs')}</a>}
      />
      {!mayWrite ? (
        <Empty title={t(job ? 'You may not edit this job' : 'You may not create jobs')}>
          {t('That takes the role of operator on the job’s line. Ask an admin for it.')}
        </Empty>
      ) : job ? (
        <Edit id={job} />
      ) : source ? (
        <Clone source={source} />
      ) : (
        <New line={line || undefined} />
      )}
    </Fragment>
  );
}
