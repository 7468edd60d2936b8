import { expect, inspect, MARKUP, test, unique } from './support';

test('changes are listed in full, by line and by job, and only to those who have the line', async ({
  page,
  site,
  open,
  line,
}) => {
  const [name, rows] = [`a/b #% 报表${MARKUP}`, page.locator('tbody tr')];
  const [calendar, long] = [`${unique('c')}: x`, `${MARKUP}\n${'word '.repeat(150)}${'x'.repeat(200)} the end`];
  const old = Array.from({ length: 30 }, (_, index) => ['cli:ops@host', 'job.pause', line, `old-${index}`]);
  await site.sql('INSERT INTO tickline_lines (line) VALUES (?)', [line]);
  await site.sql('INSERT INTO tickline_changes (changed_by, action, line, name) VALUES ?', [old]);
  await site.api('POST', 'jobs', { line, name, handler: 'h' });
  await site.api('PATCH', `jobs/${line}/${encodeURIComponent(name)}`, { owner: 'me', max_attempts: 7 });
  await site.api('POST', 'silences', { line, duration: '1h', note: long });
  await site.api('POST', `calendars/${encodeURIComponent(calendar)}/import`, { text: '2037-01-01' });

  await open('#/audit', 'viewer');
  await expect(page.getByRole('link', { name: calendar })).toHaveAttribute(
    'href',
    `#/calendars/${encodeURIComponent(calendar)}`,
  );
  await page.getByLabel('A job’s whole name').fill(name);
  await expect(page.locator('main')).toContainText('Choose the job’s line too');
  await page.getByLabel('Line', { exact: true }).selectOption(line);
  await page.reload();
  await expect(rows).toHaveText([/token:set-upjob\.update.*max_attempts, owner$/, /job\.create/]);
  await expect(rows.first().getByRole('link')).toHaveAttribute('href', `#/jobs/${line}/${encodeURIComponent(name)}`);

  await page.getByLabel('A job’s whole name').fill('');
  await expect(rows).toHaveCount(25);
  const detail = rows.first().locator('td').last();
  expect(await detail.innerText()).toContain(long);
  expect(await detail.evaluate((cell) => cell.scrollWidth <= cell.clientWidth)).toBe(true);
  await inspect(page, 'audit');
  await page.getByRole('button', { name: 'Next' }).click();
  await expect(rows).toHaveCount(
    Number(await site.value('SELECT COUNT(*) FROM tickline_changes WHERE line = ?', [line])) - 25,
  );
  await expect(rows.last()).toContainText('old-0');

  const token = await site.token(unique('t'), '--role', 'viewer', '--line', line);
  await open('#/audit', { token });
  await expect(rows.first()).toContainText('silence.create');
  await expect(page.locator('main')).not.toContainText(calendar);
  await open('#/audit?line=elsewhere', { token });
  await expect(page.getByRole('alert')).toContainText('You may not see this');
});

test('requests show their outcomes and notes, and lead to their job, run and payload', async ({
  page,
  site,
  open,
  line,
}) => {
  const [dialog, rows] = [page.getByRole('dialog'), page.locator('tbody tr')];
  await site.api('POST', 'jobs', { line, name: 'a/b', handler: 'h' });
  const { id } = await site.api('POST', `jobs/${line}/a%2Fb/run`, {
    note: `${MARKUP} \`as typed\``,
    payload: { card: 'private' },
  });
  await site.api('POST', `jobs/${line}/a%2Fb/skip`, {});
  await site.until('SELECT state FROM tickline_requests WHERE line = ? ORDER BY id', [line], 'done, refused');
  const key = await site.value('SELECT run_key FROM tickline_requests WHERE id = ?', [id]);
  const refusal = await site.value("SELECT outcome FROM tickline_requests WHERE line = ? AND state = 'refused'", [
    line,
  ]);

  await open(`#/audit?line=${line}`, 'viewer');
  await page.getByRole('link', { name: `request ${id}`, exact: true }).click();
  await expect(dialog.locator('pre')).toHaveText('{ "card": "private" }');
  await expect(dialog.getByRole('link', { name: key })).toBeVisible();
  await inspect(page, 'request');
  await page.keyboard.press('Escape');
  await expect(page).toHaveURL(new RegExp(`#/audit\\?line=${line}$`));

  await page.getByRole('link', { name: 'Requests' }).click();
  await expect(rows).toHaveText([/^Skip.*refused/, /^Run.*token:set-up.*done/]);
  await expect(rows.first()).toContainText(refusal.replaceAll('`', ''), { ignoreCase: true });
  await expect(rows.last()).toContainText(`${MARKUP} \`as typed\``);
  await expect(rows.first().getByRole('link', { name: 'a/b' })).toHaveAttribute('href', `#/jobs/${line}/a%2Fb`);
  await inspect(page, 'requests');
  await page.getByLabel('State').selectOption('done');
  await expect(rows).toHaveCount(1);
  await expect(rows.getByRole('link', { name: 'Open the run' })).toHaveAttribute(
    'href',
    `#/runs/${encodeURIComponent(key)}`,
  );

  const { secret } = await site.api('POST', 'tokens', { name: unique('t'), role: 'viewer', payloads: false });
  await open(`#/audit?tab=requests&request=${id}`, { token: secret });
  await expect(dialog).toContainText('Withheld');
  await expect(dialog).not.toContainText('private');
});
