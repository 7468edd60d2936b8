// What a calendar says of a day, and how an edit is laid over someone else's.

import type { Schema } from '../../../api/client';

export type Day = Schema<'CalendarDay'>;
export type Fields = Pick<Schema<'CalendarSummary'>, 'weekdays' | 'valid_until' | 'description'>;
export type Content = Fields & { days: Day[] };

/** Only what a person has changed. A day that is null goes by its weekday again. */
export interface Edit {
  fields?: Partial<Fields>;
  days?: Map<string, Day | null>;
}

export function byDay(days: Day[]): Map<string, Day> {
  return new Map(days.map((entry) => [entry.day, entry]));
}

export function edited({ weekdays, valid_until, description, days }: Content, edit: Edit): Content {
  const all = [...new Map([...byDay(days), ...(edit.days ?? [])]).values()].filter((entry) => entry !== null);
  return { weekdays, valid_until, description, ...edit.fields, days: all.sort((a, b) => (a.day < b.day ? -1 : 1)) };
}

/** The parts of `edit` that someone has given a third value between `was` and `now`. */
export function clashes(was: Content, now: Content, edit: Edit): { fields: (keyof Fields)[]; days: string[] } {
  const isThird = (theirs: unknown, ...others: unknown[]): boolean =>
    others.every((other) => JSON.stringify(other ?? null) !== JSON.stringify(theirs ?? null));
  const gist = (entry?: Day | null): unknown => entry && [!!entry.working, entry.description ?? null];
  const [before, present] = [byDay(was.days), byDay(now.days)];
  const fields = Object.keys(edit.fields ?? {}) as (keyof Fields)[];
  return {
    fields: fields.filter((name) => isThird(now[name], was[name], edit.fields?.[name])),
    days: [...(edit.days ?? [])]
      .filter(([day, mine]) => isThird(gist(present.get(day)), gist(before.get(day)), gist(mine)))
      .map(([day]) => day),
  };
}

export interface Stretch extends Day {
  last: string;
}

/** Joins days that follow each other, and are alike in kind and note. `days` are in order. */
export function stretches(days: Day[]): Stretch[] {
  const found: Stretch[] = [];
  for (const entry of days) {
    const open = found.at(-1);
    const isAlike = open && !open.working === !entry.working && (open.description ?? '') === (entry.description ?? '');
    if (isAlike && Date.parse(entry.day) - Date.parse(open.last) === 864e5) open.last = entry.day;
    else found.push({ ...entry, last: entry.day });
  }
  return found;
}
