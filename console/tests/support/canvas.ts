// What a chart has written on its canvas, which no locator can see.

import { expect, type Locator, type Page } from '@playwright/test';
import { PATIENCE } from '../../playwright.config';

interface Label {
  text: string;
  colour: string;
  isClipped: boolean;
}

type Noted = HTMLCanvasElement & { labels?: Label[] };

/** Call it before the page is opened. */
export function noteLabels(page: Page) {
  return page.addInitScript(() => {
    const pen = CanvasRenderingContext2D.prototype;
    const { clearRect, fillText } = pen;
    pen.clearRect = function (...box) {
      (this.canvas as Noted).labels = [];
      clearRect.apply(this, box);
    };
    pen.fillText = function (text, x, y) {
      const [canvas, size] = [this.canvas as Noted, this.measureText(text)];
      const isClipped =
        x - size.actualBoundingBoxLeft < 0 ||
        y - size.actualBoundingBoxAscent < 0 ||
        x + size.actualBoundingBoxRight > canvas.width ||
        y + size.actualBoundingBoxDescent > canvas.height;
      canvas.labels?.push({ text, colour: String(this.fillStyle), isClipped });
      fillText.call(this, text, x, y);
    };
  });
}

/** Those of the last drawing of each chart in `within`. */
export function labelsIn(within: Locator) {
  return within.locator('canvas').evaluateAll((all) => all.flatMap((canvas) => (canvas as Noted).labels ?? []));
}

/** Waits until each chart is as wide as its box, and has labels on both axes that all lie on its canvas. */
export async function expectWholeLabels(page: Page) {
  const charts = page.locator('.chart-plot');
  await expect(charts.first()).toBeVisible();
  await expect(async () => {
    for (const chart of await charts.all()) {
      expect(await chart.evaluate((box) => box.clientWidth - Number(box.querySelector('canvas')?.width))).toBe(0);
      const labels = await labelsIn(chart);
      expect(labels.filter(({ text }) => /\d:\d\d|[A-Z][a-z]{2} \d|月/.test(text))).not.toEqual([]);
      expect(labels.map(({ text }) => text)).toContain('0');
      expect(labels.filter(({ isClipped }) => isClipped)).toEqual([]);
    }
  }).toPass({ timeout: PATIENCE, intervals: [50, 100, 250] });
}
