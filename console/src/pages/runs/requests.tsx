// What the run's page and the lists share of acting on runs.

import type { VNode } from 'preact';
import { call, outcomeOf, type Schema } from '../../api/client';
import { Action } from '../../ui/action';
import type { BulkFilters } from '../../ui/bulk';
import { NoteField, textOf } from '../../ui/field';
import { t } from './words';

type Run = Schema<'RunSummary'>;

/** Makes the request, from a dialog's `NoteField` and `LatestField`. */
export function ask(
  verb: 'retry' | 'cancel' | 'succeed' | 'discard',
  key: string,
  fields: FormData,
): Promise<Schema<'Request'>> {
  const [path, note] = [{ key }, textOf(fields, 'note')];
  if (verb === 'retry')
    return call('post', '/runs/{key}/retry', { path, body: { note, latest: fields.has('latest') } });
  return call('post', `/runs/{key}/${verb}`, { path, body: { note } });
}

export function LatestField(): VNode {
  return (
    <label class="run-choice">
      <input type="checkbox" name="latest" />
      {t('Use the latest definition of the job')}
    </label>
  );
}

export function DiscardWarning(): VNode {
  return (
    <p>{t('A discarded run leaves the dead letters. It stays failed in the history, and can still be retried.')}</p>
  );
}

/** Fits a row if `small`. */
export function Discard({ run, small }: { run: Run; small?: boolean }): VNode {
  return (
    <Action
      label={t('Discard')}
      look="danger"
      small={small}
      about={small ? run.key : undefined}
      line={run.line}
      hidden={run.state !== 'failed' || !!run.parent_key || run.discarded}
      work={(fields) => outcomeOf(ask('discard', run.key, fields))}
    >
      <code>{run.key}</code>
      <DiscardWarning />
      <NoteField />
    </Action>
  );
}

/** A bulk action picks jobs, where a list picks runs. */
export function JobsNow({ filters }: { filters: BulkFilters }): VNode | null {
  if (!filters.handler && !filters.tenant) return null;
  return (
    <p>{t('This goes by the handler and tenant that each job has now. The list goes by those that the run had.')}</p>
  );
}
