import { readFile } from 'node:fs/promises';
import type { Page } from '@playwright/test';
import { expect, inspect, MARKUP, test, unique } from './support';

const JOBS = 'SELECT name, managed_by, owner FROM tickline_jobs WHERE line = ? ORDER BY name';

const fileOf = (line: string, ...jobs: string[]) =>
  `managed_by = "${line}"\n[defaults]\nline = "${line}"\nhandler = "h"\n${jobs.map((job) => `[[job]]\n${job}\n`).join('')}`;

const editorOf = (page: Page) => page.getByRole('textbox', { name: 'Or paste it' });
const summaryOf = (page: Page) => page.locator('main').getByRole('status');
const preview = (page: Page) => page.getByRole('button', { name: 'Preview' }).click();

async function choose(page: Page, name: string, buffer: Buffer) {
  await page.locator('[type=file]').setInputFiles({ name, mimeType: 'text/plain', buffer });
  await expect(page.locator('form').getByText(name)).toBeVisible();
}

test('a pasted file shows its problems by line, then its difference, and applies only what was shown', async ({
  page,
  site,
  open,
  line,
}) => {
  const [editor, summary] = [editorOf(page), summaryOf(page)];
  const apply = page.getByRole('button', { name: /^Apply/ });
  const add = (name: string, more: object) => site.api('POST', 'jobs', { line, name, handler: 'h', ...more });
  await add('theirs', { managed_by: 'others', description: 'one\ntwo\n' });
  await add('stray', { managed_by: line });
  await add('child', { depends_on: ['stray'] });
  const before = await site.rows(JOBS, [line]);
  await open('#/job-files');
  await preview(page);
  await expect(page.getByRole('alert')).toHaveText('Choose a file, or paste one.');

  await editor.fill(fileOf(line, `name = "new"\nonwer = "${MARKUP}"`));
  await preview(page);
  await expect(page.getByRole('alert').getByRole('listitem')).toHaveText(/^Line 7: unknown key onwer.*onwer = "<img/);
  await inspect(page, 'job-file-problems');

  await test.step('the text outlasts a look at another page', async () => {
    await editor.fill(
      fileOf(line, `name = "new"\nowner = "${MARKUP}"`, 'name = "theirs"\ndescription = "one\\n三\\n"'),
    );
    await page.getByRole('link', { name: 'Audit' }).click();
    await expect(editor).toBeHidden();
    await page.goBack();
    await expect(editor).toContainText('theirs');
  });

  await preview(page);
  await expect(page.getByRole('alert')).toContainText('--take-over');
  await page.getByLabel('Take over').check();
  await preview(page);
  await expect(summary).toHaveText('1 to create, 1 to change, 0 to delete, 0 unchanged.');
  await expect(page.locator('main')).toContainText('1 job has left this file and is kept');
  await page.getByLabel('Prune').check();
  await expect(apply).toBeHidden();
  await preview(page);
  const differences = page.getByRole('list', { name: 'Differences' });
  await expect(differences.locator('b')).toHaveText(['stray', 'theirs', 'new'].map((name) => `job ${line}/${name}`));
  await expect(differences).toContainText(`owner = "${MARKUP}"`);
  await expect(differences.locator('del, ins')).toHaveText(['-two', '+三']);
  await expect(page.locator('main')).toContainText(`This makes 1 job invalid:${line}/child`);
  expect(await site.rows(JOBS, [line])).toEqual(before);
  await inspect(page, 'job-files');

  await test.step('a job that has come since the preview is not pruned unseen', async () => {
    await add('late', { managed_by: line });
    await apply.click();
    await expect(page.getByRole('alert')).toContainText('Nothing was changed');
    expect(await site.rows(JOBS, [line])).toHaveLength(4);
    await expect(apply).toHaveText('Apply, and delete 2 jobs');
  });
  await apply.click();
  await expect(summary).toHaveText('1 created, 1 changed, 2 deleted, 0 unchanged.');
  expect(await site.rows(JOBS, [line])).toEqual(['child NULL NULL', `new ${line} ${MARKUP}`, `theirs ${line} NULL`]);
  await expect(apply).toBeHidden();
});

test('a chosen file is sent as it was saved, and its export is the command line’s', async ({
  page,
  site,
  open,
  line,
}) => {
  const [dialog, summary] = [page.getByRole('dialog'), summaryOf(page)];
  const jobs = Array.from(
    { length: 101 },
    (_, index) => `name = "报表-${index}"\npayload = '{"id": 12345678901234567890}'`,
  );
  const text = fileOf(line, ...jobs);
  async function exported() {
    const [download] = await Promise.all([
      page.waitForEvent('download'),
      dialog.getByRole('button', { name: 'Export' }).click(),
    ]);
    return { name: download.suggestedFilename(), buffer: await readFile(await download.path()) };
  }
  await site.sql('INSERT INTO tickline_lines (line) VALUES (?)', [line]);
  await open('#/job-files', { token: await site.token(unique('t'), '--role', 'operator', '--line', line) });
  await editorOf(page).fill('# typed');

  await choose(page, 'gbk.toml', Buffer.from('\n# \xd4\xaa\xb5\xa9', 'latin1'));
  await preview(page);
  await expect(page.getByRole('alert')).toContainText('gbk.toml:2: this is not UTF-8');
  await choose(page, 'other.toml', Buffer.from(fileOf('elsewhere', 'name = "a"')));
  await preview(page);
  await expect(page.getByRole('alert')).toContainText('not for line elsewhere');

  await choose(page, 'utf16.toml', Buffer.from(`\ufeff${text.replaceAll('\n', '\r\n')}`, 'utf16le'));
  await preview(page);
  await expect(page.locator('main')).toContainText('100 of 101 are shown.');
  await page.getByRole('button', { name: 'Show more' }).click();
  await expect(page.getByRole('list', { name: 'Differences' }).locator('li')).toHaveCount(101);
  await page.getByRole('button', { name: 'Apply' }).click();
  await expect(summary).toContainText('101 created');
  const stored = "SELECT payload FROM tickline_jobs WHERE line = ? AND name = '报表-100'";
  expect(await site.value(stored, [line])).toBe('{"id": 12345678901234567890}');
  await page.getByRole('button', { name: 'Paste instead' }).click();
  await expect(editorOf(page)).toHaveText('# typed');

  await test.step('a viewer exports and previews, but cannot apply', async () => {
    await open('#/job-files', 'viewer');
    await page.getByRole('button', { name: 'Export' }).click();
    await dialog.getByLabel('Add a line').selectOption(line);
    await dialog.getByLabel('Manager').fill('nobody');
    await page.keyboard.press('Enter');
    await expect(dialog.getByRole('alert')).toContainText('Nothing matches');
    await dialog.getByLabel('Manager').fill('');
    const { name, buffer } = await exported();
    expect(name).toBe(`${line}.toml`);
    expect(String(buffer).trim()).toBe(await site.command('export', '--line', line));
    await choose(page, name, Buffer.from(`${buffer}\n[[job]]\nline = "${line}"\nname = "more"\nhandler = "h"\n`));
    await preview(page);
    await expect(summary).toContainText('1 to create, 0 to change, 0 to delete');
    await expect(page.locator('main')).toContainText('needs the operator role');
    await expect(page.getByRole('button', { name: /^Apply/ })).toHaveCount(0);
  });

  await test.step('an export without payloads says so', async () => {
    const { secret } = await site.api('POST', 'tokens', {
      name: unique('t'),
      role: 'viewer',
      lines: [line],
      payloads: false,
    });
    await open('#/job-files', { token: secret });
    await page.getByRole('button', { name: 'Export' }).click();
    await expect(dialog).toContainText('marked as withheld');
    const file = String((await exported()).buffer);
    expect(file).toContain('withheld = ["payload"]');
    expect(file).not.toContain('12345678901234567890');
  });
});
