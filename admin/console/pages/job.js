import { call, get, outcome, post, session } from '../api.js';
import { bars } from '../chart.js';
import { COLUMNS } from '../columns.js';
import { h, put, to } from '../dom.js';
import { graph } from '../graph.js';
import { indent } from '../json.js';
import { live, pages } from '../live.js';
import { ago, at, localised, span } from '../time.js';
import {
  action, card, change, code, empty, facts, heading, jobBadge, json, request, runColumns, sentence, table, warnOf, withheld, words,
} from '../widgets.js';
import { RUN_STATES, timing } from './lists.js';

export function job(id) {
  const path = ['jobs', id.line, id.name];
  // History outlives a job, so the page does too.
  const stored = () => get(path).catch((error) => (error.status === 404 ? null : Promise.reject(error)));
  return [
    live(stored, (found) => heading(id.name, {
      trail: [h('a', { href: '#/jobs' }, 'Jobs'), ' / ', h('a', { href: to(['jobs'], { line: id.line }) }, id.line)],
      beside: found && jobBadge(found),
      actions: found && buttons(found, path),
    })),
    why(id, path),
    live(() => get([...path, 'workflow']).catch(() => null), (workflow) =>
      workflow?.steps.length > 1 && card(['Workflow', h('span.aside', at(workflow.fire_at))], graph(workflow, id)), 5000),
    h('.columns',
      h('.stack', live(() => get([...path, 'trend']).catch(() => null), trend, 10_000), runsOf(id), card('Versions', live(() => get([...path, 'versions'], { limit: 11 }), versions, 10_000))),
      h('.stack', live(stored, (found) => found && definition(found)), card('Changed by', changes(id)))),
  ];
}

const runNow = (path) => async () => {
  const done = await outcome(await post([...path, 'run']));
  if (done.run_key) location.hash = to(['runs', done.run_key]);
  return done.outcome;
};

function buttons(found, path) {
  const remove = async () => {
    warnOf(await call('DELETE', path));
    location.hash = to(['jobs']);
    return `Deleted ${found.name}`;
  };
  return [
    action('Run now', runNow(path), { style: 'primary' }),
    found.paused ? action('Resume', change([...path, 'resume'], 'Resumed')) : action('Pause', change([...path, 'pause'], 'Paused')),
    session.may('operator') && h('a.button', { href: to([...path, 'edit']) }, 'Edit'),
    action('Delete', remove, { style: 'danger', ask: `${found.line}/${found.name} will not run again. Its history stays.` }),
  ];
}

function why(id, path) {
  const moment = h('input', { type: 'datetime-local', step: 1, 'aria-label': 'Ask about an earlier time', onchange: () => answer.update() });
  const remedies = ({ run_key: key, latest }) => ({
    resume_job: action('Resume the job', change([...path, 'resume'], 'Resumed')),
    resume_line: action('Resume the line', change(['lines', id.line, 'resume'], 'Resumed')),
    edit_job: session.may('operator') && h('a.button', { href: to([...path, 'edit']) }, 'Edit the job'),
    retry_run: latest
      ? action('Replay as edited', request(['requests'], { action: 'retry', line: id.line, run_key: key, latest }))
      : action('Replay', request(['runs', key, 'retry'])),
  });
  const answer = live(() => get([...path, 'why'], { at: moment.value && new Date(moment.value).toISOString() }), (found) =>
    h(`.why.${found.ok ? 'good' : 'bad'}`,
      h('div', h('.verdict', words(found.code)), withheld(found, 'explanation') || h('p.explanation', localised(found.explanation)),
        found.remedy && h('p.muted', found.remedy.split('`').map((part, index) => (index % 2 ? code(part) : part)))),
      h('.actions', remedies(found)[found.action],
        found.parent_run_key && h('a.button', { href: to(['runs', found.parent_run_key]) }, "Open the parent's run"),
        found.run_key && h('a.button', { href: to(['runs', found.run_key]) }, 'Open the run'))));
  return card(['Why', h('label.aside', 'Ask about ', moment)], answer);
}

function trend(found) {
  if (!found?.runs.length) return null;
  const { succeeded, failed, not_run: notRun, median_ms: median, p95_ms: p95 } = found;
  const counts = `${succeeded} succeeded, ${failed} failed${notRun ? `, ${notRun} not run` : ''}`;
  return card(['Trend', h('span.aside', counts, median != null && ` · median ${span(median)} · p95 ${span(p95)}`)], bars(found.runs.toReversed()));
}

function runsOf(id) {
  const { fireTime, state, attempts, took, detail } = runColumns;
  const results = h('div');
  const show = (wanted) => put(results, pages(['runs'], { ...id, state: wanted, limit: 10 }, (items) =>
    (items.length ? table(items, [fireTime, state, attempts, took, detail]) : empty('No runs', 'Each occurrence shows here once its time has come.'))));
  show();
  const select = h('select.aside', { 'aria-label': 'State of runs', onchange: () => show(select.value) },
    RUN_STATES.map(([value, text = value]) => h('option', { value }, text)));
  return card(['Runs', select], results);
}

const SHOWN_APART = ['description', 'handler', 'schedule', 'timezone', 'run_at', 'run_at_ms', 'paused', 'payload', 'script'];
const shown = (kind, value) => value && ({ time: at, list: (names) => names.join(', '), flag: () => 'yes' }[kind] ?? String)(value);

const definition = (found) => card('Definition', facts([
  ['Description', found.description],
  ['Handler', code(found.handler)],
  ['When', timing(found)],
  ['Next', found.next_fire_at && [at(found.next_fire_at), h('span.muted', ' · ', ago(found.next_fire_at))]],
  ...COLUMNS.filter(({ name }) => !SHOWN_APART.includes(name)).map(({ name, kind }) => [words(name), shown(kind, found[name])]),
]), found.payload != null && [h('h3', 'Payload'), json(found.payload)], found.script && [h('h3', 'Script'), h('pre', found.script)],
withheld(found, 'payload', 'script') && [h('h3', sentence(found.withheld.join(' and '))), withheld(found, 'payload', 'script')]);

const changes = (id) => pages(['changes'], { ...id, limit: 5 }, (items) => (items.length
  ? table(items, [
    ['Who', (entry) => entry.changed_by],
    ['What', (entry) => h('span', { title: entry.detail }, entry.action.split('.')[1])],
    ['When', (entry) => ago(entry.changed_at), 'number'],
  ])
  : empty('Nobody on record', 'Changes made in SQL leave versions, but no name.')), 10_000);

function versions({ items, next_cursor: more }) {
  if (!items.length) return empty('No version yet', 'A scanner stores one each time that the job changes.');
  const lines = ({ definition: fields, payload, withheld: unseen }) => [
    ...Object.entries(fields).flatMap(([field, value]) => `${field}: ${value}`.split('\n')),
    ...(payload == null ? [] : `payload: ${indent(payload)}`.split('\n')),
    ...(unseen ? ['withheld: payload'] : []),
  ];
  return (more ? items.slice(0, -1) : items).map((version, index) =>
    h('.version', h('div', h('b', `Version ${version.version}`), h('span.muted', ' · ', at(version.created_at))),
      h('pre.diff', difference(items[index + 1] ? lines(items[index + 1]) : [], lines(version)))));
}

/** The lines that only one side has, each as often as it has them more. */
function difference(before, after) {
  const surplus = (own, other) => {
    const left = new Map();
    for (const line of other) left.set(line, (left.get(line) ?? 0) + 1);
    return own.filter((line) => left.set(line, (left.get(line) ?? 0) - 1).get(line) < 0);
  };
  const changed = [surplus(before, after).map((line) => h('del', `− ${line}`)), surplus(after, before).map((line) => h('ins', `+ ${line}`))].flat();
  return changed.length ? changed : h('span.muted', session.caller.payloads ? 'Only the order or the spacing changed.' : 'Nothing that you may see changed.');
}
