import type { Page } from '@playwright/test';
import { expect, type Installation, inspect, MARKUP, test, unique } from './support';

const DAY = 86_400_000;
const card = (page: Page, name: string) => page.getByRole('region', { name, exact: true });
const press = (page: Page, name: string) => page.getByRole('main').getByRole('button', { name, exact: true }).click();

async function confirm(page: Page, name: string) {
  await page.getByRole('dialog').getByRole('button', { name, exact: true }).click();
  await expect(page.getByRole('dialog')).toBeHidden();
}

/** As a time field takes it in the browser's zone, which is eight hours ahead. */
const typed = (time: number) => new Date(time + 8 * 3_600_000).toISOString().slice(0, 16);

/** Creates or changes a job in SQL, and waits until a scanner has stored its version. */
async function write(site: Installation, line: string, name: string, columns: Record<string, unknown>) {
  const last = 'SELECT COALESCE(MAX(version), 0) FROM tickline_job_versions WHERE line = ? AND name = ?';
  const before = Number(await site.value(last, [line, name]));
  const row = { line, name, handler: 'work', ...columns };
  await site.sql('INSERT INTO tickline_jobs SET ? ON DUPLICATE KEY UPDATE ?', [row, columns]);
  await site.until(last, [line, name], String(before + 1));
}

test('a job is run, replayed, backfilled, skipped, cancelled and paused from its page', async ({
  page,
  site,
  line,
  open,
}) => {
  // It fires daily, about twelve hours from now.
  const next = Math.floor((Date.now() + DAY / 2) / 3_600_000) * 3_600_000;
  const schedule = `0 ${new Date(next).getUTCHours()} * * *`;
  const description = `Charges cards\n${MARKUP}`;
  await write(site, line, 'charge', {
    schedule,
    description,
    payload: '{"fail": true}',
    owner: 'payments',
    tags: '["money"]',
  });
  await write(site, line, 'invoice', { depends_on: '["charge"]' });
  await site.worker(line, { work: `if grep -q fail; then echo '${MARKUP}' >&2; exit 1; fi` });
  const address = `#/jobs/${line}/charge`;
  const show = (name = 'charge') => page.goto(`${site.home}#/jobs/${line}/${name}`);
  const history = (columns: string, name = 'charge') =>
    `SELECT ${columns} FROM tickline_run_history WHERE line = '${line}' AND name = '${name}'`;
  const why = card(page, 'Why');
  await open(address);

  await test.step('its definition', async () => {
    await expect(card(page, 'Definition')).toContainText(description, { useInnerText: true });
    await expect(card(page, 'Definition').locator('.schedule-words')).toContainText(':00');
    await expect(card(page, 'Definition').locator('time').first()).toHaveAttribute(
      'datetime',
      new Date(next).toISOString(),
    );
    await expect(page.getByRole('link', { name: 'Edit', exact: true })).toHaveAttribute('href', `${address}/edit`);
    await expect(page.getByRole('link', { name: 'Clone' })).toHaveAttribute(
      'href',
      `#/jobs/new?clone_line=${line}&clone_name=charge`,
    );
  });

  await test.step('run now, and replay as edited', async () => {
    await press(page, 'Run now');
    await expect(page).toHaveURL(/#\/runs\/.*manual/);
    await site.until(history('state'), [], 'failed');
    await write(site, line, 'charge', { payload: '{"id": 9007199254740993}' });
    await show();
    await expect(why).toContainText(MARKUP);
    await expect(card(page, 'Runs').locator('tbody tr')).toContainText([MARKUP]);
    await expect(card(page, 'Definition')).toContainText('9007199254740993');
    await inspect(page, 'job');
    await press(page, 'Replay as edited');
    await site.until(history('state, attempts'), [], 'succeeded 2');
  });

  await test.step('another payload', async () => {
    await press(page, 'Run with options');
    const editor = page.getByRole('textbox', { name: 'Payload' });
    await expect(editor).toHaveText('{"id": 9007199254740993}');
    await editor.click();
    for (const key of ['End', 'Backspace', 'Backspace', '5']) await editor.press(key);
    await page.getByRole('dialog').getByRole('button', { name: 'Run with options' }).click();
    await expect(page.getByRole('dialog').getByRole('alert')).toContainText('not JSON');
    await editor.press('}');
    await page.getByLabel('Note').fill('once more');
    await inspect(page, 'job-run-with');
    await confirm(page, 'Run with options');
    await site.until(
      `${history('given_payload, state')} AND given_payload IS NOT NULL`,
      [],
      '{"id": 9007199254740995} succeeded',
    );
    await show();
    await expect(card(page, 'Changed by').getByRole('listitem').first()).toContainText(
      /token:operator asked for a run.*once more/,
    );
  });

  await test.step('backfill, in the viewer’s zone', async () => {
    await press(page, 'Backfill');
    await page.getByLabel('From').fill(typed(next - 3 * DAY));
    await page.getByLabel('Until').fill(typed(next - 2 * DAY));
    await confirm(page, 'Backfill');
    const backfilled = `${history('ROUND(UNIX_TIMESTAMP(fire_at) * 1000), state', 'invoice')} AND source = 'backfill' ORDER BY fire_at`;
    await site.until(backfilled, [], `${next - 3 * DAY} succeeded, ${next - 2 * DAY} succeeded`);
  });

  await test.step('why, for an earlier time', async () => {
    await page.getByLabel('At an earlier time').fill(typed(next - 3 * DAY + 60_000));
    await press(page, 'Ask');
    await expect(page).toHaveURL(/[?&]at=/);
    await page.reload();
    const key = encodeURIComponent(`${line}/charge@${new Date(next - 3 * DAY).toISOString()}`);
    await expect(why.getByRole('link', { name: 'Open the run' })).toHaveAttribute('href', `#/runs/${key}`);
    await expect(page.getByLabel('At an earlier time')).toHaveValue(typed(next - 3 * DAY + 60_000));
  });

  await test.step('its runs are those of the history, in either order', async () => {
    const times = await site.rows(
      `${history('ROUND(UNIX_TIMESTAMP(fire_at) * 1000)')} AND fire_at <= NOW(3) ORDER BY fire_at`,
    );
    const shown = () =>
      card(page, 'Runs')
        .locator('tbody time')
        .evaluateAll((all) => all.map((time) => String(Date.parse(time.getAttribute('datetime') ?? ''))));
    await expect.poll(shown).toEqual([...times].reverse());
    await card(page, 'Runs').getByRole('button', { name: 'Fire time' }).click();
    await expect.poll(shown).toEqual(times);
    await page.getByLabel('State of runs').selectOption('failed');
    await expect(card(page, 'Runs')).toContainText('No runs in this state');
  });

  await test.step('a past fire time, with the whole workflow', async () => {
    await show('invoice');
    await press(page, 'Run with options');
    const fireTime = page.getByRole('dialog').getByLabel('Fire time');
    // Until the past times have loaded, the second choice is "Another time…".
    await expect(fireTime.locator('option').nth(2)).toBeAttached();
    await fireTime.selectOption({ index: 1 });
    await page.getByLabel('whole workflow').check();
    await confirm(page, 'Run with options');
    const again = `${history('ROUND(UNIX_TIMESTAMP(fire_at) * 1000), given_payload')} AND run_key LIKE '%#manual-%' AND fire_at < NOW() - INTERVAL 1 DAY`;
    await site.until(again, [], `${next - 2 * DAY} NULL`);
    await show();
  });

  await test.step('skip', async () => {
    await press(page, 'Skip');
    await confirm(page, 'Skip');
    await site.until(
      `${history('ROUND(UNIX_TIMESTAMP(fire_at) * 1000)')} AND reason = 'skip_requested'`,
      [],
      String(next),
    );
  });

  await test.step('pause, and resume by the remedy', async () => {
    const paused = "SELECT paused FROM tickline_jobs WHERE line = ? AND name = 'charge'";
    await press(page, 'Pause');
    await expect(page.locator('.title .badge')).toHaveText('paused');
    expect(await site.value(paused, [line])).toBe('1');
    await expect(card(page, 'Changed by')).toContainText('token:operator paused it');
    await press(page, 'Resume the job');
    await site.until(paused, [line], '0');
  });

  await test.step('cancel a run that a paused line holds, and resume the line', async () => {
    await site.api('POST', `lines/${line}/pause`);
    await write(site, line, 'held', { run_at_ms: Date.now() });
    await site.until(history('state', 'held'), [], 'waiting');
    await show('held');
    await press(page, 'Cancel runs');
    await confirm(page, 'Cancel runs');
    await site.until(history('state', 'held'), [], 'cancelled');
    await press(page, 'Resume the line');
    await confirm(page, 'Resume the line');
    expect(await site.value('SELECT paused FROM tickline_lines WHERE line = ?', [line])).toBe('0');
  });
});

test('versions show what really changed, and a job can go back to one', async ({ page, site, line, open }) => {
  const first = '{"from":{"id":1},"to":{"id":2},"big":9007199254740993}';
  await write(site, line, 'import', { schedule: '0 0 29 2 *' });
  await write(site, line, 'move', { payload: first, tags: '["a"]', depends_on: '["import"]', description: 'one\ntwo' });
  await write(site, line, 'move', { payload: '{"from":{"id":2},"to":{"id":1},"big":9007199254740993}' });
  await write(site, line, 'move', { payload: '{"from": {"id": 2}, "to": {"id": 1}, "big": 9007199254740993}' });
  await write(site, line, 'move', { payload: 'null', tags: null, description: MARKUP });
  await write(site, line, 'move', { payload: '{"password": "hunter2"}', max_attempts: 3 });
  await write(site, line, 'move', { paused: true });
  const stored =
    "SELECT payload, tags, depends_on, description, max_attempts, paused FROM tickline_jobs WHERE line = ? AND name = 'move'";
  const version = (number: number) => card(page, `Version ${number}`);
  await open(`#/jobs/${line}/move`);

  await test.step('two values that are swapped', async () => {
    await expect(version(2).locator('del')).toHaveText(['− "id": 1', '− "id": 2']);
    await expect(version(2).locator('ins')).toHaveText(['+ "id": 2', '+ "id": 1']);
    await expect(version(3)).toContainText('payload: only its spacing changed');
    await expect(version(4)).toContainText(`+ description: ${MARKUP}`);
    await expect(version(4)).toContainText('+ payload: null');
    await inspect(page, 'job-versions');
  });

  await test.step('going back restores each column as it was written, and leaves the pause', async () => {
    await press(page, 'Show earlier versions');
    await press(page, 'Revert to version 1');
    await expect(page.getByRole('dialog')).toContainText('− max_attempts: 3');
    await inspect(page, 'job-go-back');
    await confirm(page, 'Revert');
    expect(await site.value(stored, [line])).toBe(`${first} ["a"] ["import"] one\ntwo 1 1`);
    await expect(version(7)).toContainText('present');
    await press(page, 'Revert to version 4');
    await confirm(page, 'Revert');
    expect(await site.value(stored, [line])).toBe(`null NULL ["import"] ${MARKUP} 1 1`);
    await site.until("SELECT MAX(version) FROM tickline_job_versions WHERE line = ? AND name = 'move'", [line], '8');
  });

  await test.step('a token that is denied payloads leaves the payload as it is', async () => {
    await open(`#/jobs/${line}/move`, { token: await site.token(line, '--role', 'operator', '--no-payloads') });
    await expect(version(5)).toContainText('Withheld');
    await expect(page.getByRole('main')).not.toContainText('hunter2');
    await press(page, 'Revert to version 5');
    await expect(page.getByRole('dialog')).toContainText('stay as they are now');
    await confirm(page, 'Revert');
    expect(await site.value(stored, [line])).toBe(`null NULL ["import"] ${MARKUP} 3 1`);
    await site.until("SELECT MAX(version) FROM tickline_job_versions WHERE line = ? AND name = 'move'", [line], '9');
  });

  await test.step('an admin erases the history', async () => {
    await open(`#/jobs/${line}/move`, 'admin');
    await expect(version(5)).toContainText('hunter2');
    await press(page, 'Erase history');
    await confirm(page, 'Erase history');
    await expect(card(page, 'Erased')).toContainText(/Versions8.*Version 9/);
    await expect(page.getByRole('main')).not.toContainText('hunter2');
    await expect(version(5)).toContainText('were erased');
    expect(
      await site.value('SELECT version FROM tickline_job_versions WHERE line = ? AND payload IS NOT NULL', [line]),
    ).toBe('9');
  });
});

test('going back warns of a time that has passed, and only an admin may change a script by it', async ({
  page,
  site,
  line,
  open,
}) => {
  await write(site, line, 'once', { run_at_ms: Date.now() - DAY, script: 'echo one' });
  await write(site, line, 'once', { run_at_ms: Date.now() + DAY });
  await write(site, line, 'once', { script: 'echo two' });
  await open(`#/jobs/${line}/once`);
  await expect(card(page, 'Version 3').locator('ins')).toHaveText('+ script: echo two');
  await expect(page.getByRole('button', { name: /Revert|Erase/ })).toHaveCount(0);
  await open(`#/jobs/${line}/once`, 'admin');
  await press(page, 'Revert to version 1');
  await expect(page.getByRole('dialog').getByRole('alert')).toContainText('runs at once');
  await confirm(page, 'Revert');
  expect(await site.value('SELECT script FROM tickline_jobs WHERE line = ?', [line])).toBe('echo one');
});

test('deleting a parent warns of its dependants first, and its page outlives it', async ({
  page,
  site,
  line,
  open,
}) => {
  await write(site, line, 'parent', { schedule: '0 0 29 2 *', payload: '{"b":1,"a":2}' });
  await write(site, line, 'child', { depends_on: '["parent"]' });
  const invalid = "SELECT name FROM tickline_jobs WHERE line = ? AND state = 'invalid'";
  const payload = "SELECT payload FROM tickline_jobs WHERE line = ? AND name = 'parent'";
  await site.api('POST', `jobs/${line}/parent/run`);
  await site.until("SELECT COUNT(*) FROM tickline_run_history WHERE line = ? AND name = 'parent'", [line], '1');
  await open(`#/jobs/${line}/child`);
  await card(page, 'Definition').getByRole('link', { name: 'parent' }).click();
  await expect(page.getByRole('heading', { level: 1 })).toHaveText('parent');

  await press(page, 'Delete');
  await expect(page.getByRole('dialog').getByRole('alert')).toContainText(
    new RegExp(`1 dependent job turns invalid.*${line}/child`),
  );
  await inspect(page, 'job-delete');
  expect(await site.value(payload, [line])).toBe('{"b":1,"a":2}');
  await confirm(page, 'Delete');
  await expect(page.locator('tbody tr')).toHaveText([/child.*invalid/]);
  await site.until(invalid, [line], 'child');
  expect(await site.value(payload, [line])).toBe('');

  await page.goBack();
  await expect(page.locator('.title .badge')).toHaveText('deleted');
  await expect(card(page, 'Runs').locator('tbody tr')).toHaveCount(1);
  await expect(card(page, 'Changed by')).toContainText('token:operator deleted it');
  await expect(page.getByRole('button', { name: /Run now|Pause|Delete/ })).toHaveCount(0);
  await expect(page.getByRole('main').getByRole('alert')).toHaveCount(0);
  await inspect(page, 'job-deleted');

  await press(page, 'Restore to version 1');
  await confirm(page, 'Restore');
  expect(await site.value(payload, [line])).toBe('{"b":1,"a":2}');
  await site.until(invalid, [line], '');
});

test('a job’s page offers what the caller may do, and tells a refusal once', async ({ page, site, line, open }) => {
  await write(site, line, 'nightly', { payload: '{"card": 4711}' });
  await write(site, line, 'nightly', { paused: true });
  const [address, main] = [`#/jobs/${line}/nightly`, page.getByRole('main')];

  await test.step('a viewer who is denied payloads', async () => {
    await open(address, { token: await site.token(unique('support'), '--role', 'viewer', '--no-payloads') });
    await expect(card(page, 'Why')).toContainText('Job paused');
    await expect(card(page, 'Definition')).toContainText('Withheld');
    await expect(card(page, 'Version 1')).toContainText('Withheld');
    await expect(main.getByRole('button')).toHaveText(['Ask']);
    await expect(main.getByRole('link', { name: /Edit|Clone/ })).toHaveCount(0);
  });

  await test.step('a link to another line, and one to no job', async () => {
    const other = unique('l');
    await open(address, { token: await site.token(other, '--role', 'operator', '--line', other) });
    await expect(main.getByRole('alert')).toHaveText([/You may not see this/]);
    await expect(main.locator('.card, .loading, button')).toHaveCount(0);
    await page.goto(`${site.home}#/jobs/${other}/nothing`);
    await expect(main.getByRole('alert')).toHaveText([/Not found/]);
    await expect(main.locator('.card, .loading, button')).toHaveCount(0);
  });

  await test.step('a token that is revoked under a dialog', async () => {
    await open(address, { token: await site.token(line, '--role', 'operator') });
    await press(page, 'Delete');
    await expect(page.getByRole('dialog')).toContainText('No other job turns invalid');
    await site.command('token', 'revoke', line);
    await expect(page.getByRole('alert')).toHaveText('The token is no longer valid');
    await expect(page.locator('dialog')).toHaveCount(0);
    expect(await site.value('SELECT name FROM tickline_jobs WHERE line = ?', [line])).toBe('nightly');
  });
});
