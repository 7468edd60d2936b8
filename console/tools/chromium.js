import { execFileSync } from 'node:child_process';

/** For Playwright to drive the installed Chromium: TICKLINE_TEST_CHROMIUM, or else `chromium` on PATH. */
export function launchOptions() {
  const onPath = () => execFileSync('sh', ['-c', 'command -v chromium'], { encoding: 'utf8' }).trim();
  const executablePath = process.env.TICKLINE_TEST_CHROMIUM ?? onPath();
  return { executablePath, args: ['--disable-gpu', '--disable-quic', '--no-proxy-server'] };
}
