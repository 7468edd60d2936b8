import { get, session } from '../api.js';
import { chart, swatch } from '../chart.js';
import { h, to } from '../dom.js';
import { live, pages } from '../live.js';
import { ago, span } from '../time.js';
import { action, badge, card, change, empty, filter, heading, lineFilter, table } from '../widgets.js';

const WINDOWS = [['', 'Last hour'], ['6h', 'Last 6 hours'], ['24h', 'Last 24 hours'], ['7d', 'Last 7 days']];
const count = (amount) => amount.toLocaleString(undefined, { notation: amount < 10_000 ? 'standard' : 'compact' });
const capped = (amount) => (amount < 500 ? amount : '500+');
const ended = (point) => (point ? point.succeeded + point.failed : 0);

export function overview(query) {
  return [
    heading('Overview', { actions: [lineFilter(query, []), filter('Period', 'window', WINDOWS, query, [])] }),
    live(() => get(['stats'], { line: query.line, window: query.window }), charts, 10_000),
    card('Lines', pages(['lines'], {}, (lines) => (lines.length ? table(lines, COLUMNS) : noLines()), 5000)),
  ];
}

function charts(stats) {
  const points = stats.series.flatMap((series) => series.points);
  const sum = (value) => points.reduce((total, point) => total + value(point), 0);
  const [all, failed] = [sum(ended), sum((point) => point.failed)];
  const timed = sum((point) => (point.lateness_mean_ms == null ? 0 : ended(point)));
  const tile = (title, figure, note, tone = '') => h(`.card.tile.${tone}`, h('.muted', title), h('.figure', figure), h('.muted', note));
  const step = span(stats.step_seconds * 1000).replace(/^1 min/, 'minute');
  return [
    h('.tiles',
      tile('Runs', count(all), 'succeeded or failed'),
      tile('Failed', count(failed), all ? `${+((100 * failed) / all).toFixed(2)}% of runs` : 'none ran', failed ? 'bad' : ''),
      tile('Not run', count(sum((point) => point.not_run)), 'skipped or cancelled'),
      tile('Mean lateness', timed ? span(sum((point) => point.lateness_mean_ms * ended(point)) / timed) : '–',
        timed ? `worst ${span(Math.max(...points.map((point) => point.lateness_max_ms)))}` : 'from due to started')),
    points.length
      ? [
          h('.charts',
            chart(`Runs per ${step}`, stats, ended, count),
            chart('Mean lateness', stats, (point) => point?.lateness_mean_ms, span),
            chart(`Failures per ${step}`, stats, (point) => point?.failed ?? 0, count)),
          h('.legend', stats.series.map(({ line }, index) => h('span', swatch(index), line))),
        ]
      : card(null, empty('No run has ended in this period', 'The charts fill in about ten seconds after one does.')),
  ];
}

const linked = (section, line, text, more) => h('a', { href: to([section], { line, ...more }) }, text);

const COLUMNS = [
  ['Line', ({ line }) => h('b', linked('jobs', line, line))],
  ['Health', (line) => h('span', { title: line.topic_error }, badge(line.health))],
  ['Workers', ({ line, workers }) => linked('workers', line, workers), 'number'],
  ['Running', ({ line, running }) => linked('runs', line, capped(running), { state: 'running' }), 'number'],
  ['Backlog', ({ line, backlog, health }) =>
    linked('runs', line, capped(backlog), { state: ['paused', 'no_handler'].includes(health) ? 'waiting' : 'released' }), 'number'],
  ['Oldest waiting', (line) => ago(line.backlog_since), 'number'],
  ['Failed', ({ line, failed }) => linked('dead-letters', line, capped(failed)), 'number'],
  ['', ({ line, paused }) => (paused
    ? action('Resume', change(['lines', line, 'resume'], `Resumed line ${line}`), { style: 'small', about: line })
    : action('Pause', change(['lines', line, 'pause'], `Paused line ${line}`),
      { style: 'small', about: line, ask: `No run of line ${line} is released until you resume it.` })), 'number'],
];

const noLines = () => empty('No lines yet', 'A line comes into being with its first job. ',
  session.may('operator') && h('a', { href: '#/jobs/new' }, 'Create a job'));
