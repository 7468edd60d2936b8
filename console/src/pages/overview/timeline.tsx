// What will fire, as pictures over time.

import { Fragment, type VNode } from 'preact';
import type { Options, Schema } from '../../api/client';
import { readOn, useLoad } from '../../api/reads';
import { absolute, count, span } from '../../lib/time';
import { Chart } from '../../ui/chart';
import { Card, Scroll } from '../../ui/layout';
import { Loaded } from '../../ui/loaded';
import { At, JobLink } from '../../ui/values';
import { histogramOf } from './figures';
import { t } from './words';

type Query = Options<'get', '/upcoming'>['query'];

const READING = { least: 2_000, most: 4 };
const MOST_LANES = 100;
/** The width of a lane, in its own units. */
const LANE = 1_000;

interface Outlook {
  fires: Schema<'Upcoming'>[];
  /** More will fire than was read, so `until` is the last time that was. */
  isCut: boolean;
  from: number;
  until: number;
}

async function outlookOf(query: Query, reach: number): Promise<Outlook> {
  const now = Date.now();
  const { items: fires, next_cursor: more } = await readOn('/upcoming', { query: { ...query, limit: 500 } }, READING);
  // The server's clock may differ from this one, and no fire time may fall off the picture.
  const times = [now, more ? now + 1 : now + reach, ...fires.map((fire) => Date.parse(fire.fire_at))];
  return { fires, isCut: !!more, from: Math.min(...times), until: Math.max(...times) };
}

function Bars({ fires, from, until, isCut }: Outlook): VNode {
  const moments = fires.map((fire) => Date.parse(fire.fire_at));
  const { step, times, counts } = histogramOf(moments, from, until, -new Date(from).getTimezoneOffset() * 60_000);
  const title = t('Occurrences per {step}', { step: step === 60_000 ? t('minute') : span(step) });
  const series = [
    { name: t('Occurrences'), colour: 'var(--series-0)', values: counts.map((amount) => amount || null) },
  ];
  return (
    <Card
      title={title}
      aside={t(isCut ? 'the first {count, number}' : '{count, number} in all', { count: fires.length })}
    >
      <Chart label={title} times={times} series={series} unit="count" shape="bars" />
    </Card>
  );
}

function Lanes({ fires, from, until }: Outlook): VNode {
  const jobs = [...Map.groupBy(fires, ({ line, name }) => `${line}/${name}`)];
  const markOf = (fire: Schema<'Upcoming'>): string =>
    `M${Math.round((LANE * (Date.parse(fire.fire_at) - from)) / (until - from || 1))} 0v1`;
  const aside =
    jobs.length > MOST_LANES
      ? t('the first {shown} of {count, number} jobs', { shown: MOST_LANES, count: jobs.length })
      : t('{count, plural, one {# job} other {# jobs}}', { count: jobs.length });
  const precision = until - from > 600_000 ? { second: undefined } : {};
  return (
    <Card title={t('By job')} aside={aside}>
      <div class="timeline">
        <Scroll label={t('By job')}>
          <div class="timeline-ends muted">
            <At time={from} more={precision} />
            <At time={until} more={precision} />
          </div>
          {jobs.slice(0, MOST_LANES).map(([job, own]) => (
            <div key={job} class="timeline-lane">
              {own[0] && <JobLink line={own[0].line} name={own[0].name} />}
              <svg
                viewBox={`0 0 ${LANE} 1`}
                preserveAspectRatio="none"
                role="img"
                aria-label={t('First at {time}', { time: absolute(own[0]?.fire_at ?? from) })}
              >
                <path d={own.map(markOf).join('')} />
              </svg>
              <span class="muted number">{count(own.length)}×</span>
            </div>
          ))}
        </Scroll>
      </div>
    </Card>
  );
}

function Pictures({ outlook, isOld }: { outlook: Outlook; isOld: boolean }): VNode {
  const cut = { count: outlook.fires.length, time: absolute(outlook.until) };
  return (
    <Fragment>
      {outlook.isCut && (
        <p class="banner warn">
          {t(
            'The pictures stop at {time}, after {count, number} occurrences. Filter to see further. The list has all.',
            cut,
          )}
        </p>
      )}
      <div class="overview-halves overview-fades" aria-busy={isOld}>
        <Bars {...outlook} />
        <Lanes {...outlook} />
      </div>
    </Fragment>
  );
}

/** `reach` is how far `query` looks, in milliseconds. With 0, the pictures end at the last occurrence. */
export function Timeline({ query, reach }: { query: Query; reach: number }): VNode {
  const read = useLoad(['timeline', query], () => outlookOf(query, reach), { every: 30_000, keepsLast: true });
  return (
    <Loaded read={read}>
      {(outlook) => outlook.fires.length > 0 && <Pictures outlook={outlook} isOld={read.isPlaceholderData} />}
    </Loaded>
  );
}
