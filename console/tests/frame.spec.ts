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

test('a page whose reads hang says that it is out of date, until they answer again', async ({ page, open }) => {
  await open('#/lines');
  await expect(page.getByRole('heading', { level: 1 })).toHaveText('Lines');
  await expect(page.locator('.loading')).toHaveCount(0);
  await page.route('**/api/v1/**', () => {});
  await expect(page.getByRole('alert')).toContainText('This may be out of date. Tickline does not answer.');
  await page.unroute('**/api/v1/**');
  await expect(page.getByRole('alert')).toHaveCount(0);
});

test('the language and the theme are kept, and a phone reaches each page from its menu', async ({ page, open }) => {
  await page.setViewportSize({ width: 390, height: 844 });
  await open('#/nowhere');
  await expect(page.getByRole('link', { name: 'Calendars' })).toBeHidden();
  await page.getByRole('button', { name: 'Menu' }).click();
  await page.getByRole('button', { name: 'Theme' }).click();
  await page.getByRole('button', { name: '中文' }).click();
  await expect(page.getByRole('heading', { level: 1 })).toHaveText('页面不存在');
  await expect(page.locator('html[lang=zh-CN][data-theme=dark]')).toHaveCount(1);
  await page.getByRole('button', { name: '菜单' }).click();
  await page.getByRole('link', { name: '日历' }).click();
  await expect(page.getByRole('heading', { level: 1 })).toHaveText('日历');
  await expect(page.getByRole('navigation', { name: '栏目' })).toBeHidden();
});

test('the first load is under 300 KiB as it is sent, on the pages with the largest libraries too', async ({
  browser,
  site,
  line,
}) => {
  await site.sql(
    `INSERT INTO tickline_jobs (line, name, handler, schedule, depends_on)
     VALUES (?, 'first', 'h', '0 9 29 2 *', NULL), (?, 'second', 'h', NULL, '["first"]')`,
    [line, line],
  );
  const token = await site.token('operator', '--role', 'operator');
  for (const address of ['', `jobs/${line}/first`, `jobs/${line}/first/edit`, `workflows/${line}/first`]) {
    const page = await browser.newPage();
    await page.addInitScript((secret) => sessionStorage.setItem('token', secret), token);
    await page.goto(`${site.home}#/${address}`);
    await expect(page.locator('main h1')).toBeVisible();
    await expect(page.locator('.loading')).toHaveCount(0);
    if (address.endsWith('edit')) await expect(page.locator('.cm-editor').first()).toBeVisible();
    const sizes = await page.evaluate(() =>
      performance.getEntries().map((entry) => (entry as PerformanceResourceTiming).transferSize ?? 0),
    );
    const kibibytes = sizes.reduce((sum, size) => sum + size) / 1024;
    console.log(`#/${address}: ${Math.round(kibibytes)} KiB`);
    expect(kibibytes, address).toBeGreaterThan(10);
    expect(kibibytes, address).toBeLessThan(300);
    await page.close();
  }
});
