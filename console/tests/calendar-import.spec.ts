import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { button, DAYS, dayOn, FIELDS } from './calendars-support';
import { expect, inspect, test, unique } from './support';

test('a file gives the same calendar as on the command line, whatever its encoding', async ({ page, site, open }) => {
  const dialog = page.getByRole('dialog');
  const choose = (name: string, buffer: Buffer) =>
    dialog.locator('[type=file]').setInputFiles({ name, mimeType: 'text/plain', buffer });
  const [name, twin] = [unique('c'), unique('c')];
  async function importLike(buffer: Buffer, ...flags: string[]) {
    await button(page, 'Import').click();
    await expect(dialog).toBeHidden();
    await writeFile(join(site.folder, twin), buffer);
    await site.command('calendar', 'import', twin, twin, ...flags);
    for (const query of [DAYS, FIELDS]) expect(await site.rows(query, [name])).toEqual(await site.rows(query, [twin]));
  }
  await open('#/calendars', 'admin');

  await test.step('GBK, into a new calendar', async () => {
    // 元旦 and 补班.
    const gbk = Buffer.from('2037-01-01,\xd4\xaa\xb5\xa9\r\n2037-01-04,\xb2\xb9\xb0\xe0\r\n', 'latin1');
    await page.getByRole('button', { name: 'Import' }).click();
    await dialog.getByLabel('Name').fill(name);
    await choose('big.csv', Buffer.alloc(2 ** 20 + 1));
    await expect(dialog.getByRole('alert')).toHaveText('big.csv is over 1 MiB. Split it.');
    await choose('假期.csv', gbk);
    await expect(dialog).toContainText('假期.csv');
    for (const [encoding, complaint] of [
      ['', 'not text in utf-8'],
      ['klingon', 'klingon is unknown'],
    ]) {
      await dialog.getByLabel('Encoding').fill(encoding);
      await button(page, 'Preview').click();
      await expect(dialog.getByRole('alert')).toContainText(complaint);
    }
    await dialog.getByLabel('Encoding').fill('GBK');
    await button(page, 'Preview').click();
    await expect(dialog.getByRole('status')).toHaveText(`This creates ${name} with 2 days.`);
    await expect(dialog.getByRole('row').last()).toHaveText('Jan 4, 2037 (Sun)Make-up working day补班');
    await expect(dialog).toContainText('The calendar has no end');
    expect(await site.value(FIELDS, [name])).toBe('');
    await inspect(page, 'calendar-import');
    await importLike(gbk, '--encoding', 'gbk');
    await expect(dayOn(page, '2037-01-01')).toHaveAccessibleName(/Day off · 元旦$/);
  });

  await test.step('UTF-16, whose mark overrides the encoding, with each option for a sheet', async () => {
    const utf16 = Buffer.from('\ufeffdate\tobserved\tname\r\n01/05/2037\t03/05/2037\t劳动节\r\n', 'utf16le');
    await page.getByRole('button', { name: 'Import' }).click();
    await choose('excel.txt', utf16);
    await expect(dialog).toContainText('excel.txt');
    await dialog.getByLabel('Encoding').fill('gbk');
    await dialog.getByLabel('Date column').fill('observed');
    await button(page, 'Preview').click();
    await expect(dialog.getByRole('alert')).toContainText('--date-order');
    await dialog.getByLabel('Date order').selectOption('dmy');
    await button(page, 'Preview').click();
    await expect(dialog.getByRole('status')).toContainText('1 added, 0 changed, 0 removed');
    await dialog.getByLabel('Also delete').check();
    await expect(button(page, 'Import')).toBeDisabled();
    await dialog.getByLabel('Every entry is').selectOption('working');
    await dialog.getByLabel('Also set').check();
    await dialog.getByLabel('Fri', { exact: true }).uncheck();
    await button(page, 'Preview').click();
    await expect(dialog.getByRole('status')).toContainText('1 added, 0 changed, 2 removed');
    const flags =
      '--encoding gbk --date-column observed --date-order dmy --replace --kind working --weekdays mon,tue,wed,thu';
    await importLike(utf16, ...flags.split(' '));
    expect(await site.value(DAYS, [name])).toBe('2037-05-03 1 劳动节');
  });

  await test.step('iCalendar, with a zone and an end', async () => {
    const events = [
      'UID:a\nSUMMARY:National Day\nDTSTART:20370930T160000Z\nDTEND:20371001T160000Z',
      'UID:b\nSUMMARY:Eve\nDTSTART;VALUE=DATE:20361231\nRRULE:FREQ=YEARLY',
      'UID:c\nSUMMARY:Picnic\nSTATUS:CANCELLED\nDTSTART;VALUE=DATE:20370601',
    ].map((event) => `BEGIN:VEVENT\n${event}\nEND:VEVENT\n`);
    const ics = Buffer.from(`BEGIN:VCALENDAR\n${events.join('')}END:VCALENDAR\n`);
    await page.getByRole('button', { name: 'Import' }).click();
    await choose('days.ics', ics);
    await expect(dialog).toContainText('days.ics');
    await dialog.getByLabel('Time zone').fill('Asia/Shanghai');
    await dialog.getByLabel('Valid until').fill('2037-12-31');
    await button(page, 'Preview').click();
    await expect(dialog.getByRole('listitem')).toContainText('Picnic');
    await importLike(ics, '--timezone', 'Asia/Shanghai', '--valid-until', '2037-12-31');
    expect(await site.rows(DAYS, [name])).toContain('2037-10-01 0 National Day');
  });
});
