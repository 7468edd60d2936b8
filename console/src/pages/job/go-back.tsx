// Making an earlier version the job's definition again.

import { Fragment, type VNode } from 'preact';
import { useState } from 'preact/hooks';
import { useCaller } from '../../api/caller';
import { call, type Schema } from '../../api/client';
import { Action } from '../../ui/action';
import { DryRun } from '../../ui/dry-run';
import { warnOf } from '../../ui/toasts';
import { Dependants } from '../jobs/dependants';
import { type JobId, onceAt } from '../jobs/values';
import { Difference } from './difference-view';
import { restored, textsOf, type Version } from './stored';
import { t } from './words';

type Job = Schema<'Job'>;

/** If `job` is null, it is deleted, and this creates it again. */
export function GoBack({ id, job, version }: { id: JobId; job: Job | null; version: Version }): VNode | null {
  const [isChecked, setChecked] = useState(false);
  const seesPayloads = useCaller().seesPayloads(id.line);
  const body = restored(version, job, seesPayloads);
  const [now, then] = [textsOf(job ?? {}), textsOf(body)];
  if (job ? JSON.stringify(now) === JSON.stringify(then) : version.isWithheld) return null;
  const { number } = version;

  function write(isDry: boolean): Promise<Job> {
    if (!job) return call('post', isDry ? '/jobs/dry-run' : '/jobs', { body: { ...body, ...id } });
    const route = isDry ? '/jobs/{line}/{name}/dry-run' : '/jobs/{line}/{name}';
    return call('put', route, { path: id, body, headers: { 'If-Match': job.revision } });
  }

  async function work(): Promise<string> {
    warnOf((await write(false)).invalidated);
    return t('The job has the definition of version {number} again', { number });
  }

  const isNewTime = !job || onceAt(job) !== onceAt(body);
  return (
    <Action
      label={t(job ? 'Revert' : 'Restore')}
      about={t('to version {number}', { number })}
      title={t(job ? 'Revert to version {number}?' : 'Create the job again, as in version {number}?', { number })}
      line={id.line}
      needs={now.script === then.script ? 'operator' : 'admin'}
      small
      wide
      ready={isChecked}
      work={work}
    >
      {job && <p>{t('This makes a new version, with these changes. It does not pause or resume the job.')}</p>}
      <Difference label={t('Changes')} before={job ?? {}} after={body} otherwise="" />
      {job && !seesPayloads && (
        <p>{t('You are denied payloads, so the payload and the script stay as they are now.')}</p>
      )}
      {version.erasedAt && <p>{t('This version’s payload and script are erased, and do not come back.')}</p>}
      {job?.managed_by && (
        <p>{t('The job file {file} undoes this when it is next applied.', { file: job.managed_by })}</p>
      )}
      <DryRun about={[number, job?.revision]} ask={() => write(true)} onReady={setChecked}>
        {({ invalidated, preview }) => (
          <Fragment>
            {preview?.code === 'past' && isNewTime && !body.paused && (
              <p class="banner warn" role="alert">
                {t('Its time has passed, so it runs at once, unless it has already run for that time.')}
              </p>
            )}
            <Dependants invalidated={invalidated} />
          </Fragment>
        )}
      </DryRun>
    </Action>
  );
}
