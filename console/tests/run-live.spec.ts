import { readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { addressOf, button, card, confirm, keyWhen } from './runs-support';
import { expect, inspect, test } from './support';

/** These go on while the line's file exists, which goes with the installation at the latest. */
const TALK = `seq 100; i=0
while [ -e "$TICKLINE_RUN_LINE" ]; do i=$((i + 1)); echo "tick $i"; sleep 0.2; done; echo 'last words'`;
const SHARD = '[ "$TICKLINE_RUN_SHARD" != 137 ] || [ ! -e "$TICKLINE_RUN_LINE" ] || { echo "no account"; exit 1; }';

test('a live log is followed to its end, and one failed shard of 200 is found', async ({ page, site, line, open }) => {
  const flag = join(site.folder, line);
  await writeFile(flag, '');
  await site.worker(line, { talk: TALK, shard: SHARD });
  const insert = 'INSERT INTO tickline_jobs SET ?, run_at = NOW(3)';
  await site.sql(insert, [{ line, name: 'talk', handler: 'talk' }]);
  await site.sql(insert, [{ line, name: 'settle', handler: 'shard', shards: 200 }]);
  const key = await keyWhen(site, line, 'talk', 'running');
  const [log, status] = [page.getByRole('log'), card(page, 'Attempts').getByRole('status')];
  const below = () => log.evaluate((box) => box.scrollHeight - box.scrollTop - box.clientHeight);
  async function grows() {
    const { length } = await log.innerText();
    await expect.poll(async () => (await log.innerText()).length, { intervals: [200] }).toBeGreaterThan(length);
  }

  await test.step('selected text and scroll stay while it grows', async () => {
    await open(addressOf(key));
    await expect(log).toContainText('tick 1');
    await grows();
    expect(await below()).toBeLessThan(2);
    await log.evaluate((box) => box.scrollTo(0, 40));
    await expect(button(page, 'Go to the end')).toBeVisible();
    await grows();
    await log.evaluate((box) => {
      const text = box.firstChild?.firstChild as Text;
      getSelection()?.setBaseAndExtent(text, 0, text, 5);
    });
    await grows();
    expect(await page.evaluate(() => String(getSelection()))).toBe('1\n2\n3');
    expect(await log.evaluate((box) => box.scrollTop)).toBe(40);
    await expect(status).toHaveText('Live');
  });

  await test.step('it says so when the API hangs, and then catches up', async () => {
    let answer = () => {};
    const hang = new Promise<void>((resolve) => {
      answer = resolve;
    });
    await page.route('**/api/v1/runs/**', async (route) => {
      await hang;
      await route.fallback();
    });
    await expect(status).toContainText('Not live');
    answer();
    await expect(status).toHaveText('Live');
  });

  await test.step('its end comes, with every line once, and closes no dialog', async () => {
    await button(page, 'Go to the end').click();
    await button(page, 'Cancel the run').click();
    await page.getByLabel('Note (optional)').fill('too slow');
    const parent = await keyWhen(site, line, 'settle', 'failed');
    await rm(flag);
    await expect(page.locator('.log-title')).toContainText('Ended');
    await expect(page.locator('main header')).toContainText('succeeded');
    await expect(page.getByLabel('Note (optional)')).toHaveValue('too slow');
    await button(page, 'Back').click();
    await expect(log).toContainText('last words');
    const stored = await site.value('SELECT log FROM tickline_logs WHERE run_key = ?', [key]);
    expect(await log.textContent()).toBe(stored);
    const [download] = await Promise.all([page.waitForEvent('download'), button(page, 'Download').click()]);
    expect(await readFile(await download.path(), 'utf8')).toBe(stored);
    await page.goto(site.home + addressOf(parent));
  });

  await test.step('shards are in numeric order, and the failed one is a click away', async () => {
    const [parts, counts] = [card(page, 'Parts').locator('tbody a'), page.locator('.part-counts button')];
    const from = (first: number) => Array.from({ length: 25 }, (_, index) => `shard-${first + index}`);
    await expect(parts).toHaveText(from(0));
    await expect(counts).toHaveText(['all 200', 'succeeded 199', 'failed 1']);
    await button(page, 'Next').click();
    await expect(parts).toHaveText(from(25));
    await button(page, 'failed 1').click();
    await expect(parts).toHaveText(['shard-137']);
    await page.reload();
    await expect(card(page, 'Parts')).toContainText('the command exited with code 1: no account');
    await inspect(page, 'run-shards');
    await parts.click();
    await expect(page.getByRole('log')).toHaveText('no account');
    await expect(button(page, 'Discard')).toBeHidden();
    await button(page, 'Retry').click();
    await confirm(page, 'the account is back');
    await keyWhen(site, line, 'settle', 'succeeded');
    await page.getByRole('link', { name: 'Parent run' }).click();
    await expect(counts).toHaveText(['all 200', 'succeeded 200']);
  });
});
