import { expect, test } from './support';
import { boxOf, middleOf, named, seed, swipe, viewOf } from './workflow-support';

test.use({ hasTouch: true });

test('a graph of 300 steps is drawn whole, and pans and zooms by every means', async ({ page, site, line, open }) => {
  const name = (n: number) => `step-${String(n).padStart(3, '0')}`;
  const parentsOf = (n: number) => (n === 0 ? [] : n < 30 ? [0] : n < 60 ? [n - 30] : [n - 30, n - 59]).map(name);
  await seed(site, line, Object.fromEntries(Array.from({ length: 300 }, (_, n) => [name(n), parentsOf(n)])));
  await page.setViewportSize({ width: 1360, height: 800 });
  await open(`#/workflows/${line}/${name(0)}`, 'viewer');
  await expect(boxOf(page, name(0))).toBeInViewport();
  await expect(page.locator('.flow-step:visible')).toHaveCount(300);
  const frame = page.locator('.flow-frame');
  const middle = await middleOf(page, frame);
  const beside = (dx: number, dy = 0) => ({ x: middle.x + dx, y: middle.y + dy });

  /** How an action changes the view: its scale as a factor, and its place in pixels. */
  async function effectOf(action: () => Promise<unknown>) {
    const before = await viewOf(page);
    await action();
    await expect.poll(() => viewOf(page)).not.toEqual(before);
    const { scale, x, y } = await viewOf(page);
    return { scale: scale / before.scale, x: Math.round(x - before.x), y: Math.round(y - before.y) };
  }

  await test.step('fit shows all, and a step is found by a part of its name', async () => {
    await named(page, 'Fit').click();
    const outside = await frame.evaluate((element) => {
      const { left, top, right, bottom } = element.getBoundingClientRect();
      const boxes = [...element.querySelectorAll('.flow-step')].map((box) => box.getBoundingClientRect());
      return boxes.filter((box) => box.left < left || box.top < top || box.right > right || box.bottom > bottom);
    });
    expect(outside).toEqual([]);
    await page.getByLabel('Find a step').fill('P-165');
    await page.keyboard.press('Enter');
    await expect(page.getByRole('region', { name: 'Chosen step' })).toContainText(name(165));
    await expect(boxOf(page, name(165))).toBeInViewport();
    expect((await viewOf(page)).scale).toBe(1);
  });

  await test.step('by buttons, keys and mouse', async () => {
    expect((await effectOf(() => named(page, 'Zoom in').click())).scale).toBeGreaterThan(1);
    expect((await effectOf(() => frame.press('-'))).scale).toBeLessThan(1);
    expect(await effectOf(() => frame.press('ArrowRight'))).toEqual({ scale: 1, x: -80, y: 0 });
    await page.mouse.move(middle.x, middle.y);
    const drag = async () => {
      await page.mouse.down();
      await page.mouse.move(middle.x + 60, middle.y + 30);
      await page.mouse.up();
    };
    expect(await effectOf(drag)).toEqual({ scale: 1, x: 60, y: 30 });
    await page.keyboard.down('Control');
    expect((await effectOf(() => page.mouse.wheel(0, -100))).scale).toBeGreaterThan(1);
    await page.keyboard.up('Control');
  });

  await test.step('by touch', async () => {
    expect((await effectOf(() => swipe(page, [middle, beside(-100)]))).x).toBeLessThan(0);
    const pinch = () => swipe(page, [beside(-100), beside(-60)], [beside(100), beside(60)]);
    expect((await effectOf(pinch)).scale).toBeLessThan(1);
  });

  await test.step('a refresh leaves the view, and the wheel and one finger scroll the page', async () => {
    const before = await viewOf(page);
    await site.api('PATCH', `jobs/${line}/${name(165)}`, { paused: true });
    await page.evaluate(() => document.dispatchEvent(new Event('visibilitychange', { bubbles: true })));
    await expect(boxOf(page, name(165))).toContainText('paused');
    const scrolled = () => page.evaluate(() => scrollY);
    await page.mouse.wheel(0, 40);
    await expect.poll(scrolled).toBe(40);
    await swipe(page, [middle, beside(0, -120)]);
    await expect.poll(scrolled).toBeGreaterThan(40);
    expect(await viewOf(page)).toEqual(before);
  });
});
