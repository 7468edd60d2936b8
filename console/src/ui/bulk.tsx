// Bulk actions, which the server carries out on all that matches some filters.

import { type ComponentChildren, Fragment, type VNode } from 'preact';
import { useState } from 'preact/hooks';
import { call, type Schema } from '../api/client';
import { refresh } from '../api/reads';
import { Action } from './action';
import { t } from './bulk-words';
import { DryRun } from './dry-run';
import { NoteField, textOf } from './field';
import { Scroll } from './layout';
import { toast } from './toasts';

type Bulk = Schema<'BulkAction'>;
export type BulkFilters = Omit<Schema<'BulkFields'>, 'action' | 'everything' | 'dry_run' | 'latest' | 'note'>;

const KINDS = {
  pause: {
    label: 'Pause',
    would: 'This pauses {jobs, plural, one {# job} other {# jobs}}.',
    did: 'Paused {jobs, plural, one {# job} other {# jobs}}.',
  },
  resume: {
    label: 'Resume',
    would: 'This resumes {jobs, plural, one {# job} other {# jobs}}. What was missed is not caught up.',
    did: 'Resumed {jobs, plural, one {# job} other {# jobs}}.',
  },
  run: {
    label: 'Run now',
    would: 'This runs {jobs, plural, one {# job} other {# jobs}} once, now. Paused and invalid jobs are left out.',
    did: 'Started {runs, plural, one {# run} other {# runs}}.',
  },
  cancel: {
    label: 'Cancel runs',
    would:
      'This cancels {runs, plural, one {# run} other {# runs}} of {jobs, plural, one {# job} other {# jobs}}, and any later steps.',
    did: 'Cancelled {runs, plural, one {# run} other {# runs}}.',
  },
  replay: {
    label: 'Replay',
    would:
      'This replays {runs, plural, one {# dead letter} other {# dead letters}} of {jobs, plural, one {# job} other {# jobs}}.',
    did: 'Replayed {runs, plural, one {# run} other {# runs}}.',
  },
  discard: {
    label: 'Discard',
    would:
      'This discards {runs, plural, one {# dead letter} other {# dead letters}} of {jobs, plural, one {# job} other {# jobs}}.',
    did: 'Discarded {runs, plural, one {# run} other {# runs}}.',
  },
} as const;

export type BulkKind = keyof typeof KINDS;
export const BULK_KINDS = Object.keys(KINDS) as BulkKind[];

function isKind(action: string): action is BulkKind {
  return action in KINDS;
}

export function bulkLabel(action: string): string {
  return isKind(action) ? t(KINDS[action].label) : action;
}

/** What an action has done so far, and what was refused. */
export function bulkOutcome({ action, jobs, runs, refused, refusal }: Bulk): string {
  const done = isKind(action) ? t(KINDS[action].did, { jobs, runs }) : '';
  if (!refused) return done;
  const values = { count: refused, why: refusal };
  return `${done} ${t('{count, plural, one {# request was} other {# requests were}} refused: {why}', values)}`;
}

/** The API refuses an empty filter, and wants `everything` in place of none. */
function fieldsOf(action: BulkKind, filters: BulkFilters): Schema<'BulkFields'> {
  const given = Object.entries(filters).filter(([, value]) => value);
  const picksJobs = given.some(([name]) => name !== 'from_at' && name !== 'to_at');
  return { action, ...Object.fromEntries(given), everything: !picksJobs };
}

/** Tells how the action ends, on whatever page the person is by then. */
async function follow(started: Bulk): Promise<void> {
  let bulk = started;
  for (let reads = 0; bulk.state === 'running' && bulk.id != null; reads++) {
    await new Promise((resolve) => setTimeout(resolve, reads < 8 ? 250 : 2_000));
    bulk = await call('get', '/bulk-actions/{id}', { path: { id: bulk.id } });
    if (reads === 7 && bulk.state === 'running') tellOfBackground();
  }
  toast(bulkOutcome(bulk), bulk.refused ? 'bad' : 'good');
  void refresh();
}

function tellOfBackground(): void {
  toast(t('It goes on in the background. Follow or stop it under Bulk actions.'));
}

function Count({ action, counted }: { action: BulkKind; counted: Bulk }): VNode {
  const { jobs, runs, selection, sample } = counted;
  return (
    <Fragment>
      <p role="status">
        <strong>{jobs > 0 ? t(KINDS[action].would, { jobs, runs }) : t('Nothing that matches needs this.')}</strong>
      </p>
      <p class="muted">
        {t('Selection:')} {selection}
      </p>
      {jobs > 0 && <Names label={t('The jobs')} names={sample ?? []} count={jobs} />}
    </Fragment>
  );
}

/** The first `names` of `count` things that a dialog is about. */
export function Names({ label, names, count }: { label: string; names: string[]; count: number }): VNode {
  return (
    <div class="names">
      <Scroll label={label}>
        <ul>
          {names.map((name) => (
            <li key={name}>{name}</li>
          ))}
          {count > names.length && (
            <li class="muted">{t('and {count, number} more', { count: count - names.length })}</li>
          )}
        </ul>
      </Scroll>
    </div>
  );
}

interface BulkButtonProps {
  action: BulkKind;
  /** With none, it takes every job of the caller's lines. */
  filters: BulkFilters;
  /** By default the action's name. */
  label?: string;
  look?: 'primary' | 'danger';
  small?: boolean;
  disabled?: boolean;
  about?: string;
  /** Shown in the dialog, below the count. */
  children?: ComponentChildren;
}

/** Counts by a dry run, asks, starts the action and follows it to its end. */
export function BulkButton({ action, filters, label, children, ...looks }: BulkButtonProps): VNode {
  const [isReady, setReady] = useState(false);
  const asked = fieldsOf(action, filters);
  const count = (): Promise<Bulk> => call('post', '/bulk-actions', { body: { ...asked, dry_run: true } });

  async function start(fields: FormData): Promise<undefined> {
    const body = { ...asked, latest: fields.has('latest'), note: textOf(fields, 'note') };
    follow(await call('post', '/bulk-actions', { body })).catch(tellOfBackground);
  }

  return (
    <Action {...looks} label={label ?? bulkLabel(action)} line={filters.line || undefined} ready={isReady} work={start}>
      <DryRun about={asked} ask={count} isWorthDoing={({ jobs }) => jobs > 0} onReady={setReady}>
        {(counted) => <Count action={action} counted={counted} />}
      </DryRun>
      {children}
      {action === 'replay' && (
        <label>
          <input type="checkbox" name="latest" /> {t('Use each job’s present definition')}
        </label>
      )}
      <NoteField />
    </Action>
  );
}
