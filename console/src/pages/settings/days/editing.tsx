// The dialogs that change a calendar. Each is given the calendar as it was when the dialog opened.

import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { call, Problem, type Schema } from '../../../api/client';
import { go, to } from '../../../lib/address';
import { Action } from '../../../ui/action';
import { Field, textOf } from '../../../ui/field';
import { warnOf } from '../../../ui/toasts';
import { Choices } from '../shared/controls';
import { addDays, daysFrom, fullDay, LAST_DAY, shortDay, WEEKDAYS, weekdayOf } from './dates';
import { CalendarFields, changedFields, descriptionOf, kindOf, shown, TITLES, USUAL } from './fields';
import { byDay, type Content, clashes, type Edit, edited } from './rules';
import { t } from './words';

type Calendar = Schema<'Calendar'>;

const TRIES = 5;

function describeClashes(was: Content, now: Content, edit: Edit): string[] {
  const [{ fields, days }, present] = [clashes(was, now, edit), byDay(now.days)];
  const ofDay = (day: string): string =>
    [shortDay(day), kindOf(present.get(day)), present.get(day)?.description].filter(Boolean).join(' · ');
  return [...fields.map((name) => `${TITLES[name]} · ${shown(now, name)}`), ...days.map(ofDay)];
}

/** Lays an edit over the calendar as it is now. Someone's change to the same thing is told once before it is replaced. */
function useSave(was: Calendar): (edit: Edit) => Promise<string> {
  const [told] = useState(new Set<string>());
  return async (edit) => {
    const path = { name: was.name };
    for (let tries = 1; ; tries++) {
      const now = await call('get', '/calendars/{name}', { path });
      const news = describeClashes(was, now, edit).filter((clash) => !told.has(clash));
      for (const clash of news) told.add(clash);
      if (news.length > 0) {
        const warning = t('Someone has changed this meanwhile. Save again to replace what it says now:');
        throw new Error([warning, ...news].join('\n'));
      }
      try {
        const headers = { 'If-Match': now.revision ?? '' };
        warnOf((await call('put', '/calendars/{name}', { path, body: edited(now, edit), headers })).invalidated);
        return t('Saved {name}.', path);
      } catch (error) {
        if (!(error instanceof Problem && error.status === 412) || tries === TRIES) throw error;
      }
    }
  };
}

interface EditProps {
  calendar: Calendar;
  onClose: () => void;
}

export function EditFields({ calendar, onClose }: EditProps): VNode {
  const save = useSave(calendar);
  return (
    <Action
      label={t('Save')}
      title={t('Edit {name}', { name: calendar.name })}
      needs="admin"
      line={null}
      onClose={onClose}
      work={(fields) => save({ fields: changedFields(fields, calendar) })}
    >
      <CalendarFields initial={calendar} />
    </Action>
  );
}

export function EditDay({ calendar, day, onClose }: EditProps & { day: string }): VNode {
  const save = useSave(calendar);
  const entry = calendar.days.find((other) => other.day === day);
  const isWorked = calendar.weekdays.includes(WEEKDAYS[weekdayOf(day)] ?? '');
  const [kind, setKind] = useState((entry ? entry.working : !isWorked) ? 'working' : 'off');
  const kinds = { off: t('Day off'), working: t('Make-up working day'), usual: t('As its weekday') };

  function work(fields: FormData): Promise<string> {
    const [working, description] = [kind === 'working', descriptionOf(fields, entry?.description)];
    const days = daysFrom(day, textOf(fields, 'last') ?? day);
    return save({ days: new Map(days.map((day) => [day, kind === 'usual' ? null : { day, working, description }])) });
  }

  return (
    <Action label={t('Save')} title={fullDay(day)} needs="admin" line={null} onClose={onClose} work={work}>
      <Choices legend={t('This day is')}>
        {Object.entries(kinds).map(([value, title]) => (
          <label key={value}>
            <input
              type="radio"
              name="kind"
              checked={kind === value}
              autofocus={kind === value}
              onChange={() => setKind(value)}
            />{' '}
            {title}
          </label>
        ))}
      </Choices>
      <Field label={t('Note')}>
        {(tie) => (
          <textarea
            {...tie}
            name="description"
            rows={2}
            disabled={kind === 'usual'}
            defaultValue={entry?.description ?? ''}
          />
        )}
      </Field>
      <Field label={t('Last day (optional)')} hint={t('To set several days alike, up to a year of them.')}>
        {(tie) => (
          <input {...tie} type="date" name="last" min={day} max={day < '9999' ? addDays(day, 365) : LAST_DAY} />
        )}
      </Field>
      <p class="hint">{t('An edit reaches the runs that are already planned, but not the past.')}</p>
    </Action>
  );
}

export function NewCalendar(): VNode {
  async function work(fields: FormData): Promise<string> {
    const path = { name: textOf(fields, 'name') ?? '' };
    const body = { ...USUAL, ...changedFields(fields, USUAL) };
    warnOf((await call('put', '/calendars/{name}', { path, body, headers: { 'If-None-Match': '*' } })).invalidated);
    go(to(['calendars', path.name]));
    return t('Created {name}.', path);
  }
  return (
    <Action label={t('New calendar')} title={t('New calendar')} look="primary" needs="admin" line={null} work={work}>
      <NameField />
      <CalendarFields initial={USUAL} />
    </Action>
  );
}

export function NameField({ hint }: { hint?: string }): VNode {
  // A browser would read `.` and `..` in an address as steps between folders.
  const pattern = String.raw`(?!\s*\.{0,2}\s*$).*`;
  return (
    <Field label={t('Name')} hint={hint ?? t('Jobs name their calendar by it.')}>
      {(tie) => (
        <input
          {...tie}
          name="name"
          required
          pattern={pattern}
          title={t('More than spaces or dots')}
          autocomplete="off"
        />
      )}
    </Field>
  );
}

export function DeleteCalendar({ name, isInList }: { name: string; isInList?: boolean }): VNode {
  async function work(): Promise<string> {
    await call('delete', '/calendars/{name}', { path: { name } });
    if (!isInList) go(to(['calendars']), { replace: true });
    return t('Deleted {name}.', { name });
  }
  return (
    <Action
      label={t('Delete')}
      title={t('Delete {name}?', { name })}
      about={isInList ? name : undefined}
      small={isInList}
      look="danger"
      needs="admin"
      line={null}
      work={work}
    >
      <p>{t('Its days go with it, and this cannot be undone. A calendar that a job uses cannot be deleted.')}</p>
    </Action>
  );
}
