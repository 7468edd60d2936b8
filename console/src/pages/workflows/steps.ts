// The steps of a workflow, and how they name each other.

import type { Schema } from '../../api/client';

export type Step = Schema<'WorkflowStep'>;

export interface JobId {
  line: string;
  name: string;
}

/** Each end is a `line/name`. */
export interface Edge {
  parent: string;
  child: string;
}

export function idOf({ line, name }: JobId): string {
  return `${line}/${name}`;
}

/** Reads a `line/name`. A line has no slash, but a name may. */
export function jobOf(id: string): JobId {
  const [line = '', ...name] = id.split('/');
  return { line, name: name.join('/') };
}

/** The `line/name` that an entry of `depends_on` stands for in a job of `line`, by the server's rule. */
export function resolve(entry: string, line: string): string {
  return /^[a-z0-9-]{1,63}\//.test(entry) ? entry : `${line}/${entry}`;
}

/** All that it names, also those that are gone or out of the caller's sight. */
export function parentsOf(step: Step): string[] {
  return [...new Set(step.depends_on.map((entry) => resolve(entry, step.line)))];
}

export function isSame(one: Edge, other: Edge): boolean {
  return one.parent === other.parent && one.child === other.child;
}

/** The steps below `id`, at any depth. */
export function descendantsOf(id: string, steps: Step[]): string[] {
  const found = new Set([id]);
  for (const parent of found) {
    for (const step of steps) if (step.parents.includes(parent)) found.add(idOf(step));
  }
  return [...found].slice(1);
}

/** Short where that is clear: a step of `line` goes by its name alone. */
export function nameIn(line: string, id: string): string {
  const job = jobOf(id);
  return job.line === line ? job.name : id;
}
