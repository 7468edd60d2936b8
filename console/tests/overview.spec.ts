import { expect, type Installation, inspect, test, unique } from './support';
import { expectWholeLabels, labelsIn, noteLabels } from './support/canvas';

interface Ended {
  minutesAgo: number;
  state: string;
  /** In milliseconds. A run without them never started. */
  late?: number;
  took?: number;
  failures?: number;
  occurrences?: number;
}

/** Adds runs to the history as ends that were written just now, so that the admin role counts them. */
async function addHistory(site: Installation, line: string, name: string, runs: Ended[]) {
  const now = Date.now();
  const stamp = (time: number) => new Date(time).toISOString().slice(0, -1);
  const rows = runs.map(({ minutesAgo, state, late, took = 100, failures, occurrences = 1 }, index) => {
    const at = now - minutesAgo * 60_000 + index;
    const [started, finished] = late === undefined ? [null, stamp(at)] : [stamp(at + late), stamp(at + late + took)];
    const key = `${line}/${name}@${stamp(at)}Z`;
    return [
      key,
      line,
      name,
      stamp(at),
      stamp(at),
      state,
      started,
      finished,
      failures ?? Number(state === 'failed'),
      occurrences,
    ];
  });
  await site.sql(
    `INSERT IGNORE INTO tickline_lines (line, partitions) VALUES (?, 1);
     INSERT INTO tickline_runs (run_key, line, name, fire_at, release_at, state, started_at, finished_at, failures,
       occurrences, is_open, due_at) VALUES ${rows.map(() => '(?, 0, NOW(3))')}`,
    [line, ...rows],
  );
  return rows.map(([key]) => String(key));
}

test('the overview has the figures of the history, whatever the period, and all of it follows the line', async ({
  page,
  site,
  line,
  open,
}) => {
  const other = unique('l');
  // Runs that needed a second attempt have no lateness, so a mean that is weighted by runs differs by period.
  await addHistory(site, line, 'sales', [
    { minutesAgo: 30, state: 'succeeded', late: 9_000 },
    ...Array(8).fill({ minutesAgo: 30, state: 'succeeded', late: 500, failures: 1 }),
    { minutesAgo: 12, state: 'succeeded', late: 1_000 },
    { minutesAgo: 11, state: 'failed', late: 2_000 },
    { minutesAgo: 11, state: 'skipped', occurrences: 4 },
    { minutesAgo: 10, state: 'cancelled' },
  ]);
  await addHistory(site, other, 'bulk', [
    { minutesAgo: 20, state: 'delivered', occurrences: 123_456_789 },
    { minutesAgo: 180, state: 'failed', late: 2_400_000 },
  ]);
  const token = await site.token(unique('t'), '--role', 'operator', '--line', line, '--line', other);
  const counted = 'SELECT SUM(succeeded + failed) FROM tickline_minutes WHERE line IN (?)';
  await site.until(counted, [[line, other]], '123456801');

  const card = (name: string) => page.getByRole('region', { name, exact: true });
  const figures = page.locator('.overview-figure');
  const lines = card('Lines').locator('tbody tr');
  async function history(lines: string[], hours: number) {
    const sums = await site.value(
      `SELECT SUM(occurrences * (state IN ('succeeded', 'delivered', 'failed'))), SUM(occurrences * (state = 'failed')),
         SUM(occurrences * (state IN ('skipped', 'cancelled')))
       FROM tickline_run_history WHERE kind = 'job' AND line IN (?) AND finished_at > NOW() - INTERVAL ? HOUR`,
      [lines, hours],
    );
    return sums.split(' ').map((sum) => Number(sum).toLocaleString('en-US'));
  }
  await noteLabels(page);
  await open('#/?window=6h', { token });

  await test.step('the lines of the token, together', async () => {
    await expect(figures).toHaveText([...(await history([line, other], 6)), '10 min']);
    await expect(card('Mean lateness')).toContainText('worst 40 min');
    await expect(lines).toHaveCount(2);
    await expect(page.locator('.chart-legend span:has(span)')).toHaveText([line, other].sort());
    await inspect(page, 'overview');
  });

  await test.step('no label of an axis is clipped, at any size, and the labels follow the theme', async () => {
    for (const width of [390, 1360]) {
      await page.setViewportSize({ width, height: 1000 });
      await expectWholeLabels(page);
    }
    const labels = () => labelsIn(card('Runs per 5 min'));
    expect(await labels()).toContainEqual({ text: '150,000,000', colour: '#626b80', isClipped: false });
    await page.emulateMedia({ colorScheme: 'dark' });
    await expect.poll(labels).toContainEqual({ text: '150,000,000', colour: '#939cb2', isClipped: false });
  });

  await test.step('the table follows the filter', async () => {
    await page.getByLabel('Line', { exact: true }).selectOption(line);
    await expect(page).toHaveURL(new RegExp(`window=6h&line=${line}$`));
    await expect(lines).toHaveText([new RegExp(`^${line}no worker`)]);
    await expect(lines.getByRole('link', { name: '1', exact: true })).toHaveAttribute(
      'href',
      `#/dead-letters?line=${line}`,
    );
  });

  await test.step('the same runs have the same mean in each period', async () => {
    const expected = [...(await history([line], 1)), '4 s'];
    for (const [period, step] of Object.entries({ '7d': '2 h', '24h': '20 min', '6h': '5 min', '': 'minute' })) {
      await page.getByLabel('Period').selectOption(period);
      await expect(card(`Runs per ${step}`)).toBeVisible();
      await expect(figures).toHaveText(expected);
      await expectWholeLabels(page);
    }
    await expect(card('Failed')).toContainText('9.09% of runs');
  });

  await test.step('a chart has its values as a table, and under the pointer', async () => {
    const chart = card('Mean lateness per minute');
    await chart.getByText('As a table').press('Enter');
    await expect(chart.locator('td.number')).toHaveText(['9 s', '1 s', '2 s']);
    await chart.locator('.u-over').hover();
    await expect(chart.locator('.chart-tip')).toContainText(line);
  });

  await test.step('an operator pauses and resumes the line', async () => {
    const paused = () => site.value('SELECT paused FROM tickline_lines WHERE line = ?', [line]);
    await page.getByRole('button', { name: `Pause ${line}` }).click();
    await page.getByRole('dialog').getByRole('button', { name: 'Pause' }).click();
    await expect(lines.locator('.badge')).toHaveText('paused');
    expect(await paused()).toBe('1');
    await page.getByRole('button', { name: `Resume ${line}` }).click();
    await expect(lines.locator('.badge')).toHaveText('no worker');
    expect(await paused()).toBe('0');
  });

  await test.step('a line that is barred is one error', async () => {
    await page.goto(`${site.home}#/?line=barred`);
    await expect(page.getByRole('alert')).toHaveText([/You may not see this/]);
    await expect(figures).toHaveCount(0);
  });

  await test.step('a viewer, in Chinese', async () => {
    await page.evaluate(() => localStorage.setItem('language', 'zh-CN'));
    await open(`#/?line=${line}&window=7d`, 'viewer');
    await expect(card('平均延迟')).toContainText('4 秒');
    await expect(card('业务线').locator('.badge')).toHaveText('没有执行器');
    await expect(page.locator('main').getByRole('button')).toHaveCount(0);
    await expectWholeLabels(page);
    for (const [section, title] of Object.entries({
      lines: '业务线',
      limits: '限额',
      workers: '执行器',
      upcoming: '即将触发',
    })) {
      await page.goto(`${site.home}#/${section}?line=${line}`);
      await expect(page.getByRole('heading', { level: 1 })).toHaveText(title);
    }
    await expect(page.locator('.empty')).toContainText('这段时间内没有任务会触发');
  });
});

test('a job’s trend has a bar for each ended run, which leads to the run', async ({ page, site, line, open }) => {
  const name = 'sales/日报 #1 100%';
  const usual = (index: number) => ({
    minutesAgo: 200 - index,
    state: 'succeeded',
    late: 5,
    took: 1_000 + 100 * index,
  });
  const keys = await addHistory(site, line, name, [
    ...Array.from({ length: 38 }, (_, index) => usual(index)),
    { minutesAgo: 20, state: 'skipped' },
    { minutesAgo: 10, state: 'failed', late: 5, took: 7_000 },
  ]);
  await site.api('POST', 'jobs', { line, name, handler: 'report' });
  await noteLabels(page);
  const token = await site.token(unique('t'), '--role', 'viewer', '--line', line, '--no-payloads');
  await open(`#/jobs/${line}/${encodeURIComponent(name)}`, { token });
  const trend = page.getByRole('region', { name: 'Trend' });
  const outcomes = trend.locator('.chart-legend > span');
  await expect(outcomes).toHaveText(['28 succeeded', '1 failed', '1 not run']);
  await expect(trend).toContainText('96% success · median 3.3 s · p95 4.6 s · longest success 4.7 s');
  await expectWholeLabels(page);

  await trend.getByLabel('Runs in the trend').selectOption('100');
  await expect(outcomes).toHaveText(['38 succeeded', '1 failed', '1 not run']);
  await expect(page).toHaveURL(/trend=100/);
  await trend.getByText('As a table').press('Enter');
  const pages = keys.map((key) => `#/runs/${encodeURIComponent(key)}`);
  await expect(trend.getByRole('link')).toHaveCount(40);
  const links = await trend.getByRole('link').evaluateAll((all) => all.map((link) => link.getAttribute('href')));
  expect(links).toEqual(pages.toReversed());
  await inspect(page, 'trend');

  await expectWholeLabels(page);
  const plot = trend.locator('.u-over');
  const lastBar = { position: { x: (await plot.evaluate((box) => box.clientWidth)) - 4, y: 40 } };
  await plot.hover(lastBar);
  await expect(trend.locator('.chart-tip')).toContainText('failed 7 s');
  await plot.click(lastBar);
  await expect(page).toHaveURL(site.home + pages.at(-1));
});
