import { defineConfig } from '@playwright/test';
import { launchOptions } from './tools/chromium.js';

/** A loaded machine can take this long to make a line's topics and join its group. */
export const PATIENCE = 90_000;

export default defineConfig({
  testDir: 'tests',
  outputDir: process.env.TICKLINE_TEST_OUTPUT ?? 'test-results',
  forbidOnly: true,
  workers: 2,
  reporter: 'list',
  timeout: 4 * PATIENCE,
  expect: { timeout: Number(process.env.TICKLINE_TEST_PATIENCE ?? PATIENCE) },
  use: {
    actionTimeout: Number(process.env.TICKLINE_TEST_PATIENCE ?? PATIENCE),
    // Not UTC, so that a time in the wrong zone shows.
    timezoneId: 'Asia/Shanghai',
    locale: 'en-US',
    viewport: { width: 1360, height: 1000 },
    screenshot: 'only-on-failure',
    launchOptions: launchOptions(),
  },
});
