// What the list can do to many jobs: to those that are ticked, or to all that match.

import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { useCaller } from '../../api/caller';
import { call, carriedOut } from '../../api/client';
import { BulkButton } from '../../ui/bulk';
import { NoteField, textOf } from '../../ui/field';
import type { Search } from '../../ui/search-filters';
import type { Selection } from '../../ui/table';
import { TickedAction, TickedBar } from '../../ui/ticked';
import { DeletionCheck } from './dependants';
import { type JobId, keyOf } from './values';
import { t } from './words';

function request(action: 'run' | 'cancel'): (job: JobId, fields: FormData) => Promise<unknown> {
  return ({ line, name }, fields) =>
    carriedOut(call('post', '/requests', { body: { action, line, name, note: textOf(fields, 'note') } }));
}

export function TickedJobs({ items, selection }: { items: JobId[]; selection: Selection }): VNode {
  const caller = useCaller();
  const [isChecked, setChecked] = useState(false);
  const rows = { items, keyOf, selection };
  const ticked = items.filter((job) => selection.keys.has(keyOf(job)));
  return (
    <TickedBar selection={{ ...selection, keys: new Set(ticked.map(keyOf)) }}>
      <TickedAction {...rows} label={t('Pause')} each={(path) => call('post', '/jobs/{line}/{name}/pause', { path })} />
      <TickedAction {...rows} label={t('Resume')} each={(path) => call('post', '/jobs/{line}/{name}/resume', { path })}>
        <p>{t('What was missed is not caught up.')}</p>
      </TickedAction>
      <TickedAction {...rows} label={t('Run now')} each={request('run')}>
        <p>{t('Each runs once, even if it is paused, and the jobs that depend on it follow.')}</p>
        <NoteField />
      </TickedAction>
      <TickedAction {...rows} label={t('Cancel runs')} each={request('cancel')}>
        <p>{t('This stops their open runs that are due, and those of the jobs that depend on them.')}</p>
        <NoteField />
      </TickedAction>
      <TickedAction
        {...rows}
        label={t('Delete')}
        look="danger"
        ready={isChecked}
        each={(path) => call('delete', '/jobs/{line}/{name}', { path })}
      >
        <p>{t('They will not run again. Their history stays.')}</p>
        <DeletionCheck jobs={ticked.filter(({ line }) => caller.may('operator', line))} onReady={setChecked} />
      </TickedAction>
    </TickedBar>
  );
}

const ON_ALL = [
  ['pause', t('Pause all')],
  ['resume', t('Resume all')],
  ['run', t('Run all')],
  ['cancel', t('Cancel all runs')],
] as const;

/** A bulk action takes no state, so under that filter it would reach jobs that are not listed. */
export function AllThatMatch({ search, state }: { search: Search; state?: string }): VNode {
  const possible = ON_ALL.filter(([action]) => !state || (state === 'paused' && action === 'resume'));
  return (
    <fieldset class="actions start padded jobs-matching" aria-label={t('All that match, on every page')}>
      <span class="muted">
        {possible.length > 0 ? t('All that match, on every page') : t('To act on all that match, choose “Any state”.')}
      </span>
      {possible.map(([action, label]) => (
        <BulkButton key={action} action={action} filters={search} label={label} small />
      ))}
    </fieldset>
  );
}
