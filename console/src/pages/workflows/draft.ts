// Edits that are not saved yet. A draft holds only differences, so it still fits after someone else's edit.

import type { Schema } from '../../api/client';
import { type Edge, idOf, isSame, jobOf, parentsOf, resolve, type Step } from './steps';

export interface Change extends Edge {
  /** False if the edge is removed. */
  isDrawn: boolean;
}

export interface Draft {
  /** Jobs that were added to the picture, each as `line/name`. */
  jobs: string[];
  changes: Change[];
}

export const EMPTY: Draft = { jobs: [], changes: [] };

function isInEffect({ parent, child, isDrawn }: Change, stored: Step[]): boolean {
  const step = stored.find((step) => idOf(step) === child);
  return !!step && parentsOf(step).includes(parent) === isDrawn;
}

/** A change that leads back to what is stored only takes back the earlier one. */
export function withChange(draft: Draft, change: Change, stored: Step[]): Draft {
  const others = draft.changes.filter((other) => !isSame(other, change));
  return { ...draft, changes: isInEffect(change, stored) ? others : [...others, change] };
}

/** Without those that someone else has made meanwhile. */
export function pendingOf(draft: Draft, stored: Step[]): Change[] {
  return draft.changes.filter((change) => !isInEffect(change, stored));
}

/** Entries that stay keep their spelling and their order. */
function dependsOn(step: Step, changes: Change[]): string[] {
  const own = changes.filter(({ child }) => child === idOf(step));
  if (own.length === 0) return step.depends_on;
  const kept = step.depends_on.filter((entry) => own.every(({ parent }) => parent !== resolve(entry, step.line)));
  const spelt = ({ parent }: Change): string => {
    const { line, name } = jobOf(parent);
    return line === step.line && !name.includes('/') ? name : parent;
  };
  return [...kept, ...own.filter(({ isDrawn }) => isDrawn).map(spelt)];
}

/** The steps as they would be once the draft is saved. */
export function applied(draft: Draft, stored: Step[]): Step[] {
  const [changes, known] = [pendingOf(draft, stored), new Set(stored.map(idOf))];
  return stored.map((step) => {
    const next = { ...step, depends_on: dependsOn(step, changes) };
    const parents = parentsOf(next).filter((parent) => known.has(parent));
    return next.depends_on === step.depends_on && parents.length === step.parents.length ? step : { ...next, parents };
  });
}

/** What to send to the server. */
export function editsOf(draft: Draft, stored: Step[]): Schema<'DependencyEdit'>['jobs'] {
  const changes = pendingOf(draft, stored);
  return stored
    .map((step) => ({ line: step.line, name: step.name, was: step.depends_on, depends_on: dependsOn(step, changes) }))
    .filter(({ was, depends_on }) => was !== depends_on);
}
