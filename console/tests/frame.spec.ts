import { expect, inspect, test, unique } from './support';

test('a wrong token is refused, a right one leads to the page that was asked for, and signing out forgets it', async ({
  page,
  site,
}) => {
  await page.goto(`${site.home}#/workers`);
  await page.getByLabel('Token').fill('wrong');
  await page.keyboard.press('Enter');
  await expect(page.getByRole('alert')).toContainText('unknown, revoked or expired');
  await inspect(page, 'sign-in');
  await page.getByLabel('Token').fill(await site.token('viewer', '--role', 'viewer'));
  await page.keyboard.press('Enter');
  await expect(page.getByRole('heading', { level: 1 })).toHaveText('Workers');
  await expect(page.locator('aside footer')).toContainText('viewer of all lines');
  await expect(page.locator('aside footer')).toContainText('Times in Asia/Shanghai');
  await page.getByRole('button', { name: 'Sign out' }).click();
  await expect(page.getByLabel('Token')).toBeVisible();
  expect(await page.evaluate(() => sessionStorage.getItem('token'))).toBeNull();
});

test('keys lead to pages, and a viewer has none for a new job', async ({ page, open }) => {
  await open('#/nowhere', 'viewer');
  await expect(page.getByRole('heading', { level: 1 })).toHaveText('No such page');
  await page.keyboard.press('n');
  await page.keyboard.press('?');
  await expect(page.getByRole('dialog')).toContainText('Next and previous row');
  await expect(page.getByRole('dialog')).not.toContainText('New job');
  expect(page.url()).toMatch(/#\/nowhere$/);
  await inspect(page, 'keys');
  await page.keyboard.press('Escape');
  await expect(page.getByRole('dialog')).toBeHidden();
  await page.keyboard.type('gw');
  await expect(page.getByRole('heading', { level: 1 })).toHaveText('Workers');

  await open('#/nowhere');
  await expect(page.getByRole('heading', { level: 1 })).toHaveText('No such page');
  await page.keyboard.press('n');
  await expect(page).toHaveURL(/#\/jobs\/new$/);
});

test('a token that is revoked under a dialog takes the dialog with it', async ({ page, site, open }) => {
  const name = unique('brief');
  await open('#/workers', { token: await site.token(name, '--role', 'operator') });
  await page.getByRole('button', { name: 'Keys' }).click();
  await expect(page.getByRole('dialog')).toBeVisible();
  await site.command('token', 'revoke', name);
  await expect(page.getByRole('alert')).toHaveText('The token is no longer valid');
  await expect(page.locator('dialog')).toHaveCount(0);
});
