import type { Page } from '@playwright/test';
import { expect, type Installation, inspect, MARKUP, test } from './support';
import { boxOf, edgesOf, middleOf, named, seed, swipe } from './workflow-support';

async function draw(page: Page, parent: string, child: string) {
  await page.locator('.flow-frame').scrollIntoViewIfNeeded();
  await named(page, 'Fit').click();
  const [from, to] = [await middleOf(page, parent), await middleOf(page, child)];
  await page.mouse.move(from.x, from.y);
  await page.mouse.down();
  await page.mouse.move(to.x, to.y, { steps: 2 });
  await page.mouse.up();
}

async function pick(page: Page, part: string, id: string) {
  await page.getByLabel('Find a job').fill(part);
  await expect(page.locator('.flow-choices button')).toHaveText([id]);
  await page.locator('.flow-choices button').click();
}

async function storedIn(site: Installation, line: string) {
  const select = 'SELECT JSON_QUOTE(name), depends_on FROM tickline_jobs WHERE line = ? AND depends_on IS NOT NULL';
  const members = (await site.rows(select, [line])).map((row) => row.replace('" [', '": ['));
  return JSON.parse(`{${members.join(',')}}`);
}

const changesOf = (page: Page) => page.getByRole('region', { name: 'Changes' });

test('edges are drawn and removed, checked as they are drawn, and saved on top of what others did', async ({
  page,
  site,
  line,
  open,
}) => {
  const before = { clean: [`${line}/load`], report: ['clean'], mail: ['report'] };
  await seed(site, line, { load: [], ...before, [MARKUP]: [], audit: [] });
  await open(`#/workflows/${line}/load`);
  await named(page, 'Edit').click();
  await expect(changesOf(page)).toBeVisible();
  await expect(page.locator('[data-unsaved]')).toHaveCount(0);

  await test.step('a cycle is refused with its path, before anything is saved', async () => {
    await draw(page, 'report', 'clean');
    await expect(changesOf(page).locator('.flow-faults')).toContainText(/cycle.*report/);
    await expect(boxOf(page, 'clean')).toContainText('would be invalid');
    await expect(named(page, 'Save')).toBeDisabled();
    await inspect(page, 'workflow-cycle');
    await named(page, 'Undo report → clean').click();
    await expect(edgesOf(page)).toHaveCount(3);
    await expect(page.locator('[data-unsaved]')).toHaveCount(0);
  });

  await test.step('a job is added and joined, and an edge is clicked away', async () => {
    await named(page, 'Add a step').click();
    await page.getByLabel('Find a job').fill(`${line}/`);
    await expect(page.locator('.flow-choices button:disabled')).toHaveCount(4);
    await inspect(page, 'workflow-add');
    await pick(page, `${line}/<img`, `${line}/${MARKUP}`);
    await expect(boxOf(page, MARKUP)).toBeVisible();
    await draw(page, MARKUP, 'clean');
    await draw(page, 'clean', 'mail');
    await expect(edgesOf(page)).toHaveCount(5);
    const onEdge = await page.locator(`.flow-edges [data-parent$="/report"]`).evaluate((path: SVGPathElement) => {
      const { x, y } = path.getPointAtLength(24).matrixTransform(path.getScreenCTM() ?? undefined);
      return { x, y };
    });
    await page.mouse.click(onEdge.x, onEdge.y);
    await named(page, 'Remove this edge').click();
    await expect(page.locator('.flow-bar')).toContainText('Checked: this can be saved.');
    await inspect(page, 'workflow-editing');
    expect(await storedIn(site, line)).toEqual(before);
  });

  const drawn = [`added${MARKUP} → clean Undo`, 'addedclean → mail Undo', 'removedreport → mail Undo'];
  await test.step('neither a key nor a reload loses the changes', async () => {
    await page.keyboard.type('gj');
    await page.reload();
    await expect(page.locator('.flow-list li')).toHaveText(drawn);
    await expect(page.locator('[data-unsaved]')).toHaveCount(1);
  });

  await test.step('someone edits a step just before the save, and both edits end up stored', async () => {
    await expect(named(page, 'Save')).toBeEnabled();
    let isFirstSave = true;
    await page.route('**/dependencies*', async (route) => {
      if (isFirstSave && !route.request().postDataJSON().dry_run) {
        isFirstSave = false;
        await site.api('PATCH', `jobs/${line}/mail`, { depends_on: ['report', 'audit'], paused: true });
      }
      await route.fallback();
    });
    await named(page, 'Save').click();
    await expect(page.locator('.flow-bar')).toContainText('Someone changed this workflow meanwhile');
    expect(await storedIn(site, line)).toEqual({ ...before, mail: ['report', 'audit'] });
    await expect(boxOf(page, 'audit')).toBeVisible();
    await expect(page.locator('.flow-list li')).toHaveText(drawn);
    await named(page, 'Save').click();
    await expect(changesOf(page)).toBeHidden();
    expect(await storedIn(site, line)).toEqual({
      ...before,
      clean: [`${line}/load`, MARKUP],
      mail: ['audit', 'clean'],
    });
    expect(await site.value('SELECT name FROM tickline_jobs WHERE line = ? AND paused', [line])).toBe('mail');
    await expect(edgesOf(page)).toHaveCount(5);
  });

  await test.step('the keyboard does the same, and discarding stores nothing', async () => {
    const stored = await storedIn(site, line);
    await named(page, 'Edit').press('Enter');
    await expect(page.locator('.flow-frame')).toBeFocused();
    await page.keyboard.press('Tab');
    await expect(boxOf(page, MARKUP)).toBeFocused();
    await page.keyboard.press('ArrowRight');
    await page.keyboard.press('Enter');
    await named(page, 'Remove the child report').press('Enter');
    await expect(page.getByRole('combobox', { name: 'Add a child' })).toBeFocused();
    await page.keyboard.type('au');
    await page.keyboard.press('Tab');
    await page.keyboard.press('Enter');
    await expect(page.locator('.flow-list li')).toHaveText([/clean → report.*no parent left/, /addedclean → audit/]);
    await named(page, 'Discard changes').press('Enter');
    await page.getByRole('dialog').getByRole('button', { name: 'Discard changes' }).press('Enter');
    await expect(changesOf(page)).toBeHidden();
    await page.reload();
    await expect(named(page, 'Edit')).toBeVisible();
    expect(await storedIn(site, line)).toEqual(stored);
  });
});

test('an edit that would make another job invalid names it, and asks first', async ({ page, site, line, open }) => {
  await seed(site, line, { two: [], three: [], middle: ['two'], last: ['middle', 'two'], other: ['three'] });
  await site.api('PATCH', `jobs/${line}/three`, { schedule: '0 3 29 2 *' });
  await open(`#/workflows/${line}/middle?edit=1`);
  await named(page, 'Add a step').click();
  await pick(page, `${line}/three`, `${line}/three`);
  await expect(boxOf(page, 'other')).toBeVisible();
  await draw(page, 'three', 'middle');
  await boxOf(page, 'middle').click();
  await named(page, 'Remove the parent two').click();
  await expect(page.locator('.flow-bar')).toContainText('1 other job would turn invalid');
  await named(page, 'Save').click();
  await expect(page.getByRole('dialog')).toContainText(`${line}/last`);
  expect((await storedIn(site, line)).middle).toEqual(['two']);
  await page.getByRole('dialog').getByRole('button', { name: 'Save' }).click();
  await expect(changesOf(page)).toBeHidden();
  await site.until("SELECT name FROM tickline_jobs WHERE line = ? AND state = 'invalid'", [line], 'last');
  expect((await storedIn(site, line)).middle).toEqual(['three']);
});

test.describe(() => {
  test.use({ hasTouch: true, viewport: { width: 390, height: 844 } });

  test('on a phone, an operator of one line begins a workflow from a job that stands alone', async ({
    page,
    site,
    line,
    open,
  }) => {
    const other = `${line}-other`;
    await seed(site, line, { first: [], 'daily/second': [], third: [] });
    await seed(site, other, { hidden: [`${line}/first`] });
    const token = await site.token(`only-${line}`, '--role', 'operator', '--line', line);
    await open('#/workflows', { token });
    await named(page, 'New workflow').tap();
    await pick(page, 'second', `${line}/daily/second`);
    await named(page, 'Add a step').tap();
    await pick(page, 'third', `${line}/third`);
    await expect(boxOf(page, 'third')).toBeVisible();

    await named(page, 'Add a step').tap();
    await pick(page, 'first', `${line}/first`);
    await expect(boxOf(page, 'first')).toHaveAttribute('aria-current', 'true');
    await page.getByRole('combobox', { name: 'Add a child' }).selectOption('third');
    await named(page, 'Add a child').tap();
    await expect(edgesOf(page)).toHaveCount(1);

    await page.evaluate(() => scrollTo(0, 0));
    await named(page, 'Fit').tap();
    const handle = await middleOf(page, boxOf(page, 'daily/second').locator('.flow-handle'));
    await swipe(page, [handle, await middleOf(page, 'third')]);
    await expect(edgesOf(page)).toHaveCount(2);
    // Chromium may take a tap that follows a swipe at once as one that only stops a fling.
    await named(page, 'Save').click();
    await expect(changesOf(page)).toBeHidden();
    expect(await storedIn(site, line)).toEqual({ third: ['first', `${line}/daily/second`] });
    await expect(page.locator('.flow-name')).toHaveText(['daily/second', 'first', 'third']);

    await page.goto(`${site.home}#/workflows/${other}/hidden`);
    await expect(page.getByRole('alert')).toHaveText([/You may not see this/]);
    await open(`#/workflows/${other}/hidden`, 'admin');
    await expect(page.locator('.flow-step')).toHaveCount(4);
    await expect(boxOf(page, 'hidden')).toContainText(other);
    await site.sql('DELETE FROM tickline_jobs WHERE line = ?', [other]);
  });
});
