import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { button, card, confirm, seedRun } from './runs-support';
import { expect, inspect, MARKUP, test, unique } from './support';

const REFUSAL = `the bank said ${MARKUP}, and would not take this card or any other from this customer today`;

/** Each fails until the line's file exists. */
const failing = (last: string) => `[ -e "$TICKLINE_RUN_LINE" ] || { echo 'calling out'; echo "${last}"; exit 1; }`;

test('dead letters are grouped by error, and replayed or discarded by one, by page, by group and all', async ({
  page,
  site,
  line,
  open,
}) => {
  await site.worker(line, { pay: failing(`order $(cat): ${REFUSAL}`), mail: failing('no mail server') });
  const jobs = (handler: string, length: number) =>
    Array.from({ length }, (_, index) => [line, `${handler}-${index}`, handler, String(1000 + index)]);
  for (const job of [...jobs('pay', 50), ...jobs('mail', 5)]) {
    await site.sql('INSERT INTO tickline_jobs (line, name, handler, payload, run_at) VALUES (?, NOW(3))', [job]);
  }
  const fates = `SELECT handler, IF(discarded, 'discarded', state) AS fate, COUNT(*) FROM tickline_runs
    WHERE line = ? GROUP BY handler, fate ORDER BY handler, CAST(fate AS CHAR)`;
  await site.until(fates, [line], 'mail failed 5, pay failed 50');
  await writeFile(join(site.folder, line), '');
  const [groups, rows] = [card(page, 'By error').getByRole('listitem'), page.locator('tbody tr')];
  const dialog = page.getByRole('dialog');

  await test.step('errors that differ in a number are one group, and none is clipped', async () => {
    await open(`#/dead-letters?line=${line}`);
    await expect(groups.locator('.group-count')).toHaveText(['50', '5']);
    await expect(card(page, 'By error')).toContainText('55 dead letters in 2 groups');
    await inspect(page, 'dead-letters');
    await groups.getByRole('link', { name: 'order …: the bank said <img' }).click();
    await expect(rows.filter({ hasText: REFUSAL })).toHaveCount(25);
    const error = rows.first().locator('.error-text');
    await expect(error).toContainText(
      new RegExp(`^the command exited with code 1: order \\d+: ${REFUSAL.slice(0, 9)}`),
    );
    expect(await error.evaluate((box) => [box.scrollWidth - box.clientWidth, box.title])).toEqual([0, '']);
    await error.getByText('Whole error').press('Enter');
    await expect(error.getByText('calling out')).toBeVisible();
    await expect(page.locator('main img')).toHaveCount(0);
  });

  await test.step('replaying all of page 2 leads back to the 25 that are left', async () => {
    await button(page, 'Next').click();
    await expect(button(page, 'Next')).toBeDisabled();
    await page.getByLabel('Select all on this page').check();
    await button(page, 'Replay').click();
    await confirm(page, 'page 2');
    await site.until(fates, [line], 'mail failed 5, pay failed 25, pay succeeded 25');
    await expect(page).not.toHaveURL(/page=2/);
    await expect(rows).toHaveCount(25);
    await expect(page.locator('main')).not.toContainText('No dead letters');
  });

  await test.step('one', async () => {
    await rows.first().getByRole('button', { name: 'Replay' }).click();
    await confirm(page, '');
    await site.until(fates, [line], 'mail failed 5, pay failed 24, pay succeeded 26');
    await expect(rows).toHaveCount(24);
    await rows.first().getByRole('button', { name: 'Discard' }).click();
    await confirm(page, 'one');
    await site.until(fates, [line], 'mail failed 5, pay discarded 1, pay failed 23, pay succeeded 26');
  });

  await test.step('a group', async () => {
    await page.getByRole('link', { name: 'All errors' }).click();
    await expect(groups.locator('.group-count')).toHaveText(['23', '5']);
    await groups.last().getByRole('button', { name: 'Discard the group' }).click();
    await expect(dialog).toContainText('This discards 5 dead letters of 5 jobs');
    await confirm(page, 'group');
    await site.until(fates, [line], 'mail discarded 5, pay discarded 1, pay failed 23, pay succeeded 26');
    await expect(groups).toHaveCount(1);
  });

  await test.step('all that match', async () => {
    await button(page, 'Replay all that match').click();
    await expect(dialog).toContainText('This replays 23 dead letters');
    await inspect(page, 'dead-letters-replay');
    await confirm(page, 'the bank is back');
    await site.until(fates, [line], 'mail discarded 5, pay discarded 1, pay succeeded 49');
    await expect(page.getByText('No dead letters match')).toBeVisible();
  });

  const notes = 'SELECT DISTINCT action, note FROM tickline_requests WHERE line = ? AND note IS NOT NULL ORDER BY note';
  expect(await site.rows(notes, [line])).toEqual([
    'discard group',
    'discard one',
    'retry page 2',
    'retry the bank is back',
  ]);
});

test('each role sees of dead letters what it may', async ({ page, site, line, open }) => {
  for (const [index, cause] of ['ant', 'bee', 'cat', 'dog', 'eel', 'fox'].entries()) {
    await seedRun(site, line, cause, index + 1, { error: `secret ${cause}`, reason: 'handler_failed', failures: 1 });
  }
  const [groups, address] = [page.locator('.error-groups > li'), `#/dead-letters?line=${line}`];

  await open(address, 'viewer');
  await expect(groups).toHaveCount(5);
  await button(page, 'Show all 6 groups').click();
  await expect(groups).toHaveCount(6);
  await expect(page.locator('tbody tr')).toHaveCount(6);
  await expect(page.locator('main').getByRole('button', { name: /Replay|Discard/ })).toHaveCount(0);
  await expect(page.locator('main').getByRole('checkbox')).toHaveCount(0);

  await open(address, { token: await site.token(unique('other'), '--line', 'elsewhere') });
  await expect(page.getByRole('alert')).toHaveText([/You may not see this/]);

  await page.evaluate(() => localStorage.setItem('language', 'zh-CN'));
  await open('#/dead-letters', { token: await site.token(unique('support'), '--line', line, '--no-payloads') });
  await expect(groups).toHaveText([/^6处理函数失败.*已隐藏/]);
  await expect(page.locator('tbody .withheld')).toHaveCount(6);
  await expect(page.locator('main')).not.toContainText('secret');
  await inspect(page, 'dead-letters-chinese');
  await button(page, '全部丢弃').click();
  await page.getByRole('dialog').locator('[type=submit]').click();
  await site.until('SELECT SUM(discarded) FROM tickline_runs WHERE line = ?', [line], '6');
  await expect(page.getByText('没有死信')).toBeVisible();
});
