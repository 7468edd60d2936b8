import type { Page } from '@playwright/test';
import { expect, type Installation } from './support';

export const field = (page: Page, column: string) => page.locator(`#field-${column}`);
export const about = (page: Page, column: string) => page.locator(`#field-${column}-about`);
export const editor = (page: Page, name: string) => page.getByRole('textbox', { name, exact: true });
export const press = (page: Page, name: string) => page.getByRole('button', { name, exact: true }).click();
export const editPage = (line: string, name = 'j') => `#/jobs/${line}/${encodeURIComponent(name)}/edit`;

export async function fill(page: Page, texts: Record<string, string>) {
  for (const [column, text] of Object.entries(texts)) await field(page, column).fill(text);
}

/** Presses the button, and waits until the form has led to the job's page. */
export async function save(page: Page, button = 'Save') {
  await press(page, button);
  await expect(page).toHaveURL(/#\/jobs\/[^/]+\/[^/]+$/);
}

/** Presses the button, and expects that complaint at that field, which has the focus. */
export async function refused(page: Page, column: string, complaint: string, button = 'Save') {
  await press(page, button);
  await expect(about(page, column).getByRole('alert')).toContainText(complaint);
  await expect(field(page, column).and(page.locator(':focus-within'))).toBeInViewport();
}

export function insert(site: Installation, columns: Record<string, unknown>) {
  return site.sql('INSERT INTO tickline_jobs SET ?', [{ name: 'j', handler: 'h', ...columns }]);
}

export function stored(site: Installation, line: string, columns: string, name = 'j') {
  return site.value(`SELECT ${columns} FROM tickline_jobs WHERE line = ? AND name = ?`, [line, name]);
}
