// Small parts of the form.

import type { ComponentChildren, VNode } from 'preact';
import { useState } from 'preact/hooks';
import { useCaller } from '../../api/caller';
import { useRead } from '../../api/reads';
import { Dialog } from '../../ui/dialog';
import { useLineNames } from '../../ui/filters';
import { Card } from '../../ui/layout';
import { JobLink, Prose } from '../../ui/values';
import type { Group } from './fields';
import type { Warnings } from './saving';
import type { Sheet } from './values';
import { t } from './words';

export function GroupCard(props: { group: Group; sheet: Sheet; children: ComponentChildren }): VNode {
  const { group, sheet, children } = props;
  const [startsOpen] = useState(() =>
    group.fields.some((field) => !['', 'false', field.usual].includes(sheet.text(field))),
  );
  if (!group.folds) return <Card title={group.title}>{children}</Card>;
  return (
    <details class="card" open={startsOpen}>
      <summary>{group.title}</summary>
      {children}
    </details>
  );
}

const EXAMPLES = [
  [t('Every 5 minutes'), '*/5 * * * *'],
  [t('Daily at 02:00'), '0 2 * * *'],
  [t('Weekdays at 09:00'), '0 9 * * MON-FRI'],
  [t('Every 30 s'), '@every 30s'],
] as const;

export function Examples({ onPick }: { onPick: (schedule: string) => void }): VNode {
  return (
    <div class="actions start form-examples">
      {EXAMPLES.map(([label, schedule]) => (
        <button key={schedule} type="button" class="small" onClick={() => onPick(schedule)}>
          {label}
        </button>
      ))}
    </div>
  );
}

const ZONES = [...new Set(['UTC', ...Intl.supportedValuesOf('timeZone')])];

export function Suggestions(): VNode {
  const caller = useCaller();
  const calendars = useRead('/calendars', { query: { limit: 500 } }, { every: false }).data?.items ?? [];
  const lists = {
    line: useLineNames().filter((line) => caller.may('operator', line)),
    timezone: ZONES,
    calendar: calendars.map(({ name }) => name),
  };
  return (
    <div hidden>
      {Object.entries(lists).map(([field, values]) => (
        <datalist key={field} id={`suggested-${field}`}>
          {values.map((value) => (
            <option key={value} value={value} />
          ))}
        </datalist>
      ))}
    </div>
  );
}

interface WarningsProps {
  warnings: Warnings;
  onBack: () => void;
  onAccept: () => void;
}

export function WarningsDialog({ warnings: { invalidated, pastTime }, onBack, onAccept }: WarningsProps): VNode {
  const unnamed = invalidated ? invalidated.count - invalidated.jobs.length : 0;
  return (
    <Dialog title={t('Before you save')} onClose={onBack}>
      <div class="stack">
        {pastTime && (
          <p>
            <Prose text={t('Its time, {time} your time, has passed. The job will run at once.', { time: pastTime })} />
          </p>
        )}
        {invalidated && (
          <p>
            {t(
              '{count, plural, one {# other job} other {# other jobs}} will turn invalid, and will not run until that is mended:',
              { count: invalidated.count },
            )}
          </p>
        )}
        {invalidated && (
          <ul class="form-invalidated">
            {invalidated.jobs.map(({ line, name, error }) => (
              <li key={`${line}/${name}`}>
                <JobLink line={line} name={name} />
                <div class="hint">
                  <Prose text={error} />
                </div>
              </li>
            ))}
            {unnamed > 0 && <li>{t('And {count} more', { count: unnamed })}</li>}
          </ul>
        )}
        <div class="actions">
          <button type="button" onClick={onBack}>
            {t('Back')}
          </button>
          <button type="button" class="danger" onClick={onAccept}>
            {t('Save anyway')}
          </button>
        </div>
      </div>
    </Dialog>
  );
}
