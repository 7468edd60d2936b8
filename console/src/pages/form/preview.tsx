// When the job would fire, as its form stands.

import { Fragment, type VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { call, type Options, Problem, type Schema } from '../../api/client';
import { useLoad } from '../../api/reads';
import { language, locale, sentence } from '../../lib/language';
import { ZONE } from '../../lib/time';
import { Card } from '../../ui/layout';
import { Loaded } from '../../ui/loaded';
import { ScheduleWords } from '../../ui/schedule-words';
import { Ago, Prose, useNow } from '../../ui/values';
import { FIELDS, labelOf } from './fields';
import { Fault, type Sheet, type Values } from './values';
import { knownZone, offsetAt, wallTime } from './wall-time';
import { t } from './words';

type Timing = Options<'get', '/schedule-preview'>['query'];

const TYPING_MS = 250;

/** The server's own note says more, so these stand in for it only in other languages. */
const NOTES: Record<string, string> = {
  fixed_delay: t('Each delay counts from the end of a run, so these are the earliest times.'),
  ended: t('The schedule has no later time.'),
  calendar_ends: t('The calendar ends there, so later times are not known.'),
};

/** With its weekday, which may differ from zone to zone. */
function onClockOf(zone: string, time: string | number): string {
  const [day, clock = ''] = wallTime(time, zone).split('T');
  const format = { weekday: 'short', year: 'numeric', month: 'short', day: 'numeric', timeZone: 'UTC' } as const;
  return `${new Date(`${day}T00:00Z`).toLocaleDateString(locale, format)} ${clock.padEnd(8, ':00')}`;
}

function Times({ times, zone }: { times: (string | number)[]; zone: string }): VNode {
  return (
    <ol>
      {times.map((time) => (
        <li key={time}>
          <div>
            <b>{onClockOf(zone, time)}</b>
            <div class="hint">{zone === 'UTC' ? zone : `${zone}, UTC${offsetAt(time, zone)}`}</div>
            {offsetAt(time, zone) !== offsetAt(time, ZONE) && (
              <div class="hint">{t('{time} your time', { time: onClockOf(ZONE, time) })}</div>
            )}
          </div>
          <span class="muted nowrap">
            <Ago time={time} />
          </span>
        </li>
      ))}
    </ol>
  );
}

function Complaint({ text }: { text: string }): VNode {
  return (
    <p class="complaint" role="status">
      <Prose text={sentence(text)} />
    </p>
  );
}

async function readPreview(timing: Timing): Promise<{ timing: Timing; found: Schema<'Preview'> | string }> {
  const found = await call('get', '/schedule-preview', { query: timing }).catch((error: unknown) => {
    if (error instanceof Problem && [400, 422].includes(error.status)) return error.message;
    throw error;
  });
  return { timing, found };
}

function Scheduled({ values }: { values: Values }): VNode {
  const wanted = JSON.stringify(
    Object.fromEntries(FIELDS.filter(({ timing }) => timing).map(({ name }) => [name, values[name]])),
  );
  const [asked, setAsked] = useState(wanted);
  useEffect(() => {
    const timer = setTimeout(() => setAsked(wanted), TYPING_MS);
    return () => clearTimeout(timer);
  }, [wanted]);
  const read = useLoad(['preview', asked], () => readPreview(JSON.parse(asked)), { every: 15_000, keepsLast: true });
  return (
    <div aria-busy={asked !== wanted || read.isPlaceholderData}>
      <Loaded read={read}>
        {({ timing, found }) =>
          typeof found === 'string' ? (
            <Complaint text={found} />
          ) : (
            <Fragment>
              <p role="status">
                <ScheduleWords {...timing} timezone={timing.timezone ?? 'UTC'} />
              </p>
              <Times times={found.times} zone={knownZone(timing.timezone ?? 'UTC')} />
              {found.note && <p class="muted">{(language !== 'en' && NOTES[found.code ?? '']) || found.note}</p>}
            </Fragment>
          )
        }
      </Loaded>
    </div>
  );
}

function Once({ time, zone, isNew }: { time: string | number; zone: string; isNew: boolean }): VNode {
  const isPast = +new Date(time) < useNow();
  return (
    <Fragment>
      <Times times={[time]} zone={zone} />
      {isPast && (
        <p class="banner warn" role="status">
          {t(isNew ? 'That time has passed, so the job would run at once.' : 'That time has passed.')}
        </p>
      )}
    </Fragment>
  );
}

function Content({ sheet, isNew }: { sheet: Sheet; isNew: boolean }): VNode {
  const values: Values = {};
  for (const field of FIELDS.filter(
    ({ name, timing }) => timing || /^(run_at|run_at_ms|depends_on|paused)$/.test(name),
  )) {
    try {
      values[field.name] = sheet.value(field);
    } catch (error) {
      if (error instanceof Fault) return <Complaint text={`${labelOf(field)}: ${error.message}`} />;
      throw error;
    }
  }
  const { schedule, run_at: at, run_at_ms: millis, depends_on: parents, paused } = values;
  const time = (at ?? millis) as string | number | null;
  if ([schedule, at, millis].filter(Boolean).length > 1) {
    return <Complaint text={t('A job has either a schedule or one time. Clear all but one of them.')} />;
  }
  const isMoved = isNew || !!(sheet.edits.run_at ?? sheet.edits.run_at_ms);
  return (
    <Fragment>
      {!!paused && <p class="banner warn">{t('The job is paused, and does not fire until it is resumed.')}</p>}
      {!!schedule && <Scheduled values={values} />}
      {!!time && <Once time={time} zone={sheet.zone} isNew={isMoved && !paused} />}
      {!schedule && !time && (
        <p class="muted">
          {t(
            parents
              ? 'It runs after the jobs that it depends on.'
              : 'With no schedule and no time, it runs only on request.',
          )}
        </p>
      )}
    </Fragment>
  );
}

export function Preview(props: { sheet: Sheet; isNew: boolean }): VNode {
  return (
    <Card title={t('Next fire times')}>
      <div class="preview">
        <Content {...props} />
      </div>
    </Card>
  );
}
