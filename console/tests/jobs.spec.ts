import type { Page } from '@playwright/test';
import mysql from 'mysql2/promise';
import { expect, type Installation, inspect, MARKUP, test, unique } from './support';

/** It fires once in four years. */
const YEARLY = '0 0 29 2 *';

async function seed(site: Installation, line: string, jobs: Record<string, unknown>[]) {
  const rows = jobs.map((job) => ({ line, handler: 'work', ...job }));
  await site.sql('INSERT INTO tickline_jobs SET ?;'.repeat(rows.length), rows);
  await site.until("SELECT COUNT(*) FROM tickline_jobs WHERE line = ? AND state = 'new'", [line], '0');
}

const numbered = (count: number) =>
  Array.from({ length: count }, (_, index) => ({ name: `batch-${10 + index}`, schedule: YEARLY, owner: 'bob' }));
const button = (page: Page, name: string) => page.getByRole('main').getByRole('button', { name, exact: true });
const confirm = (page: Page, name: string) =>
  page.getByRole('dialog').getByRole('button', { name, exact: true }).click();
const pausedIn = 'SELECT name FROM tickline_jobs WHERE line = ? AND paused ORDER BY name';

test('the list finds jobs by any part of a name, tells their true states, and keeps its place', async ({
  page,
  site,
  line,
  open,
}) => {
  const odd = `${MARKUP} 50%/#对账`;
  await site.sql('INSERT INTO tickline_lines (line, paused) VALUES (?, TRUE)', [line]);
  await seed(site, line, [
    ...numbered(26),
    { name: 'nightly-umbrella-reconcile', schedule: YEARLY, tags: '["month-end"]', timezone: 'Asia/Shanghai' },
    { name: 'daily', run_at_ms: Date.now() + 3_600_000, handler: 'report', tenant: 'shop-7' },
    { name: 'resting', schedule: YEARLY, paused: true },
    { name: 'held', run_at_ms: Date.now() },
    { name: 'over', schedule: YEARLY, ends_at: '2020-01-01' },
    { name: odd, schedule: 'every so often', owner: MARKUP },
  ]);
  await site.until("SELECT state FROM tickline_jobs WHERE line = ? AND name = 'held'", [line], 'done');
  await open(`#/jobs?line=${line}`);
  const links = page.locator('tbody tr td:nth-child(2) a');
  const lists = (...names: string[]) => expect(links).toHaveText(names.map((name) => `${line}/${name}`));
  const row = (name: string) => page.getByRole('row').filter({ hasText: name });

  await test.step('search', async () => {
    await page.getByRole('searchbox').fill('UMBRELLA');
    await lists('nightly-umbrella-reconcile');
    await page.getByRole('searchbox').fill(`${line}/daily`);
    await lists('daily');
    await page.getByRole('searchbox').fill('%/#对');
    await lists(odd);
    await expect(row(odd)).toContainText(
      await site.value("SELECT REPLACE(error, '`', '') FROM tickline_jobs WHERE line = ? AND name = ?", [line, odd]),
    );
    await links.click();
    await expect(page.getByRole('heading', { level: 1 })).toHaveText(odd);
    await expect(page.getByRole('link', { name: 'Edit the job' })).toBeVisible();
    await page.goBack();
    await expect(page.getByRole('searchbox')).toHaveValue('%/#对');
    await page.getByRole('searchbox').fill('nowhere');
    await expect(page.getByText('No job matches')).toBeVisible();
    await page.getByRole('searchbox').fill('');
    await expect(links).toHaveCount(25);
  });

  await test.step('the rarer filters', async () => {
    await button(page, 'More filters').click();
    const cases = [
      ['Tag', 'month-end', 'nightly-umbrella-reconcile'],
      ['Owner', MARKUP, odd],
      ['Handler', 'report', 'daily'],
      ['Name starts with', 'rest', 'resting'],
      ['Tenant', 'shop-7', 'daily'],
      ['Whole name', 'over', 'over'],
    ] as const;
    for (const [label, value, found] of cases) {
      await page.getByRole('textbox', { name: label }).fill(value);
      await lists(found);
      await page.getByRole('textbox', { name: label }).fill('');
    }
    await expect(links).toHaveCount(25);
  });

  await test.step('Back returns to the second page, as does a reload', async () => {
    await page.getByRole('navigation', { name: 'Pages' }).getByRole('button', { name: 'Next' }).click();
    await page.getByRole('link', { name: `${line}/held` }).click();
    await expect(page.locator('.title .badge')).toHaveText('waiting');
    await page.goBack();
    await expect(page.getByText('Page 2')).toBeVisible();
    await page.reload();
    await lists('batch-34', 'batch-35', 'daily', 'held', 'nightly-umbrella-reconcile', 'over', 'resting');
    await expect(row('/held').locator('.badge')).toHaveText('waiting');
    await inspect(page, 'jobs');
  });

  await test.step('sideways scroll stays through a refresh', async () => {
    await page.setViewportSize({ width: 390, height: 844 });
    const box = page.getByRole('group', { name: 'Jobs', exact: true });
    await box.evaluate((element) => element.scrollTo(200, 0));
    await site.sql("UPDATE tickline_jobs SET handler = 'renamed' WHERE line = ? AND name = 'over'", [line]);
    await expect(row('/over')).toContainText('renamed');
    expect(await box.evaluate((element) => element.scrollLeft)).toBe(200);
    await page.setViewportSize({ width: 1360, height: 1000 });
    await site.until("SELECT state FROM tickline_jobs WHERE line = ? AND name = 'over'", [line], 'done');
  });

  await test.step('sorting', async () => {
    await page.getByRole('columnheader').getByRole('button', { name: 'Job' }).click();
    await expect(links.first()).toHaveText(`${line}/resting`);
    await page.getByRole('columnheader').getByRole('button', { name: 'Next' }).click();
    await expect(links.first()).toHaveText(`${line}/daily`);
    await expect(page).toHaveURL(/sort=next_fire/);
    await page.getByRole('columnheader').getByRole('button', { name: 'Job' }).click();
  });

  await test.step('each state lists the jobs that show it', async () => {
    for (const [state, name] of Object.entries({ paused: 'resting', done: 'over', open: 'held', invalid: odd })) {
      await page.getByLabel('State', { exact: true }).selectOption(state);
      await lists(name);
    }
    await page.getByLabel('State', { exact: true }).selectOption('scheduled');
    await page.getByRole('navigation', { name: 'Pages' }).getByRole('button', { name: 'Next' }).click();
    await lists('batch-35', 'daily', 'nightly-umbrella-reconcile');
    await expect(button(page, 'Pause all')).toHaveCount(0);
    await button(page, 'Clear filters').click();
    await expect(page).toHaveURL(/#\/jobs$/);
  });
});

test('ticked jobs are acted on, and those that fail are named and stay ticked', async ({ page, site, line, open }) => {
  await seed(site, line, [
    { name: 'a', schedule: YEARLY },
    { name: 'b', schedule: YEARLY },
    { name: 'broken', schedule: 'never' },
    { name: 'child', depends_on: '["a"]' },
    { name: 'other-child', depends_on: '["b"]' },
  ]);
  await open(`#/jobs?line=${line}`);
  const tick = (name: string) => page.getByRole('checkbox', { name: `Select ${line}/${name}`, exact: true });
  const dialog = page.getByRole('dialog');
  async function ask(label: string, ...names: string[]) {
    for (const name of names) await tick(name).check();
    await button(page, label).click();
  }
  async function act(label: string, ...names: string[]) {
    await ask(label, ...names);
    await confirm(page, label);
    await expect(dialog).toBeHidden();
  }

  await expect(button(page, 'Pause')).toBeDisabled();
  await act('Pause', 'a', 'b');
  expect(await site.value(pausedIn, [line])).toBe('a, b');
  await act('Resume', 'b');
  expect(await site.value(pausedIn, [line])).toBe('a');

  await ask('Run now', 'a', 'broken');
  await page.getByLabel('Note').fill('by hand');
  await confirm(page, 'Run now');
  await expect(dialog.getByRole('alert')).toContainText(new RegExp(`Done for 1 of 2.*${line}/broken: .*invalid`, 's'));
  const requests = 'SELECT name, action, state, note FROM tickline_requests WHERE line = ? ORDER BY name, id';
  expect(await site.rows(requests, [line])).toEqual(['a run done by hand', 'broken run refused by hand']);
  await confirm(page, 'Back');
  await expect(tick('broken')).toBeChecked();
  await expect(tick('a')).not.toBeChecked();
  await button(page, 'Clear selection').click();

  await act('Cancel runs', 'a');
  await site.until("SELECT state FROM tickline_run_history WHERE line = ? AND name = 'a'", [line], 'cancelled');

  await ask('Delete', 'a', 'b', 'child');
  await expect(dialog.getByRole('alert')).toContainText('1 dependent job turns invalid');
  await expect(dialog.getByRole('alert')).toContainText(`${line}/other-child`);
  const left = 'SELECT name FROM tickline_jobs WHERE line = ? ORDER BY name';
  expect(await site.rows(left, [line])).toHaveLength(5);
  await confirm(page, 'Delete');
  await expect(dialog).toBeHidden();
  expect(await site.value(left, [line])).toBe('broken, other-child');
});

test('a bulk action is counted first, takes all that match, and can be followed and stopped', async ({
  page,
  site,
  line,
  open,
}) => {
  await seed(site, line, [...numbered(30), { name: 'spared', schedule: YEARLY }]);
  const paused = () => site.rows(pausedIn, [line]);
  const dialog = page.getByRole('dialog');
  await open(`#/jobs?line=${line}&owner=bob`);

  await button(page, 'Resume all').click();
  await expect(dialog).toContainText('Nothing that matches needs this');
  await expect(dialog.getByRole('button', { name: 'Resume all' })).toBeDisabled();
  await confirm(page, 'Back');

  await button(page, 'Pause all').click();
  await expect(dialog).toContainText('This pauses 30 jobs');
  await expect(dialog).toContainText('and 10 more');
  expect(await paused()).toEqual([]);
  await page.getByLabel('Note').fill(MARKUP);
  await inspect(page, 'bulk-dialog');
  await confirm(page, 'Pause all');
  await expect(page.locator('tbody .badge').first()).toHaveText('paused');
  await expect.poll(paused).toEqual(numbered(30).map(({ name }) => name));

  await page.goto(`${site.home}#/bulk-actions?line=${line}`);
  const rows = page.locator('tbody tr');
  await expect(rows).toContainText([`${MARKUP}Paused 30 jobs`]);

  // An action waits for a row that an application holds.
  const holder = await mysql.createConnection(
    `${process.env.TICKLINE_TEST_MYSQL_URL}/${await site.value('SELECT DATABASE()')}`,
  );
  try {
    await holder.beginTransaction();
    await holder.query("SELECT 1 FROM tickline_jobs WHERE line = ? AND name = 'batch-20' FOR UPDATE", [line]);
    await button(page, 'Resume').click();
    await expect(dialog).toContainText('This resumes 30 jobs');
    await confirm(page, 'Resume');
    await expect(rows.first()).toContainText(/running.*Resumed 29 jobs.*1 waiting/);
    await inspect(page, 'bulk-actions');
    await rows.first().getByRole('button', { name: 'Stop' }).click();
    await confirm(page, 'Stop');
    await expect(rows.first().locator('.badge')).toHaveText('stopped');
  } finally {
    await holder.end();
  }
  expect(await paused()).toEqual(['batch-20']);

  await open(`#/bulk-actions?line=${line}`, 'viewer');
  await expect(rows).toHaveCount(2);
  await expect(page.getByRole('main').getByRole('button')).toHaveCount(0);
});

test('the page of bulk actions runs, cancels, replays and discards', async ({ page, site, line, open }) => {
  await seed(site, line, [{ name: 'one' }, { name: 'two' }, { name: 'unserved', handler: 'absent' }]);
  await site.worker(line, { work: 'exit 1' });
  await open(`#/bulk-actions?line=${line}`);
  const runs = 'SELECT name, state, attempts FROM tickline_run_history WHERE line = ? ORDER BY name';
  const dialog = page.getByRole('dialog');
  async function act(label: string, would: string, did: string) {
    await expect(dialog).toContainText(would);
    await confirm(page, label);
    await expect(page.locator('tbody tr').first()).toContainText(did);
  }

  await button(page, 'Run now').click();
  await act('Run now', 'This runs 3 jobs', 'Started 3 runs');
  await site.until("SELECT COUNT(*) FROM tickline_run_history WHERE line = ? AND state = 'failed'", [line], '2');
  await button(page, 'Cancel runs').click();
  await act('Cancel runs', 'This cancels 1 run of 1 job', 'Cancelled 1 run');
  await site.until(runs, [line], 'one failed 1, two failed 1, unserved cancelled 0');

  await button(page, 'Replay dead letters').click();
  await page.getByLabel('Fired until').fill('2020-01-01T00:00');
  await expect(dialog).toContainText('Nothing that matches needs this');
  await page.getByLabel('Fired until').fill('');
  await page.getByLabel('present definition').check();
  await act('Replay dead letters', 'This replays 2 dead letters of 2 jobs', 'Replayed 2 runs');
  await site.until(runs, [line], 'one failed 2, two failed 2, unserved cancelled 0');
  expect(
    await site.value("SELECT DISTINCT latest FROM tickline_requests WHERE line = ? AND action = 'retry'", [line]),
  ).toBe('1');

  await page.getByRole('searchbox').fill('tw');
  await expect(page).toHaveURL(/q=tw/);
  await button(page, 'Discard dead letters').click();
  await act('Discard dead letters', 'This discards 1 dead letter of 1 job', 'Discarded 1 run');
  expect((await site.api('GET', `dead-letters?line=${line}`)).items).toMatchObject([{ name: 'one' }]);
});

test('a viewer has no ticks or actions, and a token of one line sees and changes only that', async ({
  page,
  site,
  line,
  open,
}) => {
  const [other, name] = [unique('l'), unique('job')];
  await seed(site, line, [{ name }]);
  await seed(site, other, [{ name }]);
  await open(`#/jobs?q=${name}`, 'viewer');
  await expect(page.locator('tbody tr')).toHaveCount(2);
  await expect(page.getByRole('checkbox')).toHaveCount(0);
  await expect(page.getByRole('main').getByText(/New job|Pause/)).toHaveCount(0);

  await open(`#/jobs?line=${other}`, { token: await site.token(line, '--role', 'operator', '--line', line) });
  await expect(page.getByRole('alert')).toHaveText([/You may not see this/]);
  await button(page, 'Clear filters').click();
  await expect(page.locator('tbody tr')).toHaveCount(1);
  await button(page, 'Pause all').click();
  await confirm(page, 'Pause all');
  await site.until('SELECT line FROM tickline_jobs WHERE name = ? AND paused', [name], line);
  await site.sql('DELETE FROM tickline_jobs WHERE line = ?', [other]);
});

test.describe('in Chinese', () => {
  test.use({ locale: 'zh-CN' });

  test('the list, a bulk action and a job’s page can be read', async ({ page, site, line, open }) => {
    await seed(site, line, [{ name: '对账', schedule: YEARLY }]);
    await open(`#/jobs?line=${line}`);
    await expect(page.locator('tbody .badge')).toHaveText('已排期');
    await button(page, '全部暂停').click();
    await expect(page.getByRole('dialog')).toContainText('将暂停 1 个任务');
    await confirm(page, '全部暂停');
    await page.getByRole('link', { name: '批量操作' }).click();
    await expect(page.getByRole('row').filter({ hasText: line })).toContainText('已暂停 1 个任务');
    await page.goto(`${site.home}#/jobs/${line}/对账`);
    await expect(page.getByRole('region', { name: '原因' })).toContainText('任务已暂停');
    await expect(page.getByRole('region', { name: '版本 2' })).toContainText('+ paused: true');
    await inspect(page, 'job-chinese');
  });
});
