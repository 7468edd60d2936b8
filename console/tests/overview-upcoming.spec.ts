import { expect, inspect, MARKUP, test, unique } from './support';
import { expectWholeLabels, noteLabels } from './support/canvas';

const HOUR = 3_600_000;

test('what will fire is drawn and listed, by each filter, and a picture that is cut off says so', async ({
  page,
  site,
  line,
  open,
}) => {
  // Nothing fires for two hours, so the page stands still. The schedule has 31 occurrences.
  const first = (Math.floor(Date.now() / HOUR) + 3) * HOUR;
  const after = (minutes: number) => new Date(first + minutes * 60_000).toISOString();
  await site.api('PATCH', `lines/${line}`, { partitions: 1 });
  for (const job of [
    { name: 'sync-orders', schedule: '*/5 * * * *', starts_at: after(-1), ends_at: after(151), owner: 'ada' },
    { name: `${MARKUP}/日报`, run_at: after(2), handler: 'mail', tags: ['eu', 'month-end'], tenant: 'shop-7' },
    { name: 'held', run_at: after(3), paused: true },
    { name: 'flood', schedule: '* * * * * *', starts_at: after(48 * 60) },
  ]) {
    await site.api('POST', 'jobs', { line, handler: 'work', ...job });
  }
  const rows = page.getByRole('group', { name: 'Occurrences', exact: true }).locator('tbody tr');
  const lanes = page.locator('.timeline-lane');
  const bars = page.getByRole('region', { name: 'Occurrences per' });
  await noteLabels(page);
  await open('#/upcoming', {
    token: await site.token(unique('t'), '--role', 'viewer', '--line', line, '--no-payloads'),
  });
  await expect(page.locator('.empty')).toContainText('Nothing will fire in this time');

  await test.step('the pictures and the list agree with the jobs', async () => {
    await page.getByLabel('Period').selectOption('6h');
    await expect(lanes).toHaveText([`${line}/sync-orders31×`, `${line}/${MARKUP}/日报1×`]);
    await expect(bars).toContainText('32 in all');
    await expect(rows).toHaveCount(25);
    await expect(rows.nth(1).locator('td')).toContainText([`${MARKUP}/日报`, 'mail', 'once', 'eu, month-end']);
    const fireTime = rows.locator('td:first-child time').first();
    await expect(fireTime).toHaveAttribute('datetime', after(0));
    await expect(fireTime).toContainText(after(8 * 60).slice(11, 19));
    await expectWholeLabels(page);
    await inspect(page, 'upcoming');
    await bars.getByText('As a table').click();
    await expect(bars.locator('td.number')).toHaveText(['2', ...Array(30).fill('1')]);
    await page.getByRole('button', { name: 'Next' }).click();
    await expect(rows).toHaveCount(7);
  });

  await test.step('each filter reaches both', async () => {
    await page.getByLabel('Search by name').fill('ORDER');
    await expect(lanes).toHaveText([/sync-orders/]);
    await expect(rows).toHaveCount(25);
    const found = {
      'tag=eu': 1,
      'owner=ada': 31,
      'handler=mail': 1,
      'prefix=sync': 31,
      'tenant=shop-7': 1,
      'name=sync-orders': 31,
    };
    for (const [filter, count] of Object.entries(found)) {
      await page.goto(`${site.home}#/upcoming?within=6h&${filter}`);
      await expect(lanes).toHaveText([new RegExp(`\\D${count}×$`)]);
      await expect(rows).toHaveCount(Math.min(count, 25));
    }
  });

  await test.step('a flood is cut off, and a barred line or a bad period is one error', async () => {
    await page.goto(`${site.home}#/upcoming?within=7d`);
    await expect(page.locator('.banner')).toContainText('after 2,000 occurrences');
    await expect(bars).toContainText('the first 2,000');
    await page.goto(`${site.home}#/upcoming?line=barred`);
    await expect(page.getByRole('alert')).toHaveText([/You may not see this/]);
    await page.goto(`${site.home}#/upcoming?within=soon`);
    await expect(page.getByRole('alert')).toHaveText([/not a duration/]);
  });
});
