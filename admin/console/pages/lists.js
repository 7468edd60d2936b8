// The pages that are one list.

import { get, session } from '../api.js';
import { h, put, to } from '../dom.js';
import { graph } from '../graph.js';
import { live, pages } from '../live.js';
import { ago, at } from '../time.js';
import {
  action, badge, card, change, code, empty, filter, heading, jobBadge, jobLink, lineFilter, request, runColumns, table,
} from '../widgets.js';

const JOB_STATES = [['', 'Any state'], ['scheduled'], ['paused'], ['invalid'], ['done'], ['new']];
export const RUN_STATES = [['', 'Any state'], ...['succeeded', 'failed', 'running', 'retrying', 'released', 'sent', 'waiting',
  'skipped', 'cancelled', 'delivered'].map((state) => [state])];

export function timing(job) {
  if (job.schedule) return [code(job.schedule), job.timezone !== 'UTC' && h('span.tag', job.timezone)];
  if (job.run_at ?? job.run_at_ms) return ['once, ', at(job.run_at ?? new Date(job.run_at_ms).toISOString())];
  return h('span.muted', job.depends_on?.length ? `after ${job.depends_on.join(', ')}` : 'on request');
}

export function jobs({ search, ...query }) {
  const results = h('div');
  const columns = [
    ['Job', jobLink],
    ['Handler', (job) => job.handler],
    ['When', timing],
    ['State', (job) => h('span', { title: job.error }, jobBadge(job))],
    ['Last run', (job) => badge(job.last_state)],
    ['Next', (job) => ago(job.next_fire_at), 'number'],
  ];
  const none = () => (query.q || query.state
    ? empty('No job matches', 'The search is for any part of a name, or of line/name.')
    : empty('No jobs yet', 'Create one here, or insert a row into ', code('tickline_jobs'), '.'));
  function show() {
    const state = query.state === 'paused' ? { paused: true } : { state: query.state };
    put(results, pages(['jobs'], { line: query.line, q: query.q, ...state }, (items) => (items.length ? table(items, columns) : none()), query.state || query.q ? 30_000 : 3000));
  }
  let timer;
  function oninput({ target }) {
    query.q = target.value;
    history.replaceState(null, '', to(['jobs'], query));
    clearTimeout(timer);
    timer = setTimeout(show, 150);
  }
  show();
  return [
    heading('Jobs', { actions: session.may('operator') && h('a.button.primary', { href: to(['jobs', 'new'], { line: query.line }) }, 'New job') }),
    h('.toolbar',
      h('input', { type: 'search', 'aria-label': 'Search', placeholder: 'Search by any part of a name, or line/name', value: query.q, autofocus: !!search, oninput }),
      lineFilter(query, ['jobs']), filter('State', 'state', JOB_STATES, query, ['jobs'])),
    card(null, results),
  ];
}

export function runs(query) {
  const none = () => empty('No runs here', 'Runs whose time has not come are under the states sent and waiting.');
  return [
    heading('Runs', { actions: [lineFilter(query, ['runs']), filter('State', 'state', RUN_STATES, query, ['runs'])] }),
    card(null, pages(['runs'], query, (items) => (items.length ? table(items, Object.values(runColumns)) : none()))),
  ];
}

export function deadLetters(query) {
  const { fireTime, job, attempts, detail } = runColumns;
  const replay = ['', (run) => action('Replay', request(['runs', run.key, 'retry']), { style: 'small', about: run.key }), 'number'];
  const replayAll = (line) => action(`Replay all of ${line}`, request(['dead-letters', 'replay'], { line }),
    { ask: `Every dead letter of line ${line} runs again, those on other pages too.` });
  const list = (items) => [
    table(items, [fireTime, job, ['Failed', (run) => ago(run.finished_at), 'nowrap'], attempts, detail, replay]),
    h('.actions.padded', [...new Set(items.map((run) => run.line))].sort().map(replayAll)),
  ];
  const none = () => empty('No dead letters', 'A run that fails its last attempt waits here, with all that a replay needs.');
  return [
    heading('Dead letters', { actions: lineFilter(query, ['dead-letters']) }),
    card(null, pages(['dead-letters'], query, (items) => (items.length ? list(items) : none()))),
  ];
}

export function workers(query) {
  const drain = ({ line, id, state, drain_wanted: wanted }) => state === 'online' && !wanted &&
    action('Drain', change(['workers', line, id, 'drain'], `Asked ${id} to drain`),
      { style: 'small', about: id, ask: `${id} finishes its runs, takes no more, and exits.` });
  const load = ({ running, concurrency, stuck }) =>
    [h('meter', { value: running, max: concurrency }), ` ${running} of ${concurrency} `, stuck > 0 && badge(`${stuck} stuck`, 'bad')];
  const columns = [
    ['Worker', (worker) => [h('b', worker.id), h('.muted', `${worker.host} · ${worker.client}`)]],
    ['Line', (worker) => worker.line],
    ['State', ({ state, drain_wanted: wanted }) => badge(state === 'online' && wanted ? 'draining' : state)],
    ['Load', load, 'nowrap'],
    ['Handlers', ({ handlers }) => handlers.map((handler) => [code(handler), ' '])],
    ['Clock', ({ clock_offset_ms: offset }) => (offset == null ? null : `${offset} ms`), 'number'],
    ['Heard', (worker) => ago(worker.seen_at), 'number'],
    ['', drain, 'number'],
  ];
  const none = () => empty('No worker is online', 'Start one with ', code(`tickline worker --line ${query.line || 'LINE'} --command HANDLER=CMD`), ', or with the SDK.');
  return [
    heading('Workers', { actions: [lineFilter(query, ['workers']), filter('Which', 'all', [['', 'Online'], ['true', 'Also those gone']], query, ['workers'])] }),
    card(null, pages(['workers'], query, (items) => (items.length ? table(items, columns) : none()))),
  ];
}

export function workflows(query) {
  const one = (root) => live(() => get(['jobs', root.line, root.name, 'workflow']), (workflow) =>
    card([jobLink(root), h('span.aside', workflow.fire_at ? at(workflow.fire_at) : 'has not run yet')], graph(workflow)), 5000);
  const none = () => card(null, empty('No workflows', 'Jobs that name others in ', code('depends_on'), ' are drawn here.'));
  return [
    heading('Workflows', { actions: lineFilter(query, ['workflows']) }),
    pages(['workflows'], query, (roots) => (roots.length ? roots.map(one) : none()), 10_000),
  ];
}
