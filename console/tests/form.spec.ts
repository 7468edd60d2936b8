import { about, editor, editPage, field, fill, insert, press, refused, save, stored } from './form-support';
import { expect, inspect, MARKUP, test } from './support';

test('a job is created as it was typed, and each complaint stands at its field', async ({ page, site, line, open }) => {
  const name = `invoice/${MARKUP} 100% #发票`;
  const payload = `{"order": 12345678901234567890123, "note": "${MARKUP}"}`;
  await insert(site, { line, name: 'taken' });
  await open(`#/jobs/new?line=${line}`, 'admin');
  await expect(field(page, 'name')).toBeFocused();
  await refused(page, 'name', 'A job needs this', 'Create job');

  await fill(page, { name: 'taken', handler: 'charge', timeout: '5', schedule: '0 9 29 2 *' });
  await expect(page.locator('.preview li')).toHaveText(Array(5).fill(/Feb 29, \d{4} 09:00:00Asia\/Shanghai/));
  await editor(page, 'Payload').fill('{\n  "order": 1,\n}');
  await refused(page, 'payload', 'see line 3, column 1', 'Create job');
  await expect(editor(page, 'Payload')).toHaveAttribute('aria-invalid', 'true');
  await editor(page, 'Payload').fill(payload);
  await page.keyboard.press('Tab');
  await expect(page.getByRole('button', { name: 'Every 5 minutes' })).toBeFocused();
  await page.keyboard.press('Shift+Tab');
  await expect(editor(page, 'Payload')).toBeFocused();

  await refused(page, 'timeout', 'needs one of the units', 'Create job');
  await expect(field(page, 'timeout')).toHaveAttribute('aria-invalid', 'true');
  await page.getByText('Script', { exact: true }).first().click();
  await editor(page, 'Script').fill('#!/bin/sh\n# Charges it\necho "$HOME"');
  await inspect(page, 'job-form');
  await fill(page, { timeout: '5m' });

  await page.getByText('Order and splitting').click();
  await fill(page, { shards: '0' });
  await page.getByText('Order and splitting').click();
  await refused(page, 'shards', '1 to 10000', 'Create job');
  await fill(page, { shards: '' });
  await refused(page, 'name', 'exists', 'Create job');
  await fill(page, { name });
  await page.keyboard.press('Enter');
  await expect(page.getByRole('heading', { level: 1 })).toHaveText(name);
  expect(await stored(site, line, 'handler, payload, timeout, schedule, timezone, shards, script', name)).toBe(
    `charge ${payload} 5m 0 9 29 2 * Asia/Shanghai NULL #!/bin/sh\n# Charges it\necho "$HOME"`,
  );

  await page.goto(site.home + editPage(line, name));
  await expect(editor(page, 'Payload')).toHaveText(payload);
  await expect(page.getByRole('heading', { level: 1 })).toHaveText(`Edit ${name}`);
  await expect(page.locator('main img, [data-unsaved]')).toHaveCount(0);
});

test('the form has every column that the server lists, even one that it has never heard of', async ({ page, open }) => {
  let names: string[] = [];
  await page.route('**/console/columns.js', async (route) => {
    const listed = await (await route.fetch({ headers: {} })).text();
    const columns = JSON.parse(listed.slice(listed.indexOf('['), listed.lastIndexOf(']') + 1));
    columns.push({ name: 'cool_down', kind: 'duration', help: 'A rest', usual: '1m', timing: false });
    names = columns.map(({ name }: { name: string }) => name);
    await route.fulfill({ contentType: 'text/javascript', body: `export const COLUMNS = ${JSON.stringify(columns)};` });
  });
  await open('#/jobs/new', 'admin');
  await page.getByText('More settings').click();
  await expect(page.getByLabel('Cool down')).toHaveAttribute('placeholder', '1m');
  const ids = await page.locator('.field > label').evaluateAll((all) => all.map((one) => one.getAttribute('for')));
  expect(ids.sort()).toEqual(['line', 'name', ...names].map((name) => `field-${name}`).sort());
  for (const name of names) await expect(field(page, name)).toHaveCount(1);
});

test('saving one field leaves each other as it was stored', async ({ page, site, line, open }) => {
  await insert(site, { line, name: 'parent', schedule: '@yearly' });
  const odd = {
    description: ' First\r\n\r\nSecond\r\n',
    depends_on: `[ "${line}/parent" ]`,
    payload: 'null',
    script: 'echo one\r\necho two\r\n',
    owner: 'two\nlines',
  };
  await insert(site, { line, ...odd });
  const edit = async (work: () => Promise<void>) => {
    await page.goto(site.home + editPage(line));
    await work();
    await save(page);
  };
  await open(editPage(line), 'admin');
  await expect(editor(page, 'Payload')).toHaveText('null');
  await editor(page, 'Script').press('x');
  await expect(page.locator('[data-unsaved]')).toHaveCount(1);
  await editor(page, 'Script').press('Backspace');
  await expect(page.locator('[data-unsaved]')).toHaveCount(0);
  await fill(page, { max_attempts: '03' });
  const sent = page.waitForRequest((request) => request.method() === 'PATCH');
  await save(page);
  expect((await sent).postDataJSON()).toEqual({ max_attempts: 3 });
  expect(await stored(site, line, `max_attempts, ${Object.keys(odd)}`)).toBe([3, ...Object.values(odd)].join(' '));

  await test.step('what is edited keeps its kind of line end, and no payload is not the payload null', async () => {
    await edit(async () => {
      await editor(page, 'Script').press('Control+End');
      await page.keyboard.type('echo three');
      await fill(page, { description: 'One\nTwo' });
      await editor(page, 'Payload').press('Control+a');
      await page.keyboard.press('Backspace');
    });
    expect(await stored(site, line, 'script, description, payload IS NULL')).toBe(
      'echo one\r\necho two\r\necho three One\r\nTwo 1',
    );
    await edit(() => editor(page, 'Payload').fill('null'));
    expect(await stored(site, line, 'payload')).toBe('null');
  });

  await test.step('a calendar that is an empty text is saved as none', async () => {
    await site.sql("UPDATE tickline_jobs SET calendar = '' WHERE line = ? AND name = 'parent'", [line]);
    await page.goto(site.home + editPage(line, 'parent'));
    await fill(page, { max_attempts: 'two' });
    await refused(page, 'max_attempts', 'whole number');
    await fill(page, { max_attempts: '2' });
    await save(page);
    expect(await stored(site, line, 'max_attempts, calendar', 'parent')).toBe('2 NULL');
  });
});

test('a one-shot goes by the clock of its own zone, and a past one is warned of', async ({
  page,
  site,
  line,
  open,
}) => {
  const preview = page.locator('.preview');
  await open(`#/jobs/new?line=${line}`);
  await fill(page, { name: 'j', handler: 'h', run_at: '2037-01-05T19:00', timezone: 'America/New_York' });
  await expect(about(page, 'run_at')).toContainText('In America/New_York');
  await expect(preview).toContainText('Mon, Jan 5, 2037 19:00:00America/New_York, UTC-05:00');
  await expect(preview).toContainText('Tue, Jan 6, 2037 08:00:00 your time');
  await save(page, 'Create job');
  expect(await stored(site, line, 'run_at, timezone')).toMatch(/^2037-01-06 00:00:00\S* America\/New_York$/);

  await page.goto(site.home + editPage(line));
  await expect(field(page, 'run_at')).toHaveValue('2037-01-05T19:00');
  await fill(page, { run_at: '2037-03-08T02:30' });
  await refused(page, 'run_at', 'skip that time');
  await fill(page, { run_at: '12037-01-05T19:00' });
  await refused(page, 'run_at', 'at most four digits');
  await page.keyboard.press('Backspace');
  await refused(page, 'run_at', 'not a whole date');

  await fill(page, { run_at: '2020-01-05T19:00' });
  await expect(preview).toContainText('would run at once');
  await press(page, 'Save');
  await expect(page.getByRole('dialog')).toContainText('Jan 6, 2020, 08:00:00 your time, has passed');
  await press(page, 'Back');
  expect(await stored(site, line, 'YEAR(run_at)')).toBe('2037');
  await press(page, 'Save');
  await save(page, 'Save anyway');
  expect(await stored(site, line, 'YEAR(run_at)')).toBe('2020');

  await test.step('an edit that leaves the past time alone is not warned of', async () => {
    await page.goto(site.home + editPage(line));
    await fill(page, { description: 'Done' });
    await save(page);
    expect(await stored(site, line, 'description')).toBe('Done');
  });

  await test.step('a time beyond 2038, at a fixed offset', async () => {
    await insert(site, { line, name: 'far', run_at_ms: 4102444800123, timezone: 'GMT+08:00' });
    await page.goto(site.home + editPage(line, 'far'));
    await expect(field(page, 'run_at_ms')).toHaveValue('2100-01-01T08:00');
    await fill(page, { run_at_ms: '2200-01-01T08:00:01', timezone: 'Mars/Olympus' });
    await refused(page, 'timezone', 'Mars/Olympus');
    await fill(page, { timezone: 'GMT+08:00' });
    await save(page);
    expect(await stored(site, line, 'run_at_ms', 'far')).toBe('7258118401000');
  });
});

test('the preview has the weekdays of both zones, and no times that will not come', async ({ page, line, open }) => {
  const [preview, times] = [page.locator('.preview'), page.locator('.preview li')];
  await open(`#/jobs/new?line=${line}`);
  await expect(preview).toContainText('only on request');
  await fill(page, { name: 'j', handler: 'h', schedule: '0 20 * * FRI', timezone: 'America/Phoenix' });
  await expect(times).toHaveText(Array(5).fill(/^Fri, .* 20:00:00America\/Phoenix.*Sat, .* 11:00:00 your time/));

  await fill(page, { run_at: '2037-01-05T19:00' });
  await expect(preview).toHaveText('A job has either a schedule or one time. Clear all but one of them.');
  await refused(page, 'schedule', 'both set', 'Create job');

  await page.getByText('Dates and calendar').click();
  await fill(page, { run_at: '', ends_at: '2020-01-01T00:00' });
  await expect(preview).toContainText('no later time');
  await expect(times).toHaveCount(0);
  await fill(page, { starts_at: '2037-01-01T00:00', ends_at: '2037-01-09T20:00' });
  await expect(times).toHaveText([/^Fri, Jan 2, 2037/, /^Fri, Jan 9, 2037/]);
  await fill(page, { schedule: '0 25 * * *' });
  await expect(preview).toContainText('0-23');
  await expect(times).toHaveCount(0);
});

test('an edit that would turn dependants invalid names them first', async ({ page, site, line, open }) => {
  const child = `after/${MARKUP}`;
  await insert(site, { line, schedule: '0 2 1 1 *' });
  await insert(site, { line, name: 'other', schedule: '0 2 1 1 *' });
  await insert(site, { line, name: child, depends_on: '["j", "other"]' });
  await open(editPage(line));
  await fill(page, { schedule: '0 3 1 1 *' });
  await press(page, 'Save');
  await expect(page.getByRole('dialog')).toContainText('1 other job will turn invalid');
  await expect(page.getByRole('dialog').getByRole('link')).toHaveText(`${line}/${child}`);
  await inspect(page, 'job-form-warning');
  await page.keyboard.press('Escape');
  await expect(field(page, 'schedule')).toHaveValue('0 3 1 1 *');
  expect(await stored(site, line, 'schedule')).toBe('0 2 1 1 *');
  await press(page, 'Save');
  await save(page, 'Save anyway');
  await site.until('SELECT state FROM tickline_jobs WHERE line = ? AND name = ?', [line, child], 'invalid');
});
