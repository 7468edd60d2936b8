// What a browser test is given.

import { extname } from 'node:path';
import { test as base, expect } from '@playwright/test';
import { bundle } from '../../tools/bundle.js';
import { Installation, unique } from './installation';

export { inspect } from './inspect';
export { expect, Installation, unique };

/** Text that would run if a page took it for HTML. */
export const MARKUP = '<img src=x onerror=alert(1)>';

const TYPES: Record<string, string> = { '.js': 'text/javascript', '.css': 'text/css', '.svg': 'image/svg+xml' };

type Role = 'viewer' | 'operator' | 'admin';

interface ForEachTest {
  /** With `test.use({ serveArguments: [] })`, each test gets an installation of its own, started with these. */
  serveArguments: string[] | null;
  site: Installation;
  /** A line that no other test uses. Its jobs are deleted afterwards. */
  line: string;
  /** Opens an address such as `#/jobs` in a fresh page load, with a token of that role or with that secret. */
  open: (address: string, as?: Role | { token: string }) => Promise<void>;
}

interface ForEachProcess {
  shared: Installation;
  fromSource: Map<string, Uint8Array> | null;
}

export const test = base.extend<ForEachTest, ForEachProcess>({
  shared: [
    // biome-ignore lint/correctness/noEmptyPattern: Playwright reads a fixture's needs from this pattern
    async ({}, use) => {
      const site = await Installation.start();
      await use(site);
      await site.stop();
    },
    { scope: 'worker' },
  ],
  fromSource: [
    // biome-ignore lint/correctness/noEmptyPattern: as above
    async ({}, use) => use(process.env.TICKLINE_TEST_FROM_SOURCE ? await bundle() : null),
    { scope: 'worker' },
  ],
  serveArguments: [null, { option: true }],

  site: async ({ shared, serveArguments }, use) => {
    const site = serveArguments ? await Installation.start(...serveArguments) : shared;
    const mark = site.started;
    await use(site);
    await (site === shared ? site.killSince(mark) : site.stop());
  },

  line: async ({ site }, use) => {
    const line = unique('l');
    await use(line);
    await site.sql('DELETE FROM tickline_jobs WHERE line = ?', [line]);
  },

  // Any script that throws, anything that the page's policy blocks, and any call to another host fails the test.
  page: async ({ page, fromSource }, use) => {
    const faults: string[] = [];
    page.on('pageerror', (error) => faults.push(error.stack ?? error.message));
    page.on('console', (message) => {
      const isRefusedCall = message.text().startsWith('Failed to load resource');
      if (message.type() === 'error' && !isRefusedCall) faults.push(message.text());
    });
    page.on('request', (request) => {
      if (!/^(http:\/\/127\.0\.0\.1:|blob:|data:)/.test(request.url())) faults.push(`a call to ${request.url()}`);
    });
    if (fromSource) {
      await page.route('**/console/*', (route) => {
        const name = new URL(route.request().url()).pathname.replace('/console/', '');
        const bytes = fromSource.get(name);
        return bytes
          ? route.fulfill({ body: Buffer.from(bytes), contentType: TYPES[extname(name)] })
          : route.fallback();
      });
    }
    await use(page);
    expect(faults).toEqual([]);
  },

  open: async ({ page, site }, use) => {
    await use(async (address, as = 'operator') => {
      const token = typeof as === 'string' ? await site.token(as, '--role', as) : as.token;
      // Any document of the server will do to reach the tab's storage.
      await page.goto(`${site.home}healthz`);
      await page.evaluate((secret) => sessionStorage.setItem('token', secret), token);
      await page.goto(site.home + address);
      await expect(page.locator('aside')).toBeVisible();
    });
  },
});
