// What the tests of runs and dead letters share.

import type { Page } from '@playwright/test';
import { expect, type Installation } from './support';

export const addressOf = (key: string) => `#/runs/${encodeURIComponent(key)}`;

export const card = (page: Page, name: string) => page.getByRole('region', { name, exact: true });

export const button = (page: Page, name: string) => page.getByRole('button', { name, exact: true });

/** Fills in the open dialog's note, confirms it, and waits until it has closed. */
export async function confirm(page: Page, note: string) {
  const dialog = page.getByRole('dialog');
  await dialog.getByLabel('Note (optional)').fill(note);
  await dialog.locator('[type=submit]').click();
  await expect(dialog).toBeHidden();
}

/** Waits until the job's only run is in that state, and gives its key. */
export async function keyWhen(site: Installation, line: string, name: string, state: string) {
  const from = "FROM tickline_run_history WHERE line = ? AND name = ? AND kind = 'job'";
  await site.until(`SELECT state ${from}`, [line, name], state);
  return site.value(`SELECT run_key ${from}`, [line, name]);
}

const THIS_MINUTE = Math.floor(Date.now() / 60_000);

/** Writes a run that ended some minutes ago, as failed unless `columns` say otherwise, and gives its key. */
export async function seedRun(site: Installation, line: string, name: string, minutes: number, columns: object = {}) {
  const iso = new Date((THIS_MINUTE - minutes) * 60_000).toISOString();
  const [key, at] = [`${line}/${name}@${iso}`, iso.slice(0, -1)];
  const times = { fire_at: at, release_at: at, started_at: at, finished_at: at, due_at: at };
  const row = { run_key: key, line, name, handler: 'h', version: 1, state: 'failed', is_open: false, ...times };
  await site.sql('INSERT INTO tickline_runs SET ?', [{ ...row, ...columns }]);
  return key;
}
