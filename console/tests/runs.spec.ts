import { button, confirm, seedRun } from './runs-support';
import { expect, inspect, MARKUP, test, unique } from './support';

test('runs are searched, filtered, sorted and paged in the address', async ({ page, site, line, open }) => {
  const tagged = { line, name: 'nightly-umbrella', handler: 'h', owner: 'bob', tags: '["eu"]' };
  await site.sql('INSERT INTO tickline_jobs SET ?', [tagged]);
  const error = `the command exited with code 1: ${MARKUP} ${'is a long cause '.repeat(8)}to its end`;
  await seedRun(site, line, tagged.name, 1, { error, worker: 'w2', tenant: 'shop-7', handler: 'rain', failures: 1 });
  for (let minutes = 2; minutes <= 30; minutes++) await seedRun(site, line, 'tick', minutes, { state: 'succeeded' });
  const rows = page.locator('tbody tr');
  const keys = async () => {
    const links = await rows.locator('a[href^="#/runs/"]').evaluateAll((all) => all.map((a) => a.getAttribute('href')));
    return links.map((href) => decodeURIComponent(href?.replace('#/runs/', '') ?? ''));
  };
  const history = await site.rows('SELECT run_key FROM tickline_run_history WHERE line = ? ORDER BY fire_at DESC', [
    line,
  ]);
  const shows = (expected: string[]) => expect.poll(keys, { intervals: [50] }).toEqual(expected);

  await open(`#/runs?line=${line}`, 'viewer');
  await shows(history.slice(0, 25));
  await expect(rows.first().getByText(error)).toBeVisible();
  await expect(page.locator('main').getByRole('checkbox')).toHaveCount(0);
  await expect(button(page, 'Replay the failed')).toBeHidden();
  await button(page, 'Next').click();
  await shows(history.slice(25));
  await rows.first().getByRole('link').first().click();
  await expect(page.getByRole('heading', { level: 1 })).toHaveText('tick');
  await page.goBack();
  await shows(history.slice(25));
  await page.getByLabel('Order').selectOption('oldest');
  await shows(history.toReversed().slice(0, 25));
  await page.getByLabel('Order').selectOption('');
  await page.getByLabel('State').selectOption('failed');
  await shows(history.slice(0, 1));
  await page.getByLabel('State').selectOption('');

  await button(page, 'More filters').click();
  const filters = {
    'Search by name': 'UMBRELLA',
    Tag: 'eu',
    Owner: 'bob',
    Handler: 'rain',
    Tenant: 'shop-7',
    Worker: 'w2',
  };
  for (const [label, value] of Object.entries(filters)) {
    await shows(history.slice(0, 25));
    await page.locator('main').getByLabel(label, { exact: true }).fill(value);
    await shows(history.slice(0, 1));
    await page.locator('main').getByLabel(label, { exact: true }).clear();
  }

  // The browser is in Shanghai.
  const timeOf = (index: number) => history[index]?.split('@')[1] ?? '';
  const local = (index: number) => new Date(Date.parse(timeOf(index)) + 8 * 36e5).toISOString().slice(0, 16);
  await page.getByLabel('Fire time from').fill(local(5));
  await page.getByLabel('Fire time to').fill(local(3));
  await shows(history.slice(3, 6));
  expect(decodeURIComponent(page.url())).toContain(`from_at=${timeOf(5)}`);
  await page.reload();
  await expect(page.getByLabel('Fire time from')).toHaveValue(local(5));
  await shows(history.slice(3, 6));
  await inspect(page, 'runs-filtered');
  await page.getByLabel('Fire time to').fill(local(9));
  await expect(page.getByRole('alert')).toContainText('swap them');
  await button(page, 'Clear filters').click();
  await expect(page.getByLabel('Fire time from')).toHaveValue('');

  await page.evaluate(() => localStorage.setItem('language', 'zh-CN'));
  await open('#/runs', { token: await site.token(unique('support'), '--line', line, '--no-payloads') });
  await shows(history.slice(0, 25));
  await expect(page.getByRole('heading', { level: 1 })).toHaveText('运行');
  await expect(rows.first()).toContainText('已隐藏');
});

test('ticked runs, and all that match, are cancelled, retried and discarded', async ({ page, site, line, open }) => {
  for (const name of ['a', 'b', 'c']) {
    await site.sql('INSERT INTO tickline_jobs SET ?, run_at = NOW(3)', [{ line, name, handler: 'h' }]);
  }
  for (const name of ['x', 'y', 'z']) await seedRun(site, line, name, 5, { error: `no ${name}`, failures: 1 });
  const stopped = "SELECT name FROM tickline_run_history WHERE line = ? AND state = 'cancelled' ORDER BY name";
  const discarded = 'SELECT name FROM tickline_runs WHERE line = ? AND discarded ORDER BY name';
  const tick = (name: string) => page.getByRole('checkbox', { name: `Select ${line}/${name}@` }).check();
  await site.until('SELECT COUNT(*) FROM tickline_run_history WHERE line = ?', [line], '6');

  await open(`#/runs?line=${line}`);
  await button(page, 'Cancel those under way').click();
  await expect(page.getByRole('dialog')).toContainText('This cancels 3 runs of 3 jobs');
  await confirm(page, 'all');
  await site.until(stopped, [line], 'a, b, c');
  await expect(page.locator('tbody .badge', { hasText: 'cancelled' })).toHaveCount(3);

  await tick('x');
  await tick('a');
  await inspect(page, 'runs');
  await button(page, 'Discard').click();
  await page.getByRole('dialog').locator('[type=submit]').click();
  await expect(page.getByRole('dialog').getByRole('alert')).toContainText(/Done for 1 of 2.*has not failed/s);
  await site.until(discarded, [line], 'x');
  await button(page, 'Back').click();

  await tick('b');
  await button(page, 'Retry').click();
  await confirm(page, 'ticked');
  await site.until(stopped, [line], 'c');

  await open(`#/runs?line=${line}&name=a`);
  await tick('a');
  await button(page, 'Cancel').click();
  await confirm(page, 'ticked');
  await site.until(stopped, [line], 'a, c');

  await open(`#/runs?line=${line}&worker=w1`);
  await expect(button(page, 'Discard the failed')).toBeDisabled();
  await open(`#/runs?line=${line}&name=y&state=failed`);
  await expect(button(page, 'Cancel those under way')).toBeDisabled();
  await button(page, 'Discard the failed').click();
  await confirm(page, 'matching');
  await site.until(discarded, [line], 'x, y');
});
