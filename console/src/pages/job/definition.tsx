import { COLUMNS, type Column } from 'tickline:columns';
import { type ComponentChildren, Fragment, type VNode } from 'preact';
import { useMemo } from 'preact/hooks';
import type { Schema } from '../../api/client';
import { RawJson } from '../../api/json';
import { to } from '../../lib/address';
import { words } from '../../lib/codes';
import { Card, Facts, Scroll } from '../../ui/layout';
import { ScheduleWords } from '../../ui/schedule-words';
import { Ago, At, isWithheld, Prose, Withheld } from '../../ui/values';
import { Timing } from '../jobs/values';
import { t } from './words';

type Job = Schema<'Job'>;

const SHOWN_APART = ['description', 'handler', 'schedule', 'run_at', 'run_at_ms', 'paused', 'payload', 'script'];
/** The others show only where they differ from their defaults. */
const ALWAYS_SHOWN = ['max_attempts', 'misfire', 'overlap'];

const LABELS: Record<string, string> = {
  timezone: t('Time zone'),
  dialect: t('Cron dialect'),
  starts_at: t('From'),
  ends_at: t('Until'),
  calendar: t('Calendar'),
  day_off: t('On a day off'),
  working_day: t('Working day'),
  jitter: t('Jitter'),
  timeout: t('Timeout'),
  max_attempts: t('Attempts'),
  backoff: t('Backoff'),
  expires_after: t('Expires after'),
  misfire: t('Misfire'),
  overlap: t('Overlap'),
  routing_key: t('Routing key'),
  priority: t('Priority'),
  tenant: t('Tenant'),
  shards: t('Shards'),
  broadcast: t('Broadcast'),
  depends_on: t('Depends on'),
  run_if: t('Run if'),
  owner: t('Owner'),
  tags: t('Tags'),
  deadline: t('Deadline'),
  alert_after: t('Alert after'),
  metrics: t('Metrics'),
  managed_by: t('Job file'),
};

/** The page that a column's value leads to. */
function pageOf(column: string, value: string, line: string): string | undefined {
  if (column === 'calendar') return to(['calendars', value]);
  if (column === 'tags') return to(['jobs'], { tag: value });
  if (column === 'owner' || column === 'tenant') return to(['jobs'], { [column]: value });
  if (column !== 'depends_on') return undefined;
  const [, parentLine = line, name = value] = /^([a-z0-9-]+)\/(.+)$/s.exec(value) ?? [];
  return to(['jobs', parentLine, name]);
}

function shown(job: Job, { name, kind, usual }: Column): ComponentChildren {
  const value = job[name as keyof Job];
  if (value == null || value === false || value === '') return undefined;
  if (String(value) === usual && !ALWAYS_SHOWN.includes(name)) return undefined;
  if (name === 'timezone' && job.schedule) return undefined;
  if (kind === 'time') return <At time={String(value)} />;
  if (kind === 'flag') return t('yes');
  const items = [value].flat().map(String);
  if (items.length === 0) return undefined;
  return items.map((item, index) => {
    const page = pageOf(name, item, job.line);
    return [
      index > 0 && ', ',
      page ? (
        <a key={item} href={page}>
          {item}
        </a>
      ) : (
        item
      ),
    ];
  });
}

function Text({ title, text, withheld }: { title: string; text?: string | null; withheld: boolean }): VNode | null {
  if (!text && !withheld) return null;
  return (
    <Fragment>
      <h3>{title}</h3>
      {withheld ? (
        <Withheld />
      ) : (
        <Scroll as="pre" label={title}>
          {text}
        </Scroll>
      )}
    </Fragment>
  );
}

export function DefinitionCard({ job }: { job: Job }): VNode {
  const { schedule, next_fire_at: next } = job;
  const written = job.null_payload ? 'null' : job.payload?.text;
  const payload = useMemo(() => written && new RawJson(written).indented(), [written]);
  const when = (
    <Fragment>
      <Timing job={job} />
      {schedule && (
        <div>
          <ScheduleWords schedule={schedule} dialect={job.dialect} calendar={job.calendar} />
        </div>
      )}
    </Fragment>
  );
  const coming = next && (
    <Fragment>
      <At time={next} />
      <span class="muted">
        {' · '}
        <Ago time={next} />
      </span>
    </Fragment>
  );
  const others = COLUMNS.filter(({ name }) => !SHOWN_APART.includes(name));
  return (
    <Card title={t('Definition')}>
      {job.description && <p class="job-remark job-description">{job.description}</p>}
      <Facts
        of={[
          [
            t('Invalid'),
            job.error && (
              <span class="complaint">
                <Prose text={job.error} />
              </span>
            ),
          ],
          [t('Handler'), <code key="handler">{job.handler}</code>],
          [t('When'), when],
          [t('Next'), coming],
          ...others.map((column): [string, ComponentChildren] => [
            LABELS[column.name] ?? words(column.name),
            shown(job, column),
          ]),
        ]}
      />
      <Text title={t('Payload')} text={payload} withheld={isWithheld(job, 'payload')} />
      <Text title={t('Script')} text={job.script} withheld={isWithheld(job, 'script')} />
    </Card>
  );
}
