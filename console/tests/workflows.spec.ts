import type { Page } from '@playwright/test';
import { expect, inspect, MARKUP, test } from './support';
import { boxOf, edgesOf, named, seed } from './workflow-support';

/** Walks along each edge as it is drawn, and names those that enter a box. */
function crossings(page: Page) {
  return edgesOf(page).evaluateAll((paths: SVGPathElement[]) => {
    const boxes = [...document.querySelectorAll('.flow-step')].map((box) => box.getBoundingClientRect());
    const crosses = (path: SVGPathElement) =>
      Array.from({ length: Math.floor(path.getTotalLength() / 3) }, (_, n) => path.getPointAtLength(3 * n))
        .map((point) => point.matrixTransform(path.getScreenCTM() ?? undefined))
        .some(({ x, y }) =>
          boxes.some((box) => x > box.left + 1 && x < box.right - 1 && y > box.top && y < box.bottom),
        );
    return paths.filter(crosses).map(({ dataset }) => `${dataset.parent} → ${dataset.child}`);
  });
}

test('a workflow with two roots is listed once, with whole names and no edge behind a box', async ({
  page,
  site,
  line,
  open,
}) => {
  const [east, west] = ['east', 'west'].map((side) => `reconcile-the-ledgers-of-all-regional-subsidiaries-${side}`);
  const odd = '报表/日结 #1 100%';
  await seed(site, line, {
    [east]: [],
    [west]: [],
    [MARKUP]: [east, west],
    [odd]: [MARKUP],
    publish: [east, MARKUP, `${line}/${odd}`],
    lone: [],
  });
  await site.api('PATCH', `jobs/${line}/publish`, { run_if: 'any_failed', paused: true });

  await open(`#/workflows?line=${line}`, 'viewer');
  await expect(page.locator('tbody td')).toHaveText([`${line}/${east}`, '5', '–', `${east}, ${west}`]);
  await expect(named(page, 'New workflow')).toHaveCount(0);
  await inspect(page, 'workflows');

  await page.locator('tbody a').click();
  await expect(boxOf(page, west)).toBeVisible();
  await expect(page.locator('.flow-frame')).toHaveCount(1);
  expect((await page.locator('.flow-name').allInnerTexts()).sort()).toEqual(
    [east, west, MARKUP, odd, 'publish'].sort(),
  );
  const isClipped = (box: Element) => box.scrollHeight > box.clientHeight || box.scrollWidth > box.clientWidth;
  for (const box of await page.locator('.flow-step').all()) expect(await box.evaluate(isClipped)).toBe(false);
  await expect(edgesOf(page)).toHaveCount(6);
  expect(await crossings(page)).toEqual([]);
  await expect(boxOf(page, 'publish')).toContainText('paused');
  await expect(boxOf(page, 'publish')).toContainText('if any parent fails');

  await test.step('a viewer reads a step, and has no button that changes anything', async () => {
    await boxOf(page, odd).click();
    await page.reload();
    await expect(page.getByRole('region', { name: 'Chosen step' }).getByRole('heading')).toHaveText(`${line}/${odd}`);
    await expect(page.getByRole('button', { name: /^(Edit|Run |Rerun)/ })).toHaveCount(0);
    await inspect(page, 'workflow-names');
    await page.getByRole('link', { name: 'Open the job' }).click();
    await expect(page.getByRole('heading', { level: 1 })).toHaveText(odd);
    await expect(boxOf(page, odd)).toHaveAttribute('aria-current', 'true');
  });

  await test.step('the page of a job that stands alone has no graph, and fetches no library for one', async () => {
    const scripts: Promise<string>[] = [];
    await page.goto('about:blank');
    page.on('response', (answer) => answer.url().endsWith('.js') && scripts.push(answer.text().catch(() => '')));
    const hasDagre = async () => (await Promise.all(scripts)).some((text) => text.includes('network-simplex'));
    await Promise.all([page.waitForResponse(/lone\/workflow/), open(`#/jobs/${line}/lone`, 'viewer')]);
    await expect(page.getByRole('heading', { level: 1 })).toHaveText('lone');
    await expect(page.locator('.loading')).toHaveCount(0);
    await expect(page.getByRole('region', { name: 'Workflow' })).toHaveCount(0);
    expect(await hasDagre()).toBe(false);
    await page.goto(`${site.home}#/jobs/${line}/publish`);
    await expect(boxOf(page, 'publish')).toBeVisible();
    expect(await hasDagre()).toBe(true);
  });

  await test.step('the grid has pages, which the address keeps', async () => {
    await site.sql('INSERT INTO tickline_requests (action, line, name) VALUES ?', [
      Array(11).fill(['run', line, 'lone']),
    ]);
    await site.until("SELECT COUNT(*) FROM tickline_requests WHERE line = ? AND state = 'done'", [line], '11');
    await page.goto(`${site.home}#/workflows/${line}/lone`);
    await expect(page.getByRole('main')).toContainText('This job stands alone');
    await expect(page.locator('.flow-cell')).toHaveCount(10);
    await inspect(page, 'workflow-alone');
    await named(page, 'Older').click();
    await page.reload();
    await expect(page.locator('.flow-cell')).toHaveCount(1);
    await page.getByLabel('Occurrences on a page').selectOption('25');
    await expect(page.locator('.flow-cell')).toHaveCount(11);
  });

  await test.step('a job that does not exist gives one error', async () => {
    await page.goto(`${site.home}#/workflows/${line}/nothing`);
    await expect(page.getByRole('alert')).toHaveText([/Not found/]);
  });

  await test.step('in Chinese', async () => {
    await page.goto(`${site.home}#/workflows/${line}/publish`);
    await named(page, '中文').click();
    await expect(boxOf(page, 'publish')).toContainText('已暂停任一上游失败时');
    await expect(named(page, '显示全图')).toBeVisible();
    await page.getByRole('main').getByRole('link', { name: '工作流' }).click();
    await expect(page.getByRole('columnheader')).toHaveText(['工作流', '步骤数', '问题', '起点']);
  });
});

test('occurrences are shown as the history has them, run again, and are not green once a parent is gone', async ({
  page,
  site,
  line,
  open,
}) => {
  await seed(site, line, { extract: [], charge: ['extract'], ledger: ['extract'], invoice: ['charge', 'ledger'] });
  await site.sql("UPDATE tickline_jobs SET handler = 'no', max_attempts = 1 WHERE line = ? AND name = 'charge'", [
    line,
  ]);
  await site.worker(line, { ok: 'true', no: 'echo the gateway said no >&2; exit 1' });
  const RUNS = "FROM tickline_runs WHERE line = ? AND run_key LIKE '%#manual-%'";
  const ended = (count: number) => site.until(`SELECT COUNT(*) ${RUNS} AND NOT is_open`, [line], String(count));
  const requests = () =>
    site.rows(
      'SELECT name, whole_workflow, fire_at IS NOT NULL, note FROM tickline_requests WHERE line = ? ORDER BY id',
      [line],
    );
  const dialog = page.getByRole('dialog');
  const confirm = async (label: string) => {
    await dialog.getByRole('button', { name: label }).click();
    await expect(dialog).toBeHidden();
  };
  const chosenKey = () => new URLSearchParams(page.url().split('?')[1]).get('run_key');

  // The page follows a request only for a while, which a loaded scanner might outlast.
  await page.route('**/api/v1/requests/*', async (route) => {
    await site.until("SELECT COUNT(*) FROM tickline_requests WHERE line = ? AND state = 'pending'", [line], '0');
    await route.fallback();
  });

  await open(`#/workflows/${line}/extract`);
  await expect(named(page, 'Rerun all')).toBeDisabled();
  await named(page, 'Run all now').click();
  await confirm('Run all now');
  await ended(4);
  const first = chosenKey();
  await page.reload();
  await expect(page.locator('.flow-step')).toHaveText([
    'chargefailed',
    'extractsucceeded',
    'invoiceskipped',
    'ledgersucceeded',
  ]);
  await boxOf(page, 'charge').click();
  await expect(page.getByRole('region', { name: 'Chosen step' })).toContainText('the gateway said no');

  await test.step('a rerun from a step takes that step and those after it, for the same fire time', async () => {
    await site.api('PATCH', `jobs/${line}/charge`, { handler: 'ok' });
    await named(page, 'Rerun from this step').click();
    await expect(dialog.locator('dd')).toHaveText([/\d/, 'charge', 'invoice']);
    await dialog.getByLabel('Note').fill('mended');
    await inspect(page, 'workflow-rerun');
    await confirm('Rerun from this step');
    await ended(6);
    expect(await requests()).toEqual(['extract 1 0 NULL', 'charge 0 1 mended']);
    expect(await site.value(`SELECT COUNT(DISTINCT fire_at) ${RUNS}`, [line])).toBe('1');
    await page.reload();
    await expect(boxOf(page, 'charge')).toContainText('succeeded');
    await expect(boxOf(page, 'invoice')).toContainText('succeeded');
  });

  await test.step('the occurrence is in the address, and all of it runs again', async () => {
    await page.getByLabel('Occurrences of').selectOption('extract');
    await expect(page.locator('.flow-grid thead a')).toHaveCount(1);
    await page.locator('.flow-grid thead a').click();
    await expect(boxOf(page, 'charge')).toContainText('failed');
    expect(chosenKey()).toBe(first);
    await named(page, 'Rerun all').click();
    await confirm('Rerun all');
    await ended(10);
    expect((await requests())[2]).toBe('extract 1 1 NULL');
  });

  await test.step('each cell of the grid has the state of its run, and leads to it', async () => {
    await page.reload();
    await expect(page.locator('.flow-cell')).toHaveCount(8);
    const history = await site.rows(`SELECT name, run_key, state ${RUNS}`, [line]);
    const cells = await page.locator('.flow-cell').evaluateAll((all: HTMLAnchorElement[]) =>
      all.map((cell) => {
        const key = decodeURIComponent(cell.hash.replace('#/runs/', ''));
        return `${cell.closest('tr')?.firstChild?.textContent} ${key} ${cell.firstChild?.textContent}`;
      }),
    );
    expect(history).toEqual(expect.arrayContaining(cells));
    expect(new Set(cells).size).toBe(8);
    await boxOf(page, 'charge').click();
    await inspect(page, 'workflow');
    await page.locator('.flow-cell', { hasText: 'failed' }).click();
    await expect(page).toHaveURL(/#\/runs\//);
    await expect(page.locator('a.flow-step[aria-current=true]')).toHaveText('chargefailed');
  });

  await test.step('a token that is denied payloads is told that the error is withheld', async () => {
    const token = await site.token(`blind-${line}`, '--role', 'operator', '--no-payloads');
    await open(`#/workflows/${line}/extract?run_key=${encodeURIComponent(String(first))}`, { token });
    await boxOf(page, 'charge').click();
    await expect(page.getByRole('region', { name: 'Chosen step' })).toContainText('Withheld');
    await expect(page.getByRole('main')).not.toContainText('the gateway said no');
  });

  await test.step('a step whose parent was deleted is red, with its error, though its last run succeeded', async () => {
    await site.api('DELETE', `jobs/${line}/extract`);
    const ledger = "FROM tickline_jobs WHERE line = ? AND name = 'ledger'";
    await site.until(`SELECT state ${ledger}`, [line], 'invalid');
    await open(`#/jobs/${line}/ledger`);
    await expect(boxOf(page, 'ledger')).toHaveText('ledgerinvalid · succeeded');
    await expect(boxOf(page, 'ledger')).toHaveClass(/\bbad\b/);
    await page.getByRole('link', { name: 'Open the workflow' }).click();
    await expect(page.getByRole('region', { name: 'Chosen step' })).toContainText(
      `${line}/extract (not in this graph)`,
    );
    const error = (await site.value(`SELECT error ${ledger}`, [line])).replaceAll('`', '');
    await expect(page.locator('.flow-faults')).toContainText(error, { ignoreCase: true });
    await inspect(page, 'workflow-invalid');
    await site.until("SELECT COUNT(*) FROM tickline_jobs WHERE line = ? AND state = 'invalid'", [line], '3');
    await page.getByRole('link', { name: line, exact: true }).click();
    await expect(page.locator('tbody td')).toHaveText([`${line}/charge`, '3', '3 invalid', 'charge, ledger']);
  });
});
