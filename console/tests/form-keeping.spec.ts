// What was typed is not lost, and each caller gets the form that their rights allow.

import { about, editor, editPage, field, fill, insert, press, refused, save, stored } from './form-support';
import { expect, inspect, MARKUP, test } from './support';

test('what others change meanwhile stays, and so does what was typed', async ({ page, site, line, open }) => {
  await insert(site, { line, schedule: '@yearly', payload: '1' });
  await open(editPage(line));
  await fill(page, { description: 'Mine' });
  await site.api('POST', `jobs/${line}/j/pause`);
  // And another write, in the instant between the form's read and its own.
  await page.route(
    '**/dry-run*',
    async (route) => {
      await site.api('PATCH', `jobs/${line}/j`, { owner: 'ada' });
      await route.continue();
    },
    { times: 1 },
  );
  await save(page);
  expect(await stored(site, line, 'description, paused, owner')).toBe('Mine 1 ada');

  await test.step('a field that both have changed waits for a choice', async () => {
    await page.goto(site.home + editPage(line));
    await fill(page, { description: 'Mine again', timeout: '1m' });
    await editor(page, 'Payload').fill('2');
    await site.api('PATCH', `jobs/${line}/j`, { description: MARKUP, payload: 3 });
    await refused(page, 'payload', 'Choose which to keep');
    await expect(page.getByRole('group', { name: 'What is stored' })).toHaveText([MARKUP, '3']);
    await inspect(page, 'job-form-contested');
    await press(page, 'Take theirs: Payload');
    await expect(editor(page, 'Payload')).toHaveText('3');
    await press(page, 'Keep mine: Description');
    await save(page);
    expect(await stored(site, line, 'description, timeout, payload')).toBe('Mine again 1m 3');
  });

  await test.step('the form outlives its job', async () => {
    await page.goto(site.home + editPage(line));
    await fill(page, { description: 'Too late' });
    await site.api('DELETE', `jobs/${line}/j`);
    await press(page, 'Save');
    await expect(page.locator('main form').getByRole('alert')).toContainText(`${line}/j`);
    await expect(field(page, 'description')).toHaveValue('Too late');
  });
});

test('a draft outlasts keys, Back, a reload and a sign-out, for its own caller and tab', async ({
  page,
  site,
  line,
  open,
}) => {
  await insert(site, { line, description: 'Stored' });
  const signIn = async (role: string) => {
    await press(page, 'Sign out');
    await page.getByLabel('Token').fill(await site.token(role, '--role', role));
    await page.keyboard.press('Enter');
  };
  const hasDraft = async () => {
    await expect(field(page, 'description')).toHaveValue('Typed');
    await expect(editor(page, 'Payload')).toHaveText('"a/n"');
  };
  await open('#/nowhere');
  await page.goto(site.home + editPage(line));
  await fill(page, { description: 'Typed' });
  await expect(editor(page, 'Payload')).toBeVisible();
  await page.getByText('Payload', { exact: true }).click();
  await page.keyboard.type('"a/n"');
  await page.getByRole('heading', { level: 1 }).click();
  await page.keyboard.type('/ngj');
  await hasDraft();
  expect(page.url()).toBe(site.home + editPage(line));

  await page.goBack();
  await expect(page.getByRole('heading', { level: 1 })).toHaveText('No such page');
  await page.goForward();
  await hasDraft();
  await expect(page.getByText('What you typed here earlier is back')).toBeVisible();

  const asked: string[] = [];
  page.on('dialog', (dialog) => {
    asked.push(dialog.type());
    void dialog.accept();
  });
  await page.reload();
  await hasDraft();
  expect(asked).toEqual(['beforeunload']);
  expect(await page.evaluate(() => JSON.stringify(localStorage) + document.cookie)).not.toContain('Typed');

  await signIn('admin');
  await expect(field(page, 'description')).toHaveValue('Stored');
  await signIn('operator');
  await hasDraft();
  await page.getByRole('link', { name: 'Cancel' }).click();
  await expect(field(page, 'description')).toHaveCount(0);
  await page.goBack();
  await expect(field(page, 'description')).toHaveValue('Stored');
  expect(await page.evaluate(() => JSON.stringify(sessionStorage))).not.toContain('Typed');
  expect(await stored(site, line, 'description, payload')).toBe('Stored NULL');
});

test('each role edits and clones as much as it may', async ({ page, site, line, open }) => {
  const secrets = { payload: '{"b": 12345678901234567890123, "a": "hunter2"}', script: 'echo hunter2' };
  await insert(site, { line, ...secrets, schedule: '@yearly', tags: '["x"]', managed_by: MARKUP });
  const clonePage = `${site.home}#/jobs/new?clone_line=${line}&clone_name=j`;
  const copied = 'payload, script, schedule, timezone, tags, managed_by';

  await test.step('a viewer gets no form', async () => {
    await open(editPage(line), 'viewer');
    await expect(page.getByText('You may not edit this job')).toBeVisible();
    await expect(page.locator('main form')).toHaveCount(0);
    await page.goto(clonePage);
    await expect(page.getByText('You may not create jobs')).toBeVisible();
    await expect(page.locator('main form')).toHaveCount(0);
  });

  await test.step('an admin clones all but the job file', async () => {
    await open(clonePage.slice(site.home.length), 'admin');
    await expect(field(page, 'name')).toHaveValue('j-copy');
    await save(page, 'Create job');
    expect(await stored(site, line, copied, 'j-copy')).toBe(`${secrets.payload} echo hunter2 @yearly UTC ["x"] NULL`);
  });

  await test.step('an operator of one line reads the script, and creates only there', async () => {
    await open(editPage(line), { token: await site.token(line, '--role', 'operator', '--line', line) });
    await expect(page.getByText(`comes from the job file “${MARKUP}”`)).toBeVisible();
    await expect(field(page, 'script')).toHaveValue(secrets.script);
    await expect(field(page, 'script')).not.toBeEditable();
    await expect(field(page, 'payload')).not.toHaveAttribute('disabled');
    await page.goto(site.home + editPage('elsewhere'));
    await expect(page.getByText('You may not edit this job')).toBeVisible();
    await page.goto(`${site.home}#/jobs/new`);
    await expect(field(page, 'line')).toHaveValue(line);
    await page.goto(clonePage);
    await expect(page.getByText('The script is not copied')).toBeVisible();
    await fill(page, { line: 'elsewhere', name: 'second' });
    await refused(page, 'line', 'may not create jobs on this line', 'Create job');
    await fill(page, { line });
    await save(page, 'Create job');
    expect(await stored(site, line, 'payload, script', 'second')).toBe(`${secrets.payload} NULL`);
  });

  await test.step('a caller who is denied payloads edits the rest', async () => {
    await open(editPage(line), { token: await site.token('form-blind', '--role', 'admin', '--no-payloads') });
    for (const column of Object.keys(secrets)) {
      await expect(field(page, column)).toBeDisabled();
      await expect(about(page, column)).toContainText('kept as it is');
    }
    await fill(page, { description: 'Logs in' });
    await save(page);
    expect(await stored(site, line, 'description, payload, script')).toBe(`Logs in ${secrets.payload} echo hunter2`);
    await page.goto(clonePage);
    await expect(page.getByText('the payload and the script are not copied')).toBeVisible();
  });
});

test.describe('in Chinese', () => {
  test.use({ locale: 'zh-CN' });

  test('a job is created with labels, words and complaints in that language', async ({ page, site, line, open }) => {
    await open(`#/jobs/new?line=${line}`, 'admin');
    await fill(page, { name: '对账', handler: 'h', schedule: '0 9 LW * *' });
    await expect(page.locator('.schedule-words')).toHaveText(
      '在 09:00，限每月的最后一个工作日（仅指周一至周五）（Asia/Shanghai）',
    );
    await fill(page, { schedule: 'RRULE:FREQ=MONTHLY;BYDAY=2FR;BYHOUR=9;BYMINUTE=30' });
    await expect(page.locator('.schedule-words')).toHaveText('每月，当月的第 2 个星期五，09:30（Asia/Shanghai）');
    await editor(page, '载荷').fill('[1');
    await refused(page, 'payload', '内容不完整', '创建任务');
    await inspect(page, 'job-form-chinese');
    await editor(page, '载荷').fill('["中文"]');
    await page.getByLabel('重叠').selectOption({ label: '排队（queue）' });
    await page.getByLabel('暂停', { exact: true }).check();
    await save(page, '创建任务');
    expect(await stored(site, line, 'payload, overlap, paused', '对账')).toBe('["中文"] queue 1');
  });
});
