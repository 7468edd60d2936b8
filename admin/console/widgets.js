// The pieces that pages share.

import { get, outcome, post, session } from './api.js';
import { h, to } from './dom.js';
import { indent } from './json.js';
import { refresh } from './live.js';
import { at, between } from './time.js';

const TONES = {
  good: ['succeeded', 'delivered', 'online', 'scheduled', 'healthy'],
  busy: ['running', 'released', 'sent', 'new'],
  warn: ['retrying', 'paused', 'draining', 'waiting', 'no_worker', 'no_handler', 'backlog', 'stopping', 'snoozed'],
  bad: ['failed', 'invalid', 'lost', 'no_scanner', 'no_topics'],
};

export const toneOf = (state) => Object.keys(TONES).find((tone) => TONES[tone].includes(state)) ?? 'idle';
export const words = (code) => code?.replaceAll('_', ' ');
export const badge = (state, tone = toneOf(state)) => state && h(`span.badge.${tone}`, words(state));
export const jobBadge = (job) => badge(job.paused && job.state !== 'invalid' ? 'paused' : job.state);
export const runBadge = (run) => badge(run.stopping ? 'stopping' : run.state);
export const code = (text) => text && h('code', text);
export const json = (text) => h('pre', indent(text));
/** Says so if the token was not shown one of these fields of `object`. */
export const withheld = (object, ...fields) =>
  fields.some((field) => object.withheld?.includes(field)) && h('p.muted.withheld', 'Withheld: this token is denied payloads.');
export const progress = ({ done, total, note }) =>
  [total > 0 && h('meter', { value: done, max: total, 'aria-label': 'Progress' }), ` ${done} of ${total}`, note && h('span.tag', note)];
export const jobLink = ({ line, name }) => h('a', { href: to(['jobs', line, name]) }, h('span.muted', `${line}/`), name);
export const empty = (title, ...help) => h('.empty', h('strong', title), h('p', help));
export const card = (title, ...content) => h('section.card', title && h('h2', title), content);
export const sentence = (text) => text[0].toUpperCase() + text.slice(1);

export function heading(title, { trail, actions, beside } = {}) {
  document.title = `${title} · Tickline`;
  return h('header.heading', h('div', trail && h('.trail', trail), h('.title', h('h1', title), beside)), h('.actions', actions));
}

/** Each column is `[title, cell, class]`. */
export const table = (items, columns) =>
  h('.scroll', h('table',
    h('thead', h('tr', columns.map(([title, , style = '']) => h(`th.${style}`, { scope: 'col' }, title)))),
    h('tbody', items.map((item) =>
      h('tr', columns.map(([title, cell, style = '']) => h(`td.${style}`, cell(item) ?? (title && h('span.muted', '–')))))))));

/** Leaves out the facts that have no value. */
export const facts = (pairs) =>
  h('dl', pairs.filter(([, value]) => value != null && value !== false).map(([name, value]) => [h('dt', name), h('dd', value)]));

export function toast(text, tone = 'good') {
  const note = h(`.toast.${tone}`, sentence(text));
  document.getElementById('toasts').append(note);
  setTimeout(() => note.remove(), tone === 'bad' ? 10_000 : 4000);
}

/** Names the jobs that a write has made invalid, if its answer has any. */
export function warnOf({ invalidated }) {
  if (!invalidated) return;
  const names = invalidated.jobs.slice(0, 5).map(({ line, name }) => `${line}/${name}`);
  toast(`now invalid: ${names.join(', ')}${invalidated.count > names.length ? ` and ${invalidated.count - names.length} more` : ''}`, 'bad');
}

export function dialog(title, content, buttons) {
  const box = h('dialog', h('h2', title), content, h('.actions', buttons.map(([label, style]) =>
    h(`button.${style}`, { onclick: () => box.close(label) }, label))));
  document.body.append(box);
  box.showModal();
  return new Promise((resolve) => box.addEventListener('close', () => {
    box.remove();
    resolve(box.returnValue);
  }));
}

/** A button for operators. `work` returns what to tell them. With `ask`, they confirm first. */
export function action(label, work, { style = '', ask, about } = {}) {
  const onclick = async ({ currentTarget: button }) => {
    if (ask && (await dialog(`${label}?`, h('p', ask), [['Back', ''], [label, style === 'danger' ? style : 'primary']])) !== label) return;
    button.disabled = true;
    await work().then(toast, (error) => toast(error.message, 'bad'));
    button.disabled = false;
    refresh();
  };
  return session.may('operator') && h(`button.${style}`, { onclick, 'aria-label': about && `${label} ${about}` }, label);
}

/** Work for an action that makes a request, and reports its outcome. */
export const request = (path, body) => async () => (await outcome(await post(path, body))).outcome;
export const change = (path, done) => () => post(path).then(() => done);

/** A drop-down that goes to the same page with another query. */
export function filter(label, name, options, query, path) {
  const onchange = ({ target }) => {
    location.hash = to(path, { ...query, [name]: target.value });
  };
  return h('select', { 'aria-label': label, onchange },
    options.map(([value, text = value]) => h('option', { value, selected: value === (query[name] ?? '') }, text)));
}

export function lineFilter(query, path) {
  const select = filter('Line', 'line', [['', 'All lines'], ...(query.line ? [[query.line]] : [])], query, path);
  const add = ({ items }) => select.append(...items.filter(({ line }) => line !== query.line).map(({ line }) => h('option', line)));
  // The page's own list reports a failure.
  get(['lines'], { limit: 200 }).then(add, () => {});
  return select;
}

export const runColumns = {
  fireTime: ['Fire time', (run) => [h('a', { href: to(['runs', run.key]) }, at(run.fire_at)), partOf(run)], 'nowrap'],
  job: ['Job', jobLink],
  state: ['State', runBadge],
  attempts: ['Attempts', (run) => run.attempts, 'number'],
  took: ['Took', (run) => between(run.started_at, run.finished_at), 'number'],
  detail: ['Detail', detailOf, 'wide'],
};

function detailOf(run) {
  if (run.state === 'running' && run.progress) return h('.clip', { title: run.progress.note }, progress(run.progress));
  return (run.error || run.reason) && h('.clip', { title: run.error }, run.cause ?? words(run.reason));
}

function partOf(run) {
  const part = run.parent_key ? run.key.slice(run.parent_key.length + 1) : ['manual', 'backfill'].includes(run.source) && run.source;
  return part && h('span.tag', part);
}
