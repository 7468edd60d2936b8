import { randomBytes } from 'node:crypto';
import { expect, inspect, MARKUP, test, unique } from './support';
import { withSettings } from './support/mock';

const SILENCE = 'SELECT line, name, tag, owner, event, note FROM tickline_silences ORDER BY id DESC LIMIT 1';

const routes = (url: string) =>
  ['ok', 'down']
    .map(
      (name) => `[[alerts]]
name = "pager-${name}"
kind = "webhook"
url = "${url}/${name}"
secret = "whsec_${randomBytes(32).toString('base64')}"
events = ["run_failed"]
every = "4s"`,
    )
    .join('\n');

withSettings(routes)(
  'a failed run fires, can be silenced from its row, and shows which route fails',
  async ({ page, site, open, line, mock }) => {
    const [name, dialog] = ['a/b #% 报表', page.getByRole('dialog')];
    const rowsOf = (card: string) => page.getByRole('region', { name: card }).locator('tbody tr');
    await site.until('SELECT COUNT(*) FROM tickline_alert_routes', [], '2');
    await site.worker(line, { fail: `echo '${MARKUP}'; exit 1` });
    await site.api('POST', 'jobs', { line, name, handler: 'fail', max_attempts: 1 });
    await site.api('POST', `jobs/${line}/${encodeURIComponent(name)}/run`, {});
    await site.until('SELECT route FROM tickline_alert_routes WHERE last_error IS NOT NULL', [], 'pager-down');
    await site.until('SELECT COUNT(*) FROM tickline_alert_troubles WHERE told', [], '2');
    await expect.poll(() => mock.taken.join()).toContain('run_failed');
    const key = await site.value('SELECT run_key FROM tickline_requests');

    await open('#/alerts', 'admin');
    await expect(rowsOf('Firing')).toHaveText([/^Run failed.*pager-down, pager-ok/s]);
    await expect(rowsOf('Firing')).toContainText(MARKUP);
    await expect(page.getByRole('link', { name: 'Open the run' })).toHaveAttribute(
      'href',
      `#/runs/${encodeURIComponent(key)}`,
    );
    await expect(rowsOf('Routes')).toHaveText([/^pager-downfailing.*503/, /^pager-okno failure/]);

    await rowsOf('Firing').getByRole('button').click();
    await dialog.getByLabel('Note').fill('the bank is down');
    await inspect(page, 'silence-new');
    await dialog.getByRole('button', { name: 'Silence' }).click();
    await expect(rowsOf('Silences')).toContainText(`${line}/${name}Run failedin force`);
    expect(await site.value(SILENCE)).toBe(`${line} ${name} NULL NULL run_failed the bank is down`);
    expect(await site.value('SELECT TIMESTAMPDIFF(MINUTE, starts_at, ends_at) FROM tickline_silences')).toBe('120');
    await inspect(page, 'alerts');

    await test.step('alerts about no job, and one that was not sent', async () => {
      // No process works on the third route, so its rows stay. One that does not want an event forgets it.
      const state = JSON.stringify({ looked_at: new Date() });
      await site.sql('INSERT INTO tickline_alert_routes (route, state) VALUES (?, ?)', ['pager-third', state]);
      const conditions = [
        ['pager-third', 'no_worker', line, '', true],
        ['pager-third', 'calendar_expiring', '', 'cn/x', false],
        ['pager-ok', 'job_invalid', line, 'once-wanted', true],
      ];
      await site.sql('INSERT INTO tickline_alert_conditions (route, event, line, subject, told) VALUES ?', [
        conditions,
      ]);
      await site.until('SELECT COUNT(*) FROM tickline_alert_conditions', [], '2');
      await page.reload();
      await expect(rowsOf('Firing')).toHaveText([
        /^Calendar expiringcn.x.*Not sent/,
        /^No worker.*pager-third/,
        /^Run failed/,
      ]);
      await expect(page.getByRole('link', { name: 'cn/x' })).toHaveAttribute('href', '#/calendars/cn%2Fx');
      await page.getByRole('button', { name: 'Silence No worker' }).click();
      await dialog.getByRole('button', { name: 'Silence' }).click();
      await expect(rowsOf('Silences')).toHaveCount(2);
      expect(await site.value(SILENCE)).toBe(`${line} NULL NULL NULL no_worker NULL`);
      await page.getByLabel('Event').selectOption('clock_drift');
      await expect(page.locator('main')).toContainText('Nothing that matches is firing');
    });

    await test.step('a viewer without payloads sees no error and no button', async () => {
      const { secret } = await site.api('POST', 'tokens', { name: 'blind', role: 'viewer', payloads: false });
      await open('#/alerts', { token: secret });
      await expect(rowsOf('Firing').last()).toContainText('Withheld');
      await expect(rowsOf('Routes').first()).toContainText('Only an admin');
      await expect(rowsOf('Silences')).toHaveCount(2);
      await expect(page.locator('main').getByRole('button')).toHaveCount(0);
    });

    await test.step('an operator of another line sees none of it', async () => {
      await open('#/alerts', { token: await site.token('other', '--role', 'operator', '--line', 'other') });
      await expect(page.locator('main')).toContainText('Nothing is firing');
      await expect(page.locator('main')).toContainText('No silences');
      await page.goto(`${site.home}#/alerts?line=${line}`);
      await expect(page.getByRole('alert')).toContainText('You may not see this');
    });

    await test.step('routes that have not looked for a long time say so', async () => {
      await page.clock.setFixedTime(Date.now() + 3_600_000);
      await expect(rowsOf('Routes')).toHaveText([/no tracker/, /no tracker/, /no tracker/]);
    });
  },
);

test.describe('west of UTC', () => {
  test.use({ timezoneId: 'Pacific/Honolulu' });

  test('silences are made for a time in one’s own zone, and ended by those who have their lines', async ({
    page,
    site,
    open,
    line,
  }) => {
    const [tag, dialog] = [unique('tag'), page.getByRole('dialog')];
    const submit = dialog.getByRole('button', { name: 'Silence' });
    const day = new Date(Date.now() + 3 * 864e5).toISOString().slice(0, 10);
    await open('#/alerts');

    await test.step('every alert is held back only if that is confirmed', async () => {
      await page.getByRole('button', { name: 'New silence' }).click();
      await dialog.getByLabel('Note').fill(tag + MARKUP);
      await submit.click();
      await expect(dialog.getByRole('alert')).toContainText('Say which alerts');
      await dialog.getByLabel('Hold back every alert').check();
      await dialog.getByLabel('From').fill(`${day}T08:00`);
      await dialog.getByLabel('Or until').fill(`${day}T07:00`);
      await submit.click();
      await expect(dialog.getByRole('alert')).toContainText('ends after it starts');
      await dialog.getByLabel('Or until').fill(`${day}T09:30`);
      await submit.click();
      await expect(page.getByRole('row', { name: tag + MARKUP })).toContainText(
        /Every alertto come.*08:00:00.*09:30:00/,
      );
      const times = 'SELECT line, starts_at, ends_at FROM tickline_silences WHERE note = ?';
      expect(await site.value(times, [tag + MARKUP])).toBe(`NULL ${day} 18:00:00.000 ${day} 19:30:00.000`);
    });

    await test.step('an operator of one line silences and ends only there', async () => {
      const [own, row] = [unique('t'), page.getByRole('row', { name: `Tag: ${tag}` })];
      await open('#/alerts', { token: await site.token(own, '--role', 'operator', '--line', line) });
      await expect(page.getByRole('row', { name: tag + MARKUP })).toBeVisible();
      await expect(page.getByRole('row', { name: tag + MARKUP }).getByRole('button')).toHaveCount(0);
      await page.getByRole('button', { name: 'New silence' }).click();
      await expect(dialog.getByLabel('Line', { exact: true }).locator('option')).toHaveText([line]);
      await dialog.getByLabel('Tag').fill(tag);
      await dialog.getByLabel('Owner').fill('payments');
      await dialog.getByLabel('Event').selectOption('deadline_missed');
      await submit.click();
      await expect(row).toContainText('in force');
      expect(await site.value(SILENCE)).toBe(`${line} NULL ${tag} payments deadline_missed NULL`);
      await row.getByRole('button').click();
      await dialog.getByRole('button', { name: 'End' }).click();
      await expect(row).toBeHidden();
      expect(await site.value('SELECT ended_by FROM tickline_silences WHERE tag = ?', [tag])).toBe(`token:${own}`);
      await page.getByLabel('Which silences').selectOption('true');
      await expect(row).toContainText('ended');
      await expect(row.getByRole('button')).toHaveCount(0);
    });
  });
});
