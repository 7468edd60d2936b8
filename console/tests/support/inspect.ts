import { join } from 'node:path';
import { expect, type Page } from '@playwright/test';
import axe from 'axe-core';

const SIZES = { phone: { width: 390, height: 844 }, desktop: { width: 1360, height: 1000 } };

async function seriousFindings(page: Page) {
  const { violations } = await page.evaluate(() =>
    (window as unknown as { axe: typeof axe }).axe.run({ resultTypes: ['violations'] }),
  );
  const serious = violations.filter(({ impact }) => impact === 'serious' || impact === 'critical');
  return serious.flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html} ${node.failureSummary}`));
}

/**
 * Holds the page, as it stands, to axe and to the screen's width: on a phone in the dark and on a desktop in the light.
 *
 * If TICKLINE_TEST_SCREENSHOTS names a folder, it saves a picture there at each size in each theme.
 */
export async function inspect(page: Page, name: string) {
  const folder = process.env.TICKLINE_TEST_SCREENSHOTS;
  await expect(page.locator('.loading, [aria-busy=true]')).toHaveCount(0);
  if (!(await page.evaluate('"axe" in window'))) await page.evaluate(axe.source);
  for (const [size, viewport] of Object.entries(SIZES)) {
    await page.setViewportSize(viewport);
    for (const colorScheme of ['dark', 'light'] as const) {
      const isChecked = (size === 'phone') === (colorScheme === 'dark');
      if (!isChecked && !folder) continue;
      await page.emulateMedia({ colorScheme });
      await expect(page.locator('html')).toHaveAttribute('data-theme', colorScheme);
      const overflow = () => page.evaluate(() => document.documentElement.scrollWidth - innerWidth);
      await expect.poll(overflow, `${name} fits a ${size}`).toBeLessThanOrEqual(0);
      if (folder) await page.screenshot({ path: join(folder, `${name}-${size}-${colorScheme}.png`), fullPage: true });
      if (isChecked) expect(await seriousFindings(page), `${name}, ${size}, ${colorScheme}`).toEqual([]);
    }
  }
}
