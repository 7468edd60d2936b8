import { expect, inspect, MARKUP, test, unique } from './support';

test('an admin makes a line ahead of its jobs and edits it, and others do what their roles allow', async ({
  page,
  site,
  line,
  open,
}) => {
  const dialog = page.getByRole('dialog');
  const buttons = page.locator('main').getByRole('button');
  const stored = () =>
    site.value(
      'SELECT paused, retention, partitions, log_bytes, track_results, description FROM tickline_lines WHERE line = ?',
      [line],
    );
  const taken = unique('l');
  await site.api('PATCH', `lines/${taken}`, { partitions: 1, retention: '3d' });
  await open('#/lines', { token: await site.token(unique('t'), '--role', 'admin', '--line', line, '--line', taken) });

  await test.step('what is wrong is named, and what was typed stays', async () => {
    await page.getByRole('button', { name: 'New line' }).click();
    await dialog.getByLabel('Description').fill(`${MARKUP}\n账单`);
    await dialog.getByLabel('Partitions').fill('02');
    await dialog.getByLabel('Retention').fill('a month');
    await dialog.getByLabel('Start paused').check();
    const refusals = {
      'My/Line': /lower-case letters/,
      [taken]: /exists already/,
      [line]: /Retention.*not a duration/,
    };
    for (const [name, refusal] of Object.entries(refusals)) {
      await dialog.getByLabel('Name').fill(name);
      await dialog.getByRole('button', { name: 'Create' }).click();
      await expect(dialog.getByRole('alert')).toHaveText(refusal);
    }
    expect(await stored()).toBe('');
    expect(await site.value('SELECT paused, retention FROM tickline_lines WHERE line = ?', [taken])).toBe('0 3d');
    await inspect(page, 'line-new');
    await dialog.getByLabel('Retention').fill('30d');
    await dialog.getByRole('button', { name: 'Create' }).click();
    await expect(page.getByRole('heading', { level: 1 })).toHaveText(line);
    expect(await stored()).toBe(`1 30d 2 65536 1 ${MARKUP}\n账单`);
  });

  await test.step('its page tells each trouble, and not only the first', async () => {
    await expect(page.locator('.line-health b')).toHaveText(['The line is paused.', /^No worker is online/]);
    await expect(page.getByRole('region', { name: 'Settings' })).toContainText(MARKUP);
    await inspect(page, 'line');
  });

  await test.step('an edit leaves alone what someone else has changed meanwhile', async () => {
    await page.getByRole('button', { name: 'Edit' }).click();
    await dialog.getByLabel('Log size').fill('131072');
    await dialog.getByLabel('Results').selectOption('Not tracked');
    await site.api('PATCH', `lines/${line}`, { retention: '60d' });
    // Coming back to the tab reads the page again.
    await page.evaluate(() => dispatchEvent(new Event('visibilitychange')));
    await expect(page.locator('dd', { hasText: '60d' })).toHaveCount(1);
    await dialog.getByRole('button', { name: 'Save' }).click();
    await expect(page.getByRole('region', { name: 'Settings' })).toContainText('128 KiB');
    expect(await stored()).toBe(`1 60d 2 131072 0 ${MARKUP}\n账单`);
  });

  await test.step('the list has the settings, and a line that is barred is one error', async () => {
    await page.locator('.trail').getByRole('link').click();
    await expect(page.getByRole('row', { name: line })).toContainText(`paused60d2128 KiBNot tracked${MARKUP}`);
    await inspect(page, 'lines');
    await page.goto(`${site.home}#/lines/barred`);
    await expect(page.getByRole('alert')).toHaveText([/You may not see this/]);
    await expect(buttons).toHaveCount(0);
  });

  await test.step('an operator may only resume and pause, and a viewer nothing', async () => {
    await open(`#/lines/${line}`);
    await expect(buttons).toHaveText(['Resume']);
    await buttons.click();
    await expect(page.locator('.line-health')).toHaveText('Nothing keeps this line from its work.');
    expect(await stored()).toMatch(/^0 60d/);
    await open(`#/lines/${line}`, 'viewer');
    await expect(page.getByRole('region', { name: 'Limits' })).toContainText('No limits');
    await expect(buttons).toHaveCount(0);
    await page.goto(`${site.home}#/lines/${unique('none')}`);
    await expect(page.getByRole('alert')).toHaveText([/Not found/]);
  });
});

test('an admin sets, changes and removes limits, shared and for each tenant', async ({ page, site, line, open }) => {
  const [dialog, rows] = [page.getByRole('dialog'), page.locator('tbody tr')];
  const stored = () =>
    site.rows(
      'SELECT handler, each_tenant, rate, per, burst, concurrency FROM tickline_limits WHERE line = ? ORDER BY 1, 2',
      [line],
    );
  async function save(fields: Record<string, string>) {
    for (const [label, value] of Object.entries(fields)) await dialog.getByLabel(label, { exact: true }).fill(value);
    await dialog.getByRole('button', { name: 'Save' }).click();
  }
  const handler = `${MARKUP}&#%/导出`;
  await site.api('PATCH', `lines/${line}`, { partitions: 1 });
  await open('#/limits', { token: await site.token(unique('t'), '--role', 'admin', '--line', line) });
  await expect(page.locator('.empty')).toContainText('No limits');

  await test.step('a limit needs a rate or a concurrency, and a period that is one', async () => {
    await page.getByRole('button', { name: 'New limit' }).click();
    await dialog.getByLabel('Line').selectOption(line);
    await save({ Handler: handler });
    await expect(dialog.getByRole('alert')).toHaveText('Give a rate, a concurrency or both.');
    await save({ Concurrency: '50', Burst: '10' });
    await expect(dialog.getByRole('alert')).toContainText('A burst needs a rate');
    await save({ Rate: '2000', Per: '1h30m' });
    await expect(dialog.getByRole('alert')).toContainText('1 to 9999 of one unit');
    expect(await stored()).toEqual([]);
    await inspect(page, 'limit-new');
    await save({ Per: '1h' });
    await expect(rows).toHaveText([`${line}${handler}All runs together2,000 per 1h1050ChangeRemove`]);
    expect(await stored()).toEqual([`${handler} 0 2000 1h 10 50`]);
  });

  await test.step('a new limit replaces none, and one for each tenant stands beside the shared one', async () => {
    await page.getByLabel('Line', { exact: true }).selectOption(line);
    await page.getByRole('button', { name: 'New limit' }).click();
    await save({ Handler: handler, Concurrency: '2' });
    await expect(dialog.getByRole('alert')).toContainText('already');
    await dialog.getByLabel('Applies to').selectOption('Each tenant');
    await save({});
    await expect(rows).toHaveCount(2);
    await page.getByRole('button', { name: 'New limit' }).click();
    await save({ Concurrency: '0' });
    await expect(rows.filter({ hasText: 'Whole line' })).toContainText('holds every run');
    expect(await stored()).toEqual([
      'NULL 0 NULL 1s NULL 0',
      `${handler} 0 2000 1h 10 50`,
      `${handler} 1 NULL 1s NULL 2`,
    ]);
    await inspect(page, 'limits');
  });

  await test.step('a change and a removal reach that limit alone', async () => {
    await page.getByRole('button', { name: `Change ${line}/${handler} (shared)` }).click();
    await expect(dialog.getByLabel('Concurrency', { exact: true })).toHaveValue('50');
    await site.sql('UPDATE tickline_limits SET concurrency = 0 WHERE line = ? AND rate = 2000', [line]);
    await save({ Rate: '7', Concurrency: '' });
    await expect(dialog.getByRole('alert')).toHaveText(/^Someone has changed this meanwhile.*Concurrency 0$/);
    expect(await stored()).toContain(`${handler} 0 2000 1h 10 0`);
    await save({});
    await expect(rows.filter({ hasText: '7 per 1h' })).toHaveCount(1);
    await page.getByRole('button', { name: `Remove ${line}/${handler} (each tenant)` }).click();
    await dialog.getByRole('button', { name: 'Remove' }).click();
    await expect(rows).toHaveCount(2);
    expect(await stored()).toEqual(['NULL 0 NULL 1s NULL 0', `${handler} 0 7 1h 10 NULL`]);
  });

  await test.step('an operator only reads them', async () => {
    await open(`#/limits?line=${line}`);
    await expect(rows).toHaveCount(2);
    await expect(page.locator('main').getByRole('button')).toHaveCount(0);
  });
});
