import { execFileSync } from 'node:child_process';
import { defineConfig } from '@playwright/test';

const chromium =
  process.env.TICKLINE_TEST_CHROMIUM ?? execFileSync('sh', ['-c', 'command -v chromium'], { encoding: 'utf8' }).trim();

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
    launchOptions: { executablePath: chromium, args: ['--disable-gpu', '--disable-quic', '--no-proxy-server'] },
  },
});
