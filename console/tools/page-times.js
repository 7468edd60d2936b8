// Prints how long each page takes in Chromium, from an empty cache until nothing on it is loading: the median of five.
//
// scripts/page-times runs it, with the pages' addresses as arguments, and TICKLINE_SERVER and TICKLINE_TOKEN set.

import { chromium } from '@playwright/test';
import { launchOptions } from './chromium.js';

const MOST_MS = 1_000;
const { TICKLINE_SERVER: home, TICKLINE_TOKEN: token } = process.env;

/** Runs in the page. What a page draws after one read may start another, so it must be still for a while. */
function watch(secret) {
  sessionStorage.setItem('token', secret);
  window.drawn = new Promise((resolve) => {
    let [since, timer] = [null, null];
    new MutationObserver(() => {
      const isDrawn = document.querySelector('main h1') && !document.querySelector('.loading, [aria-busy=true]');
      if (isDrawn && since === null) timer = setTimeout(() => resolve(since), 300);
      if (!isDrawn) clearTimeout(timer);
      since = isDrawn ? (since ?? performance.now()) : null;
    }).observe(document, { subtree: true, childList: true, attributes: true });
  });
}

const browser = await chromium.launch(launchOptions());
const page = await browser.newPage({ viewport: { width: 1360, height: 1000 } });
await page.addInitScript(watch, token);
for (const address of process.argv.slice(2)) {
  const times = [];
  for (let round = 0; round < 5; round++) {
    await page.goto(`${home}/healthz`);
    await page.goto(`${home}/${address}`, { waitUntil: 'commit' });
    times.push(await page.evaluate(() => window.drawn));
  }
  const median = Math.round(times.sort((a, b) => a - b)[2]);
  const hasFailed = (await page.locator('.failure').count()) > 0;
  console.log([address, median, '', hasFailed ? 'shows a failure' : median >= MOST_MS ? 'is too slow' : ''].join('\t'));
}
await browser.close();
