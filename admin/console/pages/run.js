import { get } from '../api.js';
import { h, put, to } from '../dom.js';
import { graph } from '../graph.js';
import { live, pages } from '../live.js';
import { at, between } from '../time.js';
import {
  action, badge, card, code, empty, facts, heading, jobLink, json, progress, request, runBadge, runColumns, table, toneOf, withheld, words,
} from '../widgets.js';

const ENDED = ['succeeded', 'failed', 'skipped', 'cancelled', 'delivered'];
const PRECISE = { fractionalSecondDigits: 3 };

export function run(key) {
  const path = ['runs', key];
  const load = () => Promise.all([get(path), get([...path, 'attempts'], { limit: 20 })]);
  // Made once, so that they keep their page and their place while the run changes around them.
  let parts;
  const partsOf = (found) => (parts ??= { log: log(path), children: children(path), workflow: workflow(found) });
  const [top, left, right, rest] = [h('.stack'), h('.stack'), h('.stack'), h('.stack')];
  const show = ([found, attempts]) => {
    put(right, details(found), data(found, 'Payload', 'payload'), data(found, 'Result', 'result'), withheld(found, 'error') && card('Error', withheld(found, 'error')));
    put(top, card('Timeline', timeline(found, attempts.items.toReversed())), attempts.items.length > 0 && card('Attempts', table(attempts.items, ATTEMPTS)));
    if (!parts) put(left, top, partsOf(found).log, parts.children);
    if (!rest.hasChildNodes()) put(rest, parts.workflow, h('.columns', left, right));
    return [
      heading(found.name, {
        trail: [h('a', { href: '#/runs' }, 'Runs'), ' / ', jobLink(found)],
        beside: [h('span.muted', at(found.fire_at)), runBadge(found)],
        actions: buttons(found, path),
      }),
      found.error && h(`pre.banner.${toneOf(found.state)}`, found.error),
    ];
  };
  return [live(load, show, 1000), rest];
}

function data(found, title, field) {
  const content = withheld(found, field) || (found[field] != null && json(found[field]));
  return content && card(title, content);
}

const buttons = (found, path) => [
  /^https?:/.test(found.trace_url) && h('a.button', { href: found.trace_url, target: '_blank', rel: 'noreferrer' }, 'Open the trace'),
  ['failed', 'skipped', 'cancelled'].includes(found.state) && action('Replay', request([...path, 'retry']), { style: 'primary' }),
  !ENDED.includes(found.state) && action('Cancel the run', request([...path, 'cancel']), { style: 'danger', ask: 'A handler that is running is told to stop.' }),
];

const details = (found) => card('Details', facts([
  ['Key', code(found.key)],
  ['Handler', code(found.handler)],
  ['Version', found.version],
  ['Source', words(found.source)],
  ['Reason', words(found.reason)],
  ['Progress', found.progress && progress(found.progress)],
  ['Priority', found.priority !== 0 && found.priority],
  ['Tenant', found.tenant],
  ['Worker', found.worker],
  ['Part of', found.parent_key && h('a', { href: to(['runs', found.parent_key]) }, found.parent_key)],
  ['Skipped until', at(found.skipped_until)],
  ['Occurrences', found.occurrences > 1 && found.occurrences],
  ['Trace', code(found.trace_id)],
]));

const outcomeTone = ({ outcome }) => (['running', 'succeeded', 'snoozed'].includes(outcome) ? toneOf(outcome) : 'bad');

const ATTEMPTS = [
  ['#', (attempt) => attempt.attempt],
  ['Outcome', (attempt) => badge(attempt.outcome, outcomeTone(attempt))],
  ['Worker', (attempt) => attempt.worker, 'nowrap'],
  ['Took', (attempt) => between(attempt.started_at, attempt.finished_at), 'number'],
  ['Error', ({ error }) => error && h('.clip', { title: error }, error), 'wide'],
];

function timeline(found, attempts) {
  const events = [
    [found.fire_at, 'Due', 'idle'],
    [found.released_at, 'Released to the workers', 'idle'],
    ...attempts.flatMap((attempt) => [
      [attempt.started_at, `Attempt ${attempt.attempt} started`, 'busy'],
      [attempt.finished_at, `Attempt ${attempt.attempt}: ${words(attempt.outcome)}`, outcomeTone(attempt)],
    ]),
    [found.retry_at, 'The next attempt is due', 'warn'],
    [found.finished_at !== attempts.at(-1)?.finished_at && found.finished_at, `Ended as ${found.state}`, toneOf(found.state)],
  ].filter(([time]) => time).sort(([a], [b]) => Date.parse(a) - Date.parse(b));
  return h('ol.timeline', events.map(([time, text, tone], index) =>
    h(`li.${tone}`, h('span', text), h('span.muted', index > 0 && `+${between(events[index - 1][0], time)}`), at(time, PRECISE))));
}

/** Follows the end of the log, unless the reader has scrolled away from it. */
function log(path) {
  let shown;
  // A log may have megabytes, so it is read again only when it has grown.
  const load = async () => {
    const latest = shown?.items[0];
    const news = latest && (await get([...path, 'logs'], { after_delivery: latest.delivery, after_bytes: latest.bytes }));
    if (!news || news.items.length) shown = await get([...path, 'logs'], { limit: 10 });
    return shown;
  };
  const view = h('.log', { tabindex: 0, role: 'log' }, live(load, ({ items }) => {
    if (view.scrollHeight - view.scrollTop - view.clientHeight < 30) requestAnimationFrame(() => view.scrollTo(0, view.scrollHeight));
    if (!items.length) return empty('Nothing logged', 'What the handler logs shows here as it runs.');
    return withheld(items[0], 'text') || items.toReversed().map(({ delivery, text }) => h('div', items.length > 1 && h('h3', `Delivery ${delivery}`), h('pre', text)));
  }, 1000));
  return card('Log', view);
}

function children(path) {
  const { fireTime, state, attempts, took, detail } = runColumns;
  return pages([...path, 'children'], {}, (items) => items.length > 0 && card('Parts', table(items, [fireTime, state, attempts, took, detail])));
}

const workflow = (found) => live(
  () => get(['jobs', found.line, found.name, 'workflow'], { run_key: found.key }).catch(() => null),
  (drawn) => drawn?.steps.length > 1 && card('Workflow', graph(drawn, found)),
);
