// What the tests of workflows share.

import type { Page } from '@playwright/test';
import { expect, type Installation } from './support';

/** It does not come while a test runs. */
export const YEARLY = '0 2 29 2 *';

/** Each job by its name, with its `depends_on`. One without parents gets a schedule. Waits until all were checked. */
export async function seed(site: Installation, line: string, jobs: Record<string, string[]>) {
  const rows = Object.entries(jobs).map(([name, parents]) =>
    parents.length ? [line, name, 'ok', null, JSON.stringify(parents)] : [line, name, 'ok', YEARLY, null],
  );
  await site.sql('INSERT INTO tickline_jobs (line, name, handler, schedule, depends_on) VALUES ?', [rows]);
  await site.until("SELECT COUNT(*) FROM tickline_jobs WHERE line = ? AND state = 'new'", [line], '0');
}

export const named = (page: Page, name: string) => page.getByRole('button', { name, exact: true });

export const boxOf = (page: Page, name: string) =>
  page.locator('.flow-step').filter({ has: page.getByText(name, { exact: true }) });

export const edgesOf = (page: Page) => page.locator('.flow-edges path');

/** Where the graph lies in its frame, and its scale. */
export function viewOf(page: Page) {
  return page.locator('.flow-layer').evaluate((layer) => {
    const { a: scale, e: x, f: y } = new DOMMatrix(getComputedStyle(layer).transform);
    return { scale, x, y };
  });
}

export async function middleOf(page: Page, of: string | ReturnType<Page['locator']>) {
  const target = typeof of === 'string' ? boxOf(page, of) : of;
  await expect(target).toBeVisible();
  const { x, y, width, height } = await target.evaluate((element) => element.getBoundingClientRect().toJSON());
  return { x: x + width / 2, y: y + height / 2 };
}

type Point = { x: number; y: number };

/** Moves real fingers, each from its first point to its second. */
export async function swipe(page: Page, ...fingers: [Point, Point][]) {
  const session = await page.context().newCDPSession(page);
  const at = (part: number) =>
    fingers.map(([from, to], id) => ({ id, x: from.x + (to.x - from.x) * part, y: from.y + (to.y - from.y) * part }));
  await session.send('Input.dispatchTouchEvent', { type: 'touchStart', touchPoints: at(0) });
  for (const part of [0.25, 0.5, 0.75, 1, 1]) {
    await session.send('Input.dispatchTouchEvent', { type: 'touchMove', touchPoints: at(part) });
  }
  await session.send('Input.dispatchTouchEvent', { type: 'touchEnd', touchPoints: [] });
  await session.detach();
}
