// A calendar's fields other than its days.

import { Fragment, type VNode } from 'preact';
import { Field, plain, textOf } from '../../../ui/field';
import { Choices } from '../shared/controls';
import { FIRST_DAY, LAST_DAY, shortDay, WEEKDAYS, weekdayName } from './dates';
import type { Day, Fields } from './rules';
import { t } from './words';

export const USUAL: Fields = { weekdays: WEEKDAYS.slice(0, 5) };

export const TITLES: Record<keyof Fields, string> = {
  weekdays: t('Working weekdays'),
  valid_until: t('Valid until'),
  description: t('Description'),
};

export function shown(fields: Fields, name: keyof Fields): string {
  if (name === 'weekdays') return fields.weekdays.map((day) => weekdayName(day)).join(t(', ')) || t('None');
  if (name === 'valid_until') return fields.valid_until ? shortDay(fields.valid_until) : t('No end');
  return fields.description || t('None');
}

export function kindOf(entry: Day | undefined): string {
  return t(entry ? (entry.working ? 'Make-up working day' : 'Day off') : 'As its weekday');
}

export function WeekdaysField({ initial }: { initial: string[] }): VNode {
  return (
    <Choices legend={TITLES.weekdays}>
      {WEEKDAYS.map((day) => (
        <label key={day}>
          <input type="checkbox" name="weekdays" value={day} defaultChecked={initial.includes(day)} />{' '}
          {weekdayName(day)}
        </label>
      ))}
    </Choices>
  );
}

export function weekdaysOf(fields: FormData): string[] {
  return fields.getAll('weekdays').map(String);
}

export function ValidUntilField({ initial, hint }: { initial?: string | null; hint: string }): VNode {
  return (
    <Field label={TITLES.valid_until} hint={hint}>
      {(tie) => (
        <input {...tie} type="date" name="valid_until" min={FIRST_DAY} max={LAST_DAY} defaultValue={initial ?? ''} />
      )}
    </Field>
  );
}

export function CalendarFields({ initial }: { initial: Fields }): VNode {
  return (
    <Fragment>
      <WeekdaysField initial={initial.weekdays} />
      <ValidUntilField
        initial={initial.valid_until}
        hint={t('The last day that it speaks for. A job that needs a later day turns invalid. Empty means no end.')}
      />
      <Field label={TITLES.description}>
        {(tie) => <textarea {...tie} name="description" rows={2} defaultValue={initial.description ?? ''} />}
      </Field>
    </Fragment>
  );
}

/** The text area `description`. Untouched, it gives back `stored` exactly, though a browser rewrites line ends. */
export function descriptionOf(fields: FormData, stored: string | null = null): string | null {
  const typed = plain(fields.get('description'));
  return typed === plain(stored) ? stored : typed.trim() || null;
}

/** Those of `CalendarFields` that differ from `initial`. */
export function changedFields(fields: FormData, initial: Fields): Partial<Fields> {
  const typed: Fields = {
    weekdays: weekdaysOf(fields),
    valid_until: textOf(fields, 'valid_until') ?? null,
    description: descriptionOf(fields, initial.description),
  };
  const differs = (name: keyof Fields): boolean =>
    JSON.stringify(typed[name]) !== JSON.stringify(initial[name] ?? null);
  return Object.fromEntries(Object.entries(typed).filter(([name]) => differs(name as keyof Fields)));
}
