import { Fragment, type VNode } from 'preact';
import type { Schema } from '../../api/client';
import { readOn, useLoad } from '../../api/reads';
import { setQuery, useAddress } from '../../lib/address';
import { absolute } from '../../lib/time';
import { Card, Empty } from '../../ui/layout';
import { Loaded } from '../../ui/loaded';
import { At, Badge, Withheld } from '../../ui/values';
import type { JobId } from '../jobs/values';
import { Difference } from './difference-view';
import { GoBack } from './go-back';
import { type Version, versionOf, withoutUsersData } from './stored';
import { t } from './words';

/** How many are shown at first, and how many more at each click. */
const STEP = 5;

interface Subject {
  id: JobId;
  job: Schema<'Job'> | null;
}

function Entry({ id, job, version, earlier }: Subject & { version: Version; earlier?: Version }): VNode {
  const { number, erasedAt } = version;
  const title = t('Version {number}', { number });
  // What is erased on one side was not removed or added by an edit.
  const isErased = !!(erasedAt || earlier?.erasedAt);
  const isWithheld = version.isWithheld || !!earlier?.isWithheld;
  const [before = {}, after = {}] = [earlier?.fields ?? {}, version.fields].map((fields) =>
    isErased ? withoutUsersData(fields) : fields,
  );
  return (
    <section class="job-version" aria-label={title}>
      <div class="actions start">
        <b>{title}</b>
        <span class="muted">
          <At time={version.createdAt} />
        </span>
        {job?.version === number && job.state !== 'new' && (
          <Badge state="present" tone="busy">
            {t('present')}
          </Badge>
        )}
        <GoBack id={id} job={job} version={version} />
      </div>
      <Difference
        label={t('Changes in version {number}', { number })}
        before={before}
        after={after}
        otherwise={t(isErased || isWithheld ? 'Nothing that can be shown has changed.' : 'No value has changed.')}
      />
      {erasedAt && (
        <p class="hint">{t('Its payload and script were erased on {time}.', { time: absolute(erasedAt) })}</p>
      )}
      {isErased && !erasedAt && (
        <p class="hint">{t('Payload and script are not compared, since the earlier ones are erased.')}</p>
      )}
      {!earlier && number > 1 && (
        <p class="hint">{t('Earlier versions are no longer kept, so this one is shown whole.')}</p>
      )}
      {isWithheld && <Withheld />}
    </section>
  );
}

export function VersionsCard({ id, job }: Subject): VNode {
  const wanted = Math.max(STEP, Math.floor(Number(useAddress().query.versions)) || 0);
  async function load(): Promise<{ versions: Version[]; shown: number }> {
    // One more, to compare the last one with.
    const options = { path: id, query: { limit: Math.min(20, wanted + 1) } };
    const { items } = await readOn('/jobs/{line}/{name}/versions', options, { least: wanted + 1, most: wanted });
    return { versions: items.map(versionOf), shown: wanted };
  }
  const read = useLoad(['versions', id, job?.version, wanted], load, { every: 30_000, keepsLast: true });
  return (
    <Card title={t('Versions')}>
      <Loaded read={read}>
        {({ versions, shown }) => (
          <Fragment>
            {versions.length === 0 && (
              <Empty title={t('No version')}>{t('A scanner stores one each time that the job changes.')}</Empty>
            )}
            {versions.slice(0, shown).map((version, place) => (
              <Entry key={version.number} id={id} job={job} version={version} earlier={versions[place + 1]} />
            ))}
            {versions.length > shown && (
              <div class="pager">
                <button type="button" onClick={() => setQuery({ versions: shown + STEP }, { replace: true })}>
                  {t('Show earlier versions')}
                </button>
              </div>
            )}
          </Fragment>
        )}
      </Loaded>
    </Card>
  );
}
