// For tests of an installation whose settings name other servers.

import { once } from 'node:events';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { test as base } from '.';

/** A server on loopback. It takes what is sent to `/ok`, and answers all else with 503. */
interface Mock {
  url: string;
  taken: string[];
}

/** A `test` whose `site` is its own, started with these arguments and the settings file that `settings` writes. */
export function withSettings(settings: (mockUrl: string) => string, ...args: string[]) {
  return base.extend<{ mock: Mock }>({
    // biome-ignore lint/correctness/noEmptyPattern: Playwright reads a fixture's needs from this pattern
    mock: async ({}, use) => {
      const taken: string[] = [];
      const server = createServer(async (request, response) => {
        const body = await text(request).catch(() => '');
        if (request.url === '/ok') taken.push(body);
        response.writeHead(request.url === '/ok' ? 200 : 503).end();
      });
      await once(server.listen(0, '127.0.0.1'), 'listening');
      await use({ url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, taken });
      server.close();
      server.closeAllConnections();
    },
    serveArguments: async ({ mock }, use) => {
      const folder = await mkdtemp(join(tmpdir(), 'tickline-settings-'));
      await writeFile(join(folder, 'tickline.toml'), settings(mock.url));
      await use(['--config', join(folder, 'tickline.toml'), ...args]);
      await rm(folder, { recursive: true });
    },
  });
}
