import { call, get, session } from '../api.js';
import { COLUMNS } from '../columns.js';
import { h, put, to } from '../dom.js';
import { failure } from '../live.js';
import { absolute, ago, fieldValue, ZONE } from '../time.js';
import { card, heading, sentence, toast, warnOf, words } from '../widgets.js';

const EXAMPLES = [['Every 5 minutes', '*/5 * * * *'], ['Daily at 02:00', '0 2 * * *'], ['Weekdays at 09:00', '0 9 * * MON-FRI'], ['Every 30 s', '@every 30s']];
const TIMING = COLUMNS.filter(({ timing }) => timing).map(({ name }) => name);

/** A column that no card names is under "More settings", unless it is set elsewhere. */
const CARDS = {
  what: ['line', 'name', 'handler', 'description', 'payload'],
  when: ['schedule', 'timezone', 'run_at', 'depends_on'],
  failing: ['max_attempts', 'backoff', 'timeout', 'overlap'],
};
const SET_ELSEWHERE = ['script', 'paused', 'managed_by'];
/** Where a column's name makes a poor label. */
const LABELS = {
  timezone: 'Time zone', run_at: 'Or once, at', run_at_ms: 'Or once, in any year',
  depends_on: 'After these jobs', max_attempts: 'Attempts', dialect: 'Cron dialect', starts_at: 'From', ends_at: 'Until',
};
const HINTS = { time: `In ${ZONE}`, millis: `In ${ZONE}`, duration: 'Such as 30s or 10m', list: 'One a line' };
const FIELDS = Object.fromEntries([
  { name: 'line', kind: 'text', help: 'The business line, such as billing' },
  { name: 'name', kind: 'text', help: 'Unique within its line' },
  ...COLUMNS.filter(({ name }) => !SET_ELSEWHERE.includes(name)),
].map((column) => [column.name, column]));

export function jobForm(id, query) {
  if (!id) return [heading('New job', { trail: h('a', { href: '#/jobs' }, 'Jobs') }), form({ line: query.line, timezone: ZONE }, true)];
  const [path, holder] = [['jobs', id.line, id.name], h('div')];
  get(path).then((job) => put(holder, form(job, false)), (error) => put(holder, failure(error)));
  return [heading(`Edit ${id.name}`, { trail: h('a', { href: to(path) }, `${id.line}/${id.name}`) }), holder];
}

function control({ name, kind, usual }, value) {
  const common = { id: `field-${name}`, name, spellcheck: 'false', autocomplete: 'off', 'aria-describedby': `about-${name}` };
  const choices = kind === 'flag' ? ['false', 'true'] : Array.isArray(kind) && [...new Set([usual ?? '', ...kind])];
  if (choices) return h('select', common, choices.map((choice) => h('option', { selected: choice === String(value) }, choice)));
  if (kind === 'json') return h('textarea', { ...common, rows: 4, placeholder: '{"order": 42}' }, value);
  if (kind === 'list') return h('textarea', { ...common, rows: 1 }, value?.join('\n'));
  if (kind === 'time' || kind === 'millis') return h('input', { ...common, type: 'datetime-local', step: 1, value: value && fieldValue(value) });
  return h('input', { ...common, type: kind === 'number' ? kind : 'text', value });
}

function read(input) {
  const [kind, text] = [FIELDS[input.name].kind, input.value.trim()];
  if (!text) return null;
  if (kind === 'time') return new Date(text).toISOString();
  if (kind === 'millis') return new Date(text).getTime();
  if (kind === 'list') return text.split('\n').map((parent) => parent.trim()).filter(Boolean);
  return kind === 'number' || kind === 'flag' ? JSON.parse(text) : text;
}

function form(job, isNew) {
  const inputs = Object.fromEntries(Object.values(FIELDS).map((column) => [column.name, control(column, job[column.name])]));
  const initial = new Map(Object.values(inputs).map((input) => [input, input.value]));
  const field = (name) => h(`.field.${FIELDS[name].kind === 'json' ? 'whole' : ''}`,
    h('label', { for: `field-${name}` }, LABELS[name] ?? sentence(words(name))), inputs[name],
    h('.hint', { id: `about-${name}` }, [FIELDS[name].help, HINTS[FIELDS[name].kind]].filter(Boolean).join('. ')));
  const fields = (names) => h('.fields', names.map(field));
  const [times, complaint] = [h('.preview', { 'aria-live': 'polite' }), h('.complaint', { role: 'alert' })];
  const more = h('details.card', h('summary', 'More settings'),
    fields(Object.keys(FIELDS).filter((name) => !Object.values(CARDS).flat().includes(name))));
  inputs.line.disabled = inputs.name.disabled = !isNew;
  // Untouched, so it is not sent.
  if (!isNew && !session.seesPayloads(job.line)) Object.assign(inputs.payload, { disabled: true, placeholder: 'Withheld, and kept as it is' });
  inputs[job.line ? 'name' : 'line'].autofocus = isNew;
  inputs.timezone.setAttribute('list', 'zones');

  let latest = 0;
  async function preview() {
    const [own, query] = [++latest, Object.fromEntries(TIMING.map((name) => [name, read(inputs[name])]))];
    const found = query.schedule ? await get(['schedule-preview'], query).catch((error) => error) : { times: [read(inputs.run_at) ?? read(inputs.run_at_ms)].filter(Boolean) };
    if (own !== latest) return;
    if (found instanceof Error) return put(times, h('p.complaint', sentence(found.message)));
    const zone = query.schedule && (query.timezone ?? 'UTC');
    put(times, found.times.length ? h('ol', found.times.map((time) => h('li',
      h('div', h('b', absolute(time, { weekday: 'short' })), zone && zone !== ZONE && h('.muted', inZone(time, zone))), h('span.muted', ago(time)))))
      : h('p.muted', 'With no schedule and no time, it runs on request, or after the jobs that it depends on.'),
    found.note && h('p.muted', found.note));
  }

  function complain({ message, field: name }) {
    const input = Object.hasOwn(inputs, name) && inputs[name];
    complaint.textContent = sentence(message);
    if (!input) return;
    more.open ||= more.contains(input);
    input.ariaInvalid = 'true';
    input.after(complaint);
    input.focus();
  }

  async function onsubmit(event) {
    event.preventDefault();
    for (const input of initial.keys()) input.ariaInvalid = null;
    put(complaint);
    save.before(complaint);
    // Only what was touched is sent, so that a field which this form rounds or lacks stays as it is.
    const touched = [...initial].filter(([input, value]) => isNew || input.value !== value);
    const body = Object.fromEntries(touched.map(([input]) => [input.name, read(input)]));
    const missing = ['line', 'name', 'handler'].find((name) => body[name] === null);
    if (missing) return complain({ field: missing, message: `a job needs a ${missing}` });
    try {
      JSON.parse(body.payload ?? 'null');
    } catch (error) {
      return complain({ field: 'payload', message: `the payload is not JSON: ${error.message}` });
    }
    save.disabled = true;
    const sent = isNew ? call('POST', ['jobs'], { body }) : call('PATCH', ['jobs', job.line, job.name], { body, headers: { 'If-Match': `"${job.revision}"` } });
    await sent.then((saved) => {
      toast(`${isNew ? 'Created' : 'Saved'} ${saved.name}`);
      warnOf(saved);
      location.hash = to(['jobs', saved.line, saved.name]);
    }, complain);
    save.disabled = false;
  }

  const example = ([label, schedule]) => h('button.small', { type: 'button', onclick: () => preview(inputs.schedule.value = schedule) }, label);
  const save = h('button.primary', isNew ? 'Create job' : 'Save');
  preview();
  return h('form.columns', { onsubmit, oninput: ({ target }) => [...TIMING, 'run_at', 'run_at_ms'].includes(target.name) && preview() },
    h('.stack',
      card('What', fields(CARDS.what)),
      card('When', h('.actions.padded.start', EXAMPLES.map(example)), fields(CARDS.when)),
      card('If it fails or runs long', fields(CARDS.failing)),
      more,
      h('.actions.start', save, h('a.button', { href: to(isNew ? ['jobs'] : ['jobs', job.line, job.name]) }, 'Cancel'))),
    h('.sticky', card('Next fire times', times)),
    h('datalist', { id: 'zones' }, ['UTC', ...Intl.supportedValuesOf('timeZone')].map((zone) => h('option', zone))));
}

/** The browser may not know a zone that the server does. */
function inZone(time, timeZone) {
  try {
    return `${absolute(time, { timeZone })} in ${timeZone}`;
  } catch {
    return null;
  }
}
