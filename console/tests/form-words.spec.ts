// A schedule's words are held to what the server does with it.

import fc from 'fast-check';
import { type PlainCron, plainCron } from '../src/lib/schedule/cron';
import { field, fill } from './form-support';
import { expect, type Installation, test } from './support';

/** Null if the server refuses the schedule, and empty if it is well formed but never fires. */
async function timesOf(site: Installation, query: Record<string, string>): Promise<string[] | null> {
  const headers = { authorization: `Bearer ${await site.token('set-up')}` };
  const search = new URLSearchParams({ after: '2031-01-01T00:00:00Z', ...query });
  const response = await fetch(`${site.home}api/v1/schedule-preview?${search}`, { headers });
  const { times, detail } = await response.json();
  expect([200, 422]).toContain(response.status);
  return times ?? (detail.includes('never fire') ? [] : null);
}

function fieldOf(values: string[], specials: string[] = []) {
  const value = fc.constantFrom(...values);
  const range = fc.oneof(
    fc.constant('*'),
    value,
    fc.tuple(value, value).map((ends) => ends.join('-')),
  );
  const step = fc.constantFrom('', '', '', '/2', '/3', '/7', '/15');
  const plain = fc.tuple(range, step).map((parts) => parts.join(''));
  const item = fc.oneof(plain, value, value, fc.constantFrom('*', ...specials));
  return fc.oneof(item, item, fc.array(item, { minLength: 2, maxLength: 3 }).map(String));
}

const sixty = fieldOf(['0', '05', '30', '45', '59']);
const day = fieldOf(['1', '2', '13', '15', '28', '31'], ['L', 'LW', 'L-3', '15W']);
const weekday = fieldOf('0 1 2 5 6 7 SUN mon FRI SAT'.split(' '), ['5L', 'FRI#3', '1#2', 'L']);
const days = fc.oneof(fc.tuple(day, weekday), fc.tuple(day, fc.constant('?')), fc.tuple(fc.constant('?'), weekday));
const schedules = fc
  .record({
    time: fc.tuple(sixty, sixty, fieldOf(['0', '2', '9', '17', '23'])),
    days,
    month: fieldOf(['1', '2', 'JUL', '12']),
    year: fc.constantFrom('*', '2031', '2032-2034', '2030/40'),
    form: fc.constantFrom('5 unix', '5 ', '6 quartz', '6 spring', '6 ', '7 quartz', '7 '),
    isDaily: fc.boolean(),
  })
  .map(({ time, days: [day, weekday], month, year, form, isDaily }) => {
    // The first hundred times of a frequent schedule would say nothing of its days.
    const fields = [...(isDaily ? ['0', '0', '9'] : time), day, month, weekday, year];
    const [count, dialect = ''] = form.split(' ');
    return { schedule: (count === '5' ? fields.slice(1, 6) : fields.slice(0, Number(count))).join(' '), dialect };
  });

/** In a dialect that joins the day and the weekday as the words do. */
function asWritten({ second, minute, hour, day, month, weekday, year, either }: PlainCron) {
  if (either) return { schedule: [minute, hour, day, month, weekday].join(' '), dialect: 'unix' };
  if (year === '*') return { schedule: [second, minute, hour, day, month, weekday].join(' '), dialect: 'spring' };
  const [ofMonth, ofWeek] = weekday === '*' ? [day, '?'] : ['?', weekday];
  return { schedule: [second, minute, hour, ofMonth, month, ofWeek, year].join(' '), dialect: 'quartz' };
}

test('the cron that is put in words fires when the cron that was typed does', async ({ site }) => {
  let compared = 0;
  const agrees = fc.asyncProperty(schedules, async ({ schedule, dialect }) => {
    const plain = plainCron(schedule, dialect);
    if (!plain || asWritten(plain).schedule.length > 255) return;
    const times = await timesOf(site, { schedule, count: '100', ...(dialect && { dialect }) });
    expect(times, 'what is invalid has no words').not.toBeNull();
    expect(await timesOf(site, { ...asWritten(plain), count: '100' })).toEqual(times);
    compared++;
  });
  await fc.assert(agrees, { seed: 7, numRuns: Number(process.env.PROPTEST_CASES ?? 500) });
  expect(compared).toBeGreaterThan(150);
});

/** A schedule, its dialect, its words, and the server's first times from Wednesday 1 January 2031. */
const CASES = [
  ['0 0 9 ? * 2', 'quartz', 'At 09:00, only on Monday (UTC)', '01-06T09:00 01-13T09:00'],
  ['0 0 9 ? * 2', 'spring', 'At 09:00, only on Tuesday (UTC)', '01-07T09:00 01-14T09:00'],
  ['0 9 2 * 5', '', 'At 09:00, on day 2 of the month, and on Friday (UTC)', '01-02T09:00 01-03T09:00'],
  ['0 0 9 13 * 5', 'spring', 'At 09:00, on day 13 of the month, only on Friday (UTC)', '06-13T09:00'],
  ['*/45 * * * *', '', 'At 0 and 45 minutes past the hour (UTC)', '01-01T00:45 01-01T01:00'],
  ['*/30 9 * * *', '', 'Every 30 minutes, between 09:00 and 09:59 (UTC)', '01-01T09:00 01-01T09:30 01-02T09:00'],
  [
    '0 0 9 ? * 6L 2031,2099',
    '',
    'At 09:00, on the last Friday of the month, only in 2031 and 2099 (UTC)',
    '01-31T09:00',
  ],
  ['0 0 9 ? * MONDAY-FRIDAY', 'quartz', '', '01-06T09:00 01-13T09:00'],
  ['@weekly', 'quartz', 'At 00:00, only on Sunday (UTC)', '01-05T00:00'],
  ['@every 1h30m', '', 'Every 1 hour 30 minutes', '01-01T01:30 01-01T03:00'],
  ['RRULE:FREQ=MONTHLY;BYDAY=MO,TU;BYSETPOS=2', '', '', '01-07T00:00'],
  [
    'RRULE:FREQ=MONTHLY;BYDAY=-1FR;BYHOUR=9;BYMINUTE=30',
    '',
    'Every month, on the last Friday of the month, at 09:30 (UTC)',
    '01-31T09:30 02-28T09:30',
  ],
  ['@fixed_delay 2m', '', '2 minutes after its last run ended', ''],
] as const;

test('the form says a schedule as the server reads it, or says nothing', async ({ page, site, open }) => {
  await open('#/jobs/new');
  await page.getByText('Dates and calendar').click();
  await fill(page, { timezone: 'UTC' });
  for (const [schedule, dialect, words, first] of CASES) {
    await fill(page, { schedule });
    await field(page, 'dialect').selectOption(dialect);
    await expect(page.locator('.preview [aria-busy=false] li')).toHaveCount(5);
    await expect(page.locator('.preview').getByRole('status'), schedule).toHaveText(words);
    const times = (await timesOf(site, { schedule, ...(dialect && { dialect }) })) ?? [];
    const expected = first.split(' ').filter(Boolean);
    expect(times.slice(0, expected.length), schedule).toEqual(expected.map((time) => `2031-${time}:00Z`));
  }
});
