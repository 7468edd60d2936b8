import type { Page } from '@playwright/test';

export const DAYS = 'SELECT day, working, description FROM tickline_calendar_days WHERE calendar = ? ORDER BY day';
export const FIELDS = 'SELECT weekdays, valid_until, description FROM tickline_calendars WHERE name = ?';

export const dayOn = (page: Page, day: string) => page.locator(`[data-day="${day}"]`);
export const button = (page: Page, name: string) => page.getByRole('dialog').getByRole('button', { name, exact: true });
