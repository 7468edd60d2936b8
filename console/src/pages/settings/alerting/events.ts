import { t } from './words';

const TITLES = new Map(
  Object.entries({
    run_failed: t('Run failed'),
    deadline_missed: t('Deadline missed'),
    run_overdue: t('Run overdue'),
    no_worker: t('No worker'),
    job_invalid: t('Job invalid'),
    calendar_expiring: t('Calendar expiring'),
    clock_drift: t('Clock drift'),
  }),
);

/** For a filter or a field. */
export const EVENTS: [string, string][] = [['', t('Any event')], ...TITLES];

/** A silence cannot narrow these to a job. */
export const OF_NO_JOB = ['run_overdue', 'no_worker', 'clock_drift'];

export function eventTitle(event: string): string {
  return TITLES.get(event) ?? event;
}
