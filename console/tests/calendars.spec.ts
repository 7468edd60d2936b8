import type { Page } from '@playwright/test';
import { button, DAYS, dayOn, FIELDS } from './calendars-support';
import { expect, type Installation, inspect, MARKUP, test, unique } from './support';

const ADD_DAY = 'REPLACE INTO tickline_calendar_days (calendar, day, working, description) VALUES (?, ?, ?, ?)';

const addressOf = (name: string) => `#/calendars/${encodeURIComponent(name)}`;

async function save(page: Page) {
  await button(page, 'Save').click();
  await expect(page.getByRole('dialog')).toBeHidden();
}

async function seeded(site: Installation, validUntil = '2037-12-24') {
  const name = `${unique('c')}/节 #%`;
  const days = [
    { day: '2037-01-01', description: MARKUP },
    ...['14', '15', '16', '17'].map((day) => ({ day: `2037-02-${day}`, description: '春节' })),
    { day: '2037-02-22', working: true },
  ];
  await site.api('PUT', `calendars/${encodeURIComponent(name)}`, {
    valid_until: validUntil,
    description: 'one\r\ntwo',
    days,
  });
  return name;
}

test.describe('west of UTC', () => {
  test.use({ timezoneId: 'America/Los_Angeles' });

  test('an admin makes a calendar, edits its days by mouse and keyboard, and deletes it', async ({
    page,
    site,
    open,
    line,
  }) => {
    const [name, dialog] = [`${unique('c')}/节 #%`, page.getByRole('dialog')];
    const taken = await seeded(site);
    await open('#/calendars', 'admin');

    await test.step('a name that is taken is refused, and the rest of the form stays', async () => {
      await page.getByRole('button', { name: 'New calendar' }).click();
      await dialog.getByLabel('Name').fill(taken);
      await dialog.getByLabel('Sat').check();
      await dialog.getByLabel('Valid until').fill('2038-01-01');
      await dialog.getByLabel('Description').fill(MARKUP);
      await button(page, 'New calendar').click();
      await expect(dialog.getByRole('alert')).toContainText('exists');
      expect(await site.rows(DAYS, [taken])).toHaveLength(6);
      await dialog.getByLabel('Name').fill(name);
      await button(page, 'New calendar').click();
      await expect(page.getByRole('heading', { level: 1 })).toHaveText(name);
      await expect(page.locator('dd')).toHaveText(['Mon, Tue, Wed, Thu, Fri, Sat', 'Jan 1, 2038', MARKUP]);
      expect(await site.value(FIELDS, [name])).toBe(`mon,tue,wed,thu,fri,sat 2038-01-01 ${MARKUP}`);
    });

    await test.step('several days at once, over a change of the clocks', async () => {
      await page.goto(`${site.home}${addressOf(name)}?year=2036`);
      await page.getByRole('button', { name: 'Next year' }).click();
      await expect(page).toHaveURL(/\?year=2037$/);
      await dayOn(page, '2037-03-07').click();
      await expect(dialog.getByRole('heading')).toHaveText('Saturday, March 7, 2037');
      await dialog.getByLabel('Note').fill('Spring');
      await dialog.getByLabel('Last day').fill('2037-03-09');
      await save(page);
      expect(await site.rows(DAYS, [name])).toEqual(['07', '08', '09'].map((day) => `2037-03-${day} 0 Spring`));
      await expect(page.locator('.year-notes li')).toHaveText(/7–9 Spring/);
    });

    await test.step('by keyboard alone, into another year', async () => {
      await expect(dayOn(page, '2037-03-07')).toBeFocused();
      for (const key of ['PageUp', 'PageUp', 'ArrowUp', 'Home', 'ArrowLeft']) await page.keyboard.press(key);
      await expect(dayOn(page, '2036-12-28')).toBeFocused();
      await expect(page).toHaveURL(/\?year=2036$/);
      await page.keyboard.press('Enter');
      await expect(dialog.getByLabel('Make-up working day')).toBeFocused();
      await page.keyboard.press('Enter');
      await expect(dayOn(page, '2036-12-28')).toHaveAccessibleName('Sunday, December 28, 2036 · Make-up working day');
      expect((await site.rows(DAYS, [name]))[0]).toBe('2036-12-28 1 NULL');
      await expect(dayOn(page, '2036-12-28')).toBeFocused();
      await page.keyboard.press('Enter');
      await expect(dialog.getByLabel('Make-up working day')).toBeFocused();
      await page.keyboard.press('ArrowDown');
      await page.keyboard.press('Enter');
      await expect(dayOn(page, '2036-12-28')).toHaveAccessibleName(/Weekend$/);
      expect(await site.rows(DAYS, [name])).toHaveLength(3);
    });

    await test.step('while a job uses it, it warns of its end and cannot be deleted', async () => {
      await site.api('POST', 'jobs', {
        line,
        name: 'user',
        handler: 'h',
        schedule: '0 2 * * *',
        calendar: name,
      });
      await page.getByRole('button', { name: 'Edit' }).click();
      await dialog.getByLabel('Valid until').fill(new Date(Date.now() + 9 * 864e5).toISOString().slice(0, 10));
      await save(page);
      const { warning } = await site.api('GET', `calendars/${encodeURIComponent(name)}`);
      await expect(page.locator('.banner')).toHaveText(warning, { ignoreCase: true });
      await page.getByRole('button', { name: 'Delete' }).click();
      await button(page, 'Delete').click();
      await expect(dialog.getByRole('alert')).toContainText('would become invalid');
      await site.api('DELETE', `jobs/${line}/user`);
      await button(page, 'Delete').click();
      await expect(page.getByRole('heading', { level: 1 })).toHaveText('Calendars');
      expect(await site.value(FIELDS, [name])).toBe('');
      await expect(page.getByRole('row', { name: taken })).toContainText('Dec 24, 2037');
      await inspect(page, 'calendars');
      await page.getByRole('button', { name: `Delete ${taken}` }).click();
      await button(page, 'Delete').click();
      await expect(page.getByRole('row', { name: taken })).toBeHidden();
      expect(await site.rows(DAYS, [taken])).toEqual([]);
    });
  });

  test('others see the year, with each day in its place, and can change nothing', async ({
    page,
    site,
    open,
    line,
  }) => {
    const name = await seeded(site);
    await open(`${addressOf(name)}?year=2037`, {
      token: await site.token(unique('t'), '--role', 'admin', '--line', line),
    });
    // 1 January 2037 is a Thursday.
    const january = page.getByRole('table', { name: 'January' });
    await expect(january.locator('tbody td').nth(3)).toHaveText(`1×Thursday, January 1, 2037 · Day off · ${MARKUP}`);
    await expect(january.locator('caption')).toHaveText('January 21 working days');
    await expect(dayOn(page, '2037-02-22')).toContainText('22+');
    await expect(dayOn(page, '2037-02-21')).toHaveCSS('background-image', /repeating/);
    await expect(page.locator('.year-notes li')).toHaveText([`×1 ${MARKUP}`, '×14–17 春节', '+22 Make-up working day']);
    await expect(page.locator('.year-legend b')).toHaveText(['253', '99', '5', '1', '7']);
    await expect(page.locator('main').getByRole('button')).toHaveText(['Previous year', 'Next year']);
    await page.getByRole('link', { name: 'Calendars' }).last().click();
    await expect(page.getByRole('link', { name })).toBeVisible();
    await expect(page.locator('main').getByRole('button')).toHaveCount(0);
    await open('#/calendars/nowhere?year=x', 'admin');
    await expect(page.getByRole('alert')).toContainText('Not found');
    await expect(page.locator('main').getByRole('button')).toHaveCount(0);
  });
});

test('what someone else has changed meanwhile stays, or is told before it is replaced', async ({
  page,
  site,
  open,
}) => {
  const [name, dialog] = [await seeded(site), page.getByRole('dialog')];
  await open(`${addressOf(name)}?year=2037`, 'admin');
  await expect(dayOn(page, '2037-01-01')).toBeVisible();
  await inspect(page, 'calendar');

  await test.step('other fields and days stay, even those written at the last moment', async () => {
    await page.getByRole('button', { name: 'Edit' }).click();
    await dialog.getByLabel('Valid until').fill('2038-12-31');
    await site.sql("UPDATE tickline_calendars SET weekdays = 'mon,tue' WHERE name = ?", [name]);
    let writes = 0;
    await page.route('**/api/v1/calendars/*', async (route) => {
      if (route.request().method() === 'PUT' && writes++ === 0)
        await site.sql(ADD_DAY, [name, '2037-06-01', 0, 'late']);
      await route.fallback();
    });
    await save(page);
    expect(await site.value(FIELDS, [name])).toBe('mon,tue 2038-12-31 one\r\ntwo');
    expect(await site.rows(DAYS, [name])).toContain('2037-06-01 0 late');
  });

  await test.step('the same day', async () => {
    await dayOn(page, '2037-05-04').click();
    await dialog.getByLabel('Note').fill('mine');
    await site.sql(ADD_DAY, [name, '2037-05-04', 1, 'theirs']);
    await button(page, 'Save').click();
    await expect(dialog.getByRole('alert')).toContainText('May 4, 2037 · Make-up working day · theirs');
    expect(await site.rows(DAYS, [name])).toContain('2037-05-04 1 theirs');
    await save(page);
    expect(await site.rows(DAYS, [name])).toContain('2037-05-04 0 mine');
  });
});

test.describe('in Chinese', () => {
  test.use({ locale: 'zh-CN' });

  test('the year has the marks that Chinese calendars have, and each page has its words', async ({
    page,
    site,
    open,
  }) => {
    await open(`${addressOf(await seeded(site))}?year=2037`, 'admin');
    await expect(dayOn(page, '2037-02-14')).toHaveText('14休2037年2月14日星期六 · 节假日 · 春节');
    await expect(dayOn(page, '2037-02-22')).toContainText('22班');
    for (const [title, text] of [
      ['审计', '设置日历'],
      ['令牌', '当前使用'],
      ['告警', '告警未启用'],
      ['任务文件', '应用任务文件'],
    ]) {
      await page.locator('aside').getByRole('link', { name: title, exact: true }).click();
      await expect(page.getByRole('heading', { level: 1 })).toHaveText(title);
      await expect(page.locator('main')).toContainText(text);
    }
  });
});
