// The frame around the pages: signing in, routing, the theme and the keyboard.

import { call, get, session } from './api.js';
import { h, put, searchOf, to } from './dom.js';
import { failure } from './live.js';
import { jobForm } from './pages/job-form.js';
import { job } from './pages/job.js';
import { deadLetters, jobs, runs, workers, workflows } from './pages/lists.js';
import { overview } from './pages/overview.js';
import { run } from './pages/run.js';
import { ZONE } from './time.js';
import { code, dialog, empty, facts, heading, sentence, toast } from './widgets.js';

/** The path, the title, and the key that leads there after `g`. */
const SECTIONS = [
  ['', 'Overview', 'o'],
  ['jobs', 'Jobs', 'j'],
  ['runs', 'Runs', 'r'],
  ['dead-letters', 'Dead letters', 'd'],
  ['workflows', 'Workflows', 'f'],
  ['workers', 'Workers', 'w'],
];
const app = document.getElementById('app');
const main = h('main', { tabindex: -1 });
const brand = () => h('a.brand', { href: '#/' }, h('img', { src: 'console/icon.svg', alt: '' }), 'Tickline');

function pageAt([section, ...rest], query) {
  if (section === 'jobs' && rest.length === 1 && rest[0] === 'new') return jobForm(null, query);
  if (section === 'jobs' && rest.length >= 2) return (rest[2] === 'edit' ? jobForm : job)({ line: rest[0], name: rest[1] }, query);
  if (section === 'runs' && rest.length) return run(rest.join('/'));
  const list = new Map(Object.entries({ '': overview, jobs, runs, 'dead-letters': deadLetters, workflows, workers })).get(section);
  return list ? list(query) : [heading('No such page'), empty('This address leads nowhere', h('a', { href: '#/' }, 'Go to the overview'))];
}

function route() {
  if (!session.caller) return;
  const [path, search] = location.hash.replace(/^#\/?/, '').split('?');
  const kept = main.contains(document.activeElement) && document.activeElement.matches('select') && document.activeElement.ariaLabel;
  try {
    put(main, pageAt(path.split('/').map(decodeURIComponent), Object.fromEntries(new URLSearchParams(search))));
  } catch (error) {
    put(main, failure(error));
  }
  for (const link of app.querySelectorAll('aside nav a')) link.ariaCurrent = link.hash === `#/${path.split('/')[0]}` ? 'page' : null;
  ([...main.querySelectorAll('select')].find((select) => select.ariaLabel === kept) ?? main.querySelector('[autofocus]') ?? main).focus();
  scrollTo(0, 0);
}

function setTheme(theme) {
  if (theme) localStorage.setItem('theme', (document.documentElement.dataset.theme = theme));
}

function toggleTheme() {
  const system = matchMedia('(prefers-color-scheme: dark)').matches ? 'dark' : 'light';
  setTheme((document.documentElement.dataset.theme ?? system) === 'dark' ? 'light' : 'dark');
}

const showKeys = () => dialog('Keyboard', facts([
  ...SECTIONS.map(([, title, key]) => [title, [h('kbd', 'g'), ' ', h('kbd', key)]]),
  ['Search jobs', h('kbd', '/')],
  ['New job', h('kbd', 'n')],
  ['Next and previous row', [h('kbd', 'j'), ' ', h('kbd', 'k')]],
  ['Light or dark', h('kbd', 't')],
]), [['Close', 'primary']]);

function moveRow(by) {
  const links = [...main.querySelectorAll('tbody tr')].map((row) => row.querySelector('a, button')).filter(Boolean);
  links[Math.max(0, links.indexOf(document.activeElement) + by)]?.focus();
}

function search() {
  const field = main.querySelector('input[type=search]');
  if (field) field.focus();
  else location.hash = to(['jobs'], { search: 1 });
}

let lastKey = '';
function onKey(event) {
  const isBusy = event.target.matches('input, textarea, select') || document.querySelector('dialog');
  if (!session.caller || isBusy || event.ctrlKey || event.metaKey || event.altKey) return;
  const section = lastKey === 'g' && SECTIONS.find(([, , key]) => key === event.key);
  const go = (hash) => () => location.assign(hash);
  const keys = { '/': search, '?': showKeys, n: go('#/jobs/new'), t: toggleTheme, j: () => moveRow(1), k: () => moveRow(-1) };
  const command = section ? go(`#/${section[0]}`) : keys[event.key];
  lastKey = event.key;
  if (command) event.preventDefault();
  command?.();
}

/** Where to sign in through the provider, if anywhere, and why the last try there was refused. */
const signOn = () => call('GET', ['status'], { root: 'auth' }).catch(() => ({}));

async function signIn(complaint) {
  [session.caller, session.token, document.title] = [null, null, 'Sign in · Tickline'];
  const { login_url: provider, refusal } = await signOn();
  const field = h('input', { id: 'token', type: 'password', required: true, autocomplete: 'current-password', placeholder: 'tkl_…' });
  const onsubmit = (event) => {
    event.preventDefault();
    session.token = field.value.trim();
    start();
  };
  const toProvider = () => location.assign(`${provider}?${searchOf({ page: location.hash.slice(1) })}`);
  const button = provider && h('button.primary', { type: 'button', onclick: toProvider }, 'Sign in');
  put(app, h('form.card.sign-in', { onsubmit }, brand(),
    // A refusal may start with the person's name, which must keep its case.
    (refusal || complaint) && h('.complaint', { role: 'alert' }, refusal ? `Sign-in failed: ${refusal}` : sentence(complaint)),
    button,
    h('.field', h('label', { for: 'token' }, provider ? 'Or use a token' : 'Token'), field),
    provider ? h('button', 'Use the token') : [h('button.primary', 'Sign in'),
      h('p.muted', 'No token yet? Run ', code('tickline token create NAME'), ' where the database is in reach.')]));
  (button ?? field).focus();
}

function signOut() {
  if (!session.caller.grants) return signIn();
  call('POST', ['logout'], { root: 'auth' }).then(() => signIn(), (error) => (error.status === 401 ? null : toast(error.message, 'bad')));
}

const describe = ({ role, line, lines, payloads }) =>
  h('.muted', `${role} of ${line ?? lines?.join(', ') ?? 'all lines'}${payloads ? '' : ', without payloads'}`);

async function start() {
  try {
    session.caller = await get(['me']);
  } catch (error) {
    return error.status === 401 ? signIn(session.token ? error.message : null) : put(app, failure(error, start));
  }
  const { name, grants } = session.caller;
  put(app, h('.frame',
    h('aside', brand(),
      h('nav', { 'aria-label': 'Sections' }, SECTIONS.map(([path, title]) => h('a', { href: `#/${path}` }, title))),
      h('footer',
        h('div', h('b', name.replace(/^(token|user):/, '')), (grants ?? [session.caller]).map(describe), h('.muted', `Times in ${ZONE}`)),
        h('.actions', h('button.small', { onclick: toggleTheme }, 'Theme'), h('button.small', { onclick: showKeys }, 'Keys'),
          (session.token || grants) && h('button.small', { onclick: signOut }, 'Sign out')))),
    main));
  route();
}

setTheme(localStorage.getItem('theme'));
addEventListener('hashchange', route);
addEventListener('keydown', onKey);
addEventListener('signed-out', () => signIn(session.caller.grants ? 'your session has ended' : 'the token is no longer valid'));
start();
