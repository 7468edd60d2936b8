import { expect, type Installation, inspect, MARKUP, test, unique } from './support';
import { withSettings } from './support/mock';

const TOKEN = `SELECT role, only_lines, payloads, created_by, TIMESTAMPDIFF(HOUR, created_at, expires_at)
  FROM tickline_tokens WHERE name = ?`;

async function statusWith(site: Installation, secret: string) {
  return (await fetch(`${site.home}api/v1/me`, { headers: { authorization: `Bearer ${secret}` } })).status;
}

test('a new token works, its secret is shown once and kept nowhere, and it can be revoked', async ({
  page,
  context,
  site,
  open,
  line,
}) => {
  const [own, name, dialog] = [unique('a-own'), unique('a-令牌'), page.getByRole('dialog')];
  const row = page.getByRole('row', { name });
  await site.sql('INSERT INTO tickline_lines (line) VALUES (?)', [line]);
  await open('#/tokens', { token: await site.token(own) });

  await page.getByRole('button', { name: 'New token' }).click();
  await dialog.getByLabel('Name').fill(name);
  await dialog.getByLabel('Operator').check();
  await dialog.getByLabel('Lines', { exact: true }).fill('a-future');
  await dialog.getByLabel('Add a line').selectOption(line);
  await dialog.getByLabel('It may read payloads').uncheck();
  await dialog.getByLabel('Expires after').fill('2 weeks');
  await page.keyboard.press('Enter');
  await expect(dialog.getByRole('alert')).toContainText('is not a duration');
  await inspect(page, 'token-new');
  await dialog.getByLabel('Expires after').fill('2d');
  await page.keyboard.press('Enter');
  await expect(row).toContainText(`operatora-future, ${line}Denied`);
  expect(await site.value(TOKEN, [name])).toBe(`operator ["a-future","${line}"] 0 token:${own} 48`);
  const secret = await page
    .getByRole('region', { name: `The secret of ${name}` })
    .locator('code')
    .innerText();
  expect(await statusWith(site, secret)).toBe(200);

  await test.step('it is copied, also where a page has no clipboard API', async () => {
    await context.grantPermissions(['clipboard-read', 'clipboard-write']);
    await expect(page.getByRole('button', { name: 'Copy' })).toBeFocused();
    await page.keyboard.press('Enter');
    const clipboard = await page.evaluateHandle(() => navigator.clipboard);
    await expect.poll(() => clipboard.evaluate((real) => real.readText())).toBe(secret);
    await clipboard.evaluate((real) => real.writeText('other'));
    await page.evaluate(() => Object.defineProperty(navigator, 'clipboard', { value: undefined }));
    await page.keyboard.press('Enter');
    await expect.poll(() => clipboard.evaluate((real) => real.readText())).toBe(secret);
    await inspect(page, 'tokens');
  });

  await test.step('it is gone once the page is left', async () => {
    const kept = await page.evaluate(() =>
      JSON.stringify([location.href, history.state, localStorage, sessionStorage]),
    );
    expect(kept).not.toContain(secret);
    await page.getByRole('link', { name: 'Audit' }).click();
    await expect(page.getByRole('row', { name })).toContainText('token.create');
    expect(await page.content()).not.toContain(secret);
    await page.goBack();
    await expect(row).toContainText('Denied');
    expect(await page.content()).not.toContain(secret);
  });

  await test.step('revoking warns only of the token in use', async () => {
    await row.getByRole('button').click();
    await expect(dialog).not.toContainText('signed out');
    await dialog.getByRole('button', { name: 'Revoke' }).click();
    await expect(row).toBeHidden();
    expect(await site.value(TOKEN, [name])).toBe('');
    expect(await statusWith(site, secret)).toBe(401);
    await page.getByRole('button', { name: `Revoke ${own}` }).click();
    await expect(dialog).toContainText('You will be signed out');
    await dialog.getByRole('button', { name: 'Revoke' }).click();
    await expect(page.getByRole('alert')).toHaveText('The token is no longer valid');
    expect(await site.value(TOKEN, [own])).toBe('');
  });
});

test('only an admin of all lines has the page, and passes on no payloads that it is denied', async ({
  page,
  site,
  open,
  line,
}) => {
  for (const token of [
    await site.token('operator', '--role', 'operator'),
    await site.token(unique('t'), '--line', line),
  ]) {
    await open('#/tokens', { token });
    await expect(page.locator('main')).toContainText('Only an admin of all lines');
    await expect(page.locator('main').getByRole('button')).toHaveCount(0);
    await expect(page.getByRole('link', { name: 'Tokens' })).toHaveCount(0);
  }
  const [name, old] = [unique('a-'), unique('a-old')];
  await site.api('POST', 'tokens', { name: old, role: 'viewer', expires_after: '1ms' });
  const { secret } = await site.api('POST', 'tokens', { name: unique('t'), role: 'admin', payloads: false });
  await open('#/tokens', { token: secret });
  await expect(page.getByRole('row', { name: old })).toContainText('expired');
  await page.getByRole('button', { name: 'New token' }).click();
  await expect(page.getByLabel('It may read payloads')).toBeDisabled();
  await page.getByRole('dialog').getByLabel('Name').fill(name);
  await page.keyboard.press('Enter');
  await page.getByRole('button', { name: 'Hide it for good' }).click();
  await expect(page.locator('main')).not.toContainText('tkl_');
  expect(await site.value(TOKEN, [name])).toMatch(/^viewer NULL 0 \S+ NULL$/);
});

const signOn = (url: string) => `
public_url = "${url}"
[oidc]
issuer = "${url}"
client_id = "tickline"
grants = [{ group = "platform", role = "admin" }]`;

withSettings(
  signOn,
  '--role',
  'admin',
)('a person ends the sessions of another, and is warned of their own', async ({ page, site, open, mock }) => {
  const [dialog, other] = [page.getByRole('dialog'), `bob/${MARKUP}`];
  const NAMES = 'SELECT name FROM tickline_sessions';
  for (const [secret, name, client] of [
    ['tkl_s_1', 'ada', 'console'],
    ['tkl_s_2', other, 'console'],
    ['tkl_s_3', other, 'cli'],
  ]) {
    await site.sql(
      `INSERT INTO tickline_sessions (hash, name, issuer, subject, member_of, client, created_at, expires_at)
       VALUES (SHA2(?, 256), ?, ?, 'id-7', '["platform"]', ?, NOW(), NOW() + INTERVAL 8 HOUR)`,
      [secret, name, mock.url, client],
    );
  }
  await open('#/tokens', { token: 'tkl_s_1' });
  await expect(page.getByRole('row', { name: other })).toHaveText([/platformCommand line/, /platformConsole/]);
  await expect(page.locator('main')).toContainText('A token would outlast your session');
  await expect(page.getByRole('button', { name: 'New token' })).toHaveCount(0);
  await inspect(page, 'sessions');

  await page
    .getByRole('button', { name: `End sessions ${other}` })
    .first()
    .click();
  await expect(dialog).not.toContainText('your own');
  await dialog.getByRole('button', { name: 'End sessions' }).click();
  await expect(page.getByRole('row', { name: other })).toHaveCount(0);
  expect(await site.value(NAMES)).toBe('ada');

  await page.getByRole('button', { name: 'End sessions ada' }).click();
  await expect(dialog).toContainText('These are your own');
  await dialog.getByRole('button', { name: 'End sessions' }).click();
  await expect(page.getByRole('alert')).toHaveText('Your session has ended');
  expect(await site.value(NAMES)).toBe('');
});
