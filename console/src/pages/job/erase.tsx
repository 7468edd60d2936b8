// Erasing what a job's history holds of its users' data.

import type { VNode } from 'preact';
import { call, type Schema } from '../../api/client';
import { count } from '../../lib/time';
import { Action } from '../../ui/action';
import { Card, Facts } from '../../ui/layout';
import { type JobId, keyOf } from '../jobs/values';
import { t } from './words';

type Erasure = Schema<'Erasure'>;

export function Erase({ id, onErased }: { id: JobId; onErased: (erasure: Erasure) => void }): VNode {
  async function erase(): Promise<string> {
    onErased(await call('post', '/jobs/{line}/{name}/erase', { path: id }));
    return t('Erased');
  }
  return (
    <Action label={t('Erase history')} line={id.line} needs="admin" look="danger" small work={erase}>
      <p>
        {t(
          'This erases the payloads, scripts, results, errors and logs in the history of {job}. States and times stay.',
          { job: keyOf(id) },
        )}
      </p>
      <p>{t('The present definition is kept, so take a secret out of the job first.')}</p>
      <p>
        <strong>{t('It cannot be undone.')}</strong>
      </p>
    </Action>
  );
}

function counts(rows: [string, number][]): [string, string][] {
  return rows.filter(([, amount]) => amount > 0).map(([name, amount]) => [name, count(amount)]);
}

export function Erased({ erasure: { erased, kept }, onClose }: { erasure: Erasure; onClose: () => void }): VNode {
  const gone = counts([
    [t('Versions'), erased.versions],
    [t('Runs'), erased.runs],
    [t('Attempts'), erased.attempts],
    [t('Logs'), erased.logs],
    [t('Subtasks'), erased.subtasks],
    [t('Requests'), erased.requests],
    [t('Stored answers'), erased.replies],
    [t('Undecodable records'), erased.undecodable_records],
  ]);
  const versions = [kept.present_version ?? [], kept.versions].flat();
  const left = counts([
    [t('Open runs'), kept.open_runs],
    [t('Runs that later steps await'), kept.awaited_runs],
    [t('Pending requests'), kept.pending_requests],
    [t('Unsent alerts'), kept.unsent_alerts],
  ]);
  if (versions.length > 0)
    left.unshift([t('Versions in use'), versions.map((number) => t('Version {number}', { number })).join(', ')]);
  const close = (
    <button type="button" class="small" onClick={onClose}>
      {t('Close')}
    </button>
  );
  return (
    <Card title={t('Erased')} aside={close}>
      {gone.length > 0 ? <Facts of={gone} /> : <p class="job-remark muted">{t('There was nothing to erase.')}</p>}
      {left.length > 0 && <h3>{t('Kept, since it is still needed. Erase again when that is over.')}</h3>}
      {left.length > 0 && <Facts of={left} />}
    </Card>
  );
}
