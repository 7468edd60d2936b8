import { addressOf, button, card, confirm, keyWhen, seedRun } from './runs-support';
import { expect, inspect, MARKUP, test, unique } from './support';

const ORDER = '12345678901234567890123';

/** It succeeds only for a payload that says so. */
const CHARGE = `payload=$(cat)
echo "charging $TICKLINE_RUN_KEY with $payload"
echo '9 25 ${MARKUP}' > "$TICKLINE_PROGRESS_FILE"
case "$payload" in *mended*) echo '{"receipt": ${ORDER}}' > "$TICKLINE_RUN_RESULT_FILE"; exit 0;; esac
echo 'the gateway said ${MARKUP}, and would not take this card or any other'; exit 1`;

test('a failed run is read, retried in each way under its key, discarded and marked as done', async ({
  page,
  site,
  line,
  open,
}) => {
  const name = `invoice/发票 #1 50% ${MARKUP}`;
  const payload = `{"order": ${ORDER}, "note": "${MARKUP}"}`;
  await site.worker(line, { charge: CHARGE });
  for (const job of [name, 'latest', 'by-hand']) {
    const row = { line, name: job, handler: 'charge', payload };
    await site.sql('INSERT INTO tickline_jobs SET ?, run_at = NOW(3)', [row]);
  }
  const key = await keyWhen(site, line, name, 'failed');
  const ada = unique('ada');
  const token = await site.token(ada, '--role', 'operator', '--line', line);
  const [header, dialog] = [page.locator('main header'), page.getByRole('dialog')];
  const stateOf = 'SELECT state, attempts, reason FROM tickline_run_history WHERE run_key = ?';

  await test.step('the page has the whole story, and markup stays text', async () => {
    await open(addressOf(key), { token });
    await expect(page.getByRole('heading', { level: 1 })).toHaveText(name);
    await expect(card(page, 'Why')).toContainText('it has no attempts left');
    await expect(card(page, 'Why')).toContainText(`the gateway said ${MARKUP}, and would not take this card or any`);
    await expect(page.getByRole('log')).toContainText(`charging ${key} with ${payload}`);
    await expect(card(page, 'Payload')).toContainText(`"order": ${ORDER}`);
    await expect(card(page, 'Details').locator('dd:has(meter)')).toContainText(`9 of 25${MARKUP}`);
    const { trace_id: trace } = await site.api('GET', `runs/${encodeURIComponent(key)}`);
    const link = page.getByRole('link', { name: 'Open the trace' });
    await expect(link).toHaveAttribute('href', `http://viewer.test/trace/${trace}`);
    await expect(page.locator('main img')).toHaveCount(0);
    await expect(header.getByRole('button')).toHaveText(['Retry', 'Mark as done', 'Discard']);
    await inspect(page, 'run');
  });

  await test.step('a plain retry has the same key and payload', async () => {
    await button(page, 'Retry').click();
    await confirm(page, 'once more');
    await site.until(stateOf, [key], 'failed 2 handler_failed');
    await page.reload();
    await expect(page.getByRole('log', { name: 'Log of attempt 2' })).toContainText(`charging ${key} with ${payload}`);
  });

  await test.step('another payload is checked, and keeps its digits', async () => {
    await button(page, 'Retry').click();
    await dialog.getByLabel('Use another payload').check();
    await dialog.getByLabel('Note (optional)').fill('typed first');
    const editor = dialog.getByRole('textbox', { name: 'Payload' });
    await expect(editor).toContainText(ORDER);
    for (const [text, complaint] of [
      ['{"a" 1}', 'This is not JSON'],
      ['null', 'A run cannot be given the payload null'],
    ] as const) {
      await editor.fill(text);
      await dialog.locator('[type=submit]').click();
      await expect(dialog.getByRole('alert')).toContainText(complaint);
    }
    await expect(dialog.getByLabel('Note (optional)')).toHaveValue('typed first');
    await editor.fill(`{"mended": ${ORDER}}`);
    await inspect(page, 'run-retry');
    await confirm(page, 'a new card');
    await site.until(stateOf, [key], 'succeeded 3 NULL');
    await expect(card(page, 'Timeline')).toContainText('Attempt 3: succeeded');
    await expect(page.getByRole('log', { name: 'Log of attempt 3' })).toContainText(`{"mended": ${ORDER}}`);
    await expect(card(page, 'Result')).toContainText(`"receipt": ${ORDER}`);
    await expect(header.getByRole('button')).toHaveCount(0);
  });

  await test.step('the latest definition is offered after an edit', async () => {
    const other = await keyWhen(site, line, 'latest', 'failed');
    await site.api('PATCH', `jobs/${line}/latest`, { payload: 'mended' });
    await site.until("SELECT MAX(version) FROM tickline_versions WHERE line = ? AND name = 'latest'", [line], '2');
    await page.goto(site.home + addressOf(other));
    await expect(page.getByRole('heading', { level: 1 })).toHaveText('latest');
    await button(page, 'Retry').click();
    await expect(dialog).toContainText('This run has version 1, and the latest is 2');
    await dialog.getByLabel('Use the latest definition').check();
    await confirm(page, 'edited');
    await site.until(stateOf, [other], 'succeeded 2 NULL');
  });

  await test.step('discard, and mark as done', async () => {
    const other = await keyWhen(site, line, 'by-hand', 'failed');
    await page.goto(site.home + addressOf(other));
    await expect(page.getByRole('heading', { level: 1 })).toHaveText('by-hand');
    await button(page, 'Discard').click();
    await confirm(page, 'has left');
    await site.until('SELECT state, discarded FROM tickline_runs WHERE run_key = ?', [other], 'failed 1');
    await expect(header).toContainText('discarded');
    await expect(button(page, 'Discard')).toBeHidden();
    await button(page, 'Mark as done').click();
    await confirm(page, 'paid in cash');
    await site.until(stateOf, [other], 'succeeded 1 marked_succeeded');
    await expect(card(page, 'Why')).toHaveText('Someone marked it as done.');
  });

  const requests = await site.rows(
    'SELECT action, latest, note, requested_by FROM tickline_requests WHERE line = ? ORDER BY id',
    [line],
  );
  const made = ['retry 0 once more', 'retry 0 a new card', 'retry 1 edited', 'discard 0 has left'];
  expect(requests).toEqual([...made, 'succeed 0 paid in cash'].map((request) => `${request} token:${ada}`));
});

test('a run says why it waits, and is cancelled', async ({ page, site, line, open }) => {
  await site.sql('INSERT INTO tickline_jobs SET ?, run_at = NOW(3)', [{ line, name: 'lonely', handler: 'h' }]);
  await site.until('SELECT COUNT(*) FROM tickline_run_history WHERE line = ?', [line], '1');
  const key = await site.value('SELECT run_key FROM tickline_run_history WHERE line = ?', [line]);
  await open(addressOf(key), 'admin');
  await expect(card(page, 'Why')).toContainText(/is waiting, because.*worker/);
  await expect(card(page, 'Attempts')).toContainText('No attempt yet');
  await inspect(page, 'run-waiting');
  await button(page, 'Cancel the run').click();
  await confirm(page, 'not today');
  await site.until('SELECT state FROM tickline_run_history WHERE run_key = ?', [key], 'cancelled');
  await expect(card(page, 'Why')).toContainText('Someone cancelled it.');
  expect(await site.value('SELECT action, note FROM tickline_requests WHERE line = ?', [line])).toBe(
    'cancel not today',
  );
});

test('each of many attempts has its own log and error, for those who may see them', async ({
  page,
  site,
  line,
  open,
}) => {
  const error = 'the command exited with code 1: secret cause';
  const key = await seedRun(site, line, 'stubborn', 5, { failures: 60, reason: 'handler_failed', error });
  const numbers = Array.from({ length: 60 }, (_, index) => 60 - index);
  // A resend raises the delivery alone, so the two numbers differ.
  const attempts = numbers.map((n) => [key, 2 * n, 'w1', n, 'handler_failed', `${error} ${n}\nstack of ${n}`]);
  const logs = numbers.map((n) => [key, 2 * n, `output of ${n}.`.length, `output of ${n}.`]);
  await site.sql(
    `INSERT INTO tickline_attempts (run_key, delivery, worker, attempt, outcome, error) VALUES ?;
     INSERT INTO tickline_logs (run_key, delivery, end_offset, log) VALUES ?`,
    [attempts, logs],
  );
  const titles = page.locator('.attempt summary b');

  await open(addressOf(key), 'viewer');
  await expect(titles).toHaveText(numbers.slice(0, 50).map((n) => `Attempt ${n}`));
  await expect(card(page, 'Timeline')).toContainText('With the last 5 attempts only');
  await expect(page.locator('main header').getByRole('button')).toHaveCount(0);
  for (const n of [24, 1]) {
    if (n === 1) await button(page, 'Next').click();
    const attempt = page.locator('.attempt', { has: page.getByText(`Attempt ${n}`, { exact: true }) });
    await attempt.locator('summary').press('Enter');
    await expect(attempt.getByRole('log', { name: `Log of attempt ${n}` })).toHaveText(`output of ${n}.`);
    await expect(attempt.locator('pre').first()).toHaveText(`${error} ${n}\nstack of ${n}`);
  }
  await inspect(page, 'run-attempts');

  await open(addressOf(key), { token: await site.token(unique('support'), '--role', 'viewer', '--no-payloads') });
  await expect(card(page, 'Why')).toContainText('Withheld');
  await expect(page.locator('.attempt-body .withheld')).toHaveCount(2);
  await expect(page.locator('main')).not.toContainText(/secret cause|output of|Nothing was logged/);

  await open(addressOf(key), { token: await site.token(unique('other'), '--line', 'elsewhere') });
  await expect(page.getByRole('alert')).toHaveText([/You may not see this/]);
  await open(addressOf(`${key}#shard-1`));
  await expect(page.getByRole('alert')).toHaveText([/Not found.*retention/]);

  await page.evaluate(() => localStorage.setItem('language', 'zh-CN'));
  await open(addressOf(key));
  await expect(card(page, '原因说明')).toContainText('处理函数失败，且尝试次数已用完。');
  await expect(page.getByRole('log', { name: '第 60 次尝试的日志' })).toHaveText('output of 60.');
  await expect(page.locator('main header').getByRole('button')).toHaveText(['重试', '标记为已完成', '丢弃']);
});
