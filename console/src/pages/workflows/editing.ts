// Holds a draft while it is drawn, and has the server check it.

import { useMemo, useState } from 'preact/hooks';
import { useCaller } from '../../api/caller';
import { call, Problem, type Schema } from '../../api/client';
import { absentAsNull, useLoad } from '../../api/reads';
import { toast } from '../../ui/toasts';
import { applied, type Change, type Draft, EMPTY, editsOf, pendingOf, withChange } from './draft';
import type { Pen } from './graph';
import { idOf, type JobId, jobOf, type Step } from './steps';
import { t } from './words';

type Edits = Schema<'DependencyEdit'>['jobs'];

export interface Editing extends Pen {
  /** As they would be once saved. */
  steps: Step[];
  edits: Edits;
  isDirty: boolean;
  /** The server's answer to a dry run of `edits`. */
  outcome?: Schema<'DependencyOutcome'>;
  /** Why there is no outcome, if none is on its way. */
  trouble?: string;
  /** Jobs that the draft names are still being read. */
  isReading: boolean;
  add: (job: JobId) => void;
  undo: (change: Change) => void;
}

/** Null while nothing is edited. The tab keeps it, so it outlasts a reload and a visit to another page. */
export function useDraft(job: JobId): [Draft | null, (draft: Draft | null) => void] {
  const key = JSON.stringify(['workflow draft', useCaller().me.name, idOf(job)]);
  const [draft, setDraft] = useState<Draft | null>(() => JSON.parse(sessionStorage.getItem(key) ?? 'null'));
  function keep(next: Draft | null): void {
    if (next?.changes.length || next?.jobs.length) sessionStorage.setItem(key, JSON.stringify(next));
    else sessionStorage.removeItem(key);
    setDraft(next);
  }
  return [draft, keep];
}

/** The workflows of these jobs, as one. A job that is gone is left out. */
async function readAround(ids: string[]): Promise<Step[]> {
  const steps = new Map<string, Step>();
  for (const id of ids) {
    if (steps.has(id)) continue;
    const workflow = await call('get', '/jobs/{line}/{name}/workflow', { path: jobOf(id) }).catch(absentAsNull);
    for (const step of workflow?.steps ?? []) steps.set(idOf(step), { ...step, run: null });
  }
  return [...steps.values()];
}

/** A refusal is an answer too, and no sign that the page is out of date. */
async function check(jobs: Edits, readAgain: () => void): Promise<Pick<Editing, 'outcome' | 'trouble'>> {
  try {
    return { outcome: await call('post', '/dependencies', { body: { dry_run: true, jobs } }) };
  } catch (error) {
    if (!(error instanceof Problem) || ![403, 404, 412, 422].includes(error.status)) throw error;
    if (error.status === 404 || error.status === 412) readAgain();
    return { trouble: error.message };
  }
}

interface Source {
  steps: Step[];
  readAgain: () => void;
}

export function useEditing(source: Source, draft: Draft | null, keep: (draft: Draft) => void): Editing | undefined {
  const caller = useCaller();
  const now = draft ?? EMPTY;
  // Besides the added jobs, these are the ones that someone else has cut off from this workflow meanwhile.
  const known = new Set(source.steps.map(idOf));
  const ends = now.changes.flatMap(({ parent, child, isDrawn }) => (isDrawn ? [parent, child] : [child]));
  const outside = [...new Set([...now.jobs, ...ends])].filter((id) => !known.has(id));
  const hasOutside = outside.length > 0;
  const around = useLoad(['workflows around', outside], () => readAround(outside), {
    enabled: hasOutside,
    every: 15_000,
    keepsLast: true,
  });
  const others = hasOutside ? around.data : undefined;
  const stored = useMemo(() => {
    const own = new Set(source.steps.map(idOf));
    return [...source.steps, ...(others ?? []).filter((step) => !own.has(idOf(step)))];
  }, [source.steps, others]);
  const steps = useMemo(() => applied(now, stored), [now, stored]);

  const isReading = hasOutside && (!around.data || around.isPlaceholderData);
  const edits = editsOf(now, stored);
  function readAgain(): void {
    source.readAgain();
    if (hasOutside) void around.refetch();
  }
  // Any step's parents and times bear on the outcome.
  const bearing = edits.length > 0 && stored.map((step) => [idOf(step), step.depends_on, step.schedule]);
  const checked = useLoad(['dependency check', edits, bearing], () => check(edits, readAgain), {
    enabled: edits.length > 0 && !isReading,
    every: 30_000,
  });
  if (!draft) return undefined;

  const changes = pendingOf(draft, stored);
  const { outcome, trouble = (checked.error ?? around.error)?.message } = checked.data ?? {};
  return {
    ...{ steps, edits, changes, outcome, trouble, isReading },
    isDirty: changes.length > 0 || draft.jobs.length > 0,
    faulty: [...(outcome?.faults ?? []), ...(outcome?.invalidated?.jobs ?? [])].map(idOf),
    add: (job) => keep({ ...draft, jobs: [...new Set([...draft.jobs, idOf(job)])] }),
    undo: (change) => keep({ ...draft, changes: draft.changes.filter((other) => other !== change) }),
    change: (change) => {
      const { line } = jobOf(change.child);
      if (caller.may('operator', line)) keep(withChange(draft, change, stored));
      else toast(t('Only an operator of {line} may change what its jobs wait for.', { line }), 'bad');
    },
  };
}
