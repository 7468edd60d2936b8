import { expect, inspect, MARKUP, test, unique } from './support';

test('a drain does what its dialog says, and drained and lost workers stay on the page', async ({
  page,
  site,
  line,
  open,
}) => {
  const rowsOf = (name: string) => page.getByRole('region', { name }).locator('tbody tr');
  await site.api('PATCH', `lines/${line}`, { partitions: 1 });
  await site.api('POST', 'jobs', { line, name: 'slow', handler: 'slow', run_at: new Date().toISOString() });
  await site.worker(line, { slow: 'sleep 600' }, '--concurrency', '4', '--drain-timeout', '100ms');
  await site.until('SELECT running FROM tickline_heartbeats WHERE line = ?', [line], '1');
  const id = await site.value('SELECT worker FROM tickline_heartbeats WHERE line = ?', [line]);
  const token = await site.token(unique('t'), '--role', 'operator', '--line', line);
  await open('#/workers', { token });

  await test.step('the run is stopped and handed back, and uses no attempt', async () => {
    await expect(rowsOf('At work')).toHaveText([new RegExp(`online${line} 1 of 4slow`)]);
    await expect(page.getByRole('link', { name: id })).toHaveAttribute('href', `#/runs?line=${line}&worker=${id}`);
    await page.getByRole('button', { name: `Drain ${id}` }).click();
    const dialog = page.getByRole('dialog');
    await expect(dialog).toContainText('up to its drain timeout (25 s by default)');
    await expect(dialog).toContainText('are stopped and handed to other workers, without using an attempt');
    await dialog.getByRole('button', { name: 'Drain' }).click();
    await expect(page.getByRole('button', { name: 'Drain' })).toHaveCount(0);
    await site.until('SELECT drain_wanted, state FROM tickline_heartbeats WHERE line = ?', [line], '1 offline');
    await site.until('SELECT is_open, delivery > 1, failures FROM tickline_runs WHERE line = ?', [line], '1 1 0');
  });

  await test.step('workers in every state are listed', async () => {
    const many = JSON.stringify(['*', '#!', MARKUP, 'a', 'b', 'c', 'seventh']);
    await site.sql(
      `INSERT INTO tickline_heartbeats (line, worker, state, lost, host, client, handlers, concurrency, running, stuck,
         clock_offset_ms, grace_ms, beat_at) VALUES (?, 86400000, NOW(3)), (?, 86400000, NOW(3)), (?, 86400000, NOW(3))`,
      [
        [line, 'a/b #1 100%', 'online', 0, MARKUP, 'go/1.0', many, 8, 3, 2, -1_200],
        [line, 'leaving', 'draining', 0, 'app-2', 'java/1.0', '["report"]', 8, 1, 0, 3],
        [line, 'silent', 'offline', 1, 'app-3', 'python/1.0', '["report"]', 8, 5, 0, null],
      ],
    );
    await page.reload();
    await expect(rowsOf('Left')).toHaveText([new RegExp(`^${id}.*drained`)]);
    await expect(rowsOf('Lost')).toHaveText([/^silent.*lost/]);
    await expect(rowsOf('At work').locator('td:nth-child(2)')).toHaveText(['online', 'draining']);
    await expect(rowsOf('At work').first()).toContainText(`3 of 82 will not stopany handlerscripts${MARKUP}`);
    await expect(rowsOf('At work').first().locator('.badge.warn')).toHaveText('-1,200 ms');
    await page.getByText('1 more').click();
    await expect(page.getByText('seventh')).toBeVisible();
    await inspect(page, 'workers');
    await page.getByLabel('State').selectOption('lost');
    await expect(page.locator('tbody tr')).toHaveText([/^silent/]);
  });

  await test.step('a viewer cannot drain, and a line that is barred is one error', async () => {
    await page.goto(`${site.home}#/workers?line=barred`);
    await expect(page.getByRole('alert')).toHaveText([/You may not see this/]);
    await open(`#/workers?line=${line}&all=true`, 'viewer');
    await expect(page.locator('tbody tr')).toHaveCount(4);
    await expect(page.locator('main').getByRole('button')).toHaveCount(0);
  });

  await test.step('an id is text in the call too', async () => {
    await open('#/workers', { token });
    await page.getByRole('button', { name: 'Drain a/b #1 100%' }).click();
    await page.getByRole('dialog').getByRole('button', { name: 'Drain' }).click();
    await expect(rowsOf('At work').locator('td:nth-child(2)')).toHaveText(['draining', 'draining']);
    const asked = "SELECT worker FROM tickline_heartbeats WHERE line = ? AND state = 'online' AND drain_wanted";
    expect(await site.value(asked, [line])).toBe('a/b #1 100%');
  });
});
