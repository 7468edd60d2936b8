// Which page an address leads to. Each page's code is fetched when it is first opened.

import type { VNode } from 'preact';
import { lazy } from 'preact/compat';
import type { Caller } from '../api/caller';
import { Empty, Heading } from '../ui/layout';
import { t } from './words';

const Job = lazy(() => import('../pages/job/job'));
const JobForm = lazy(() => import('../pages/form/form'));
const Run = lazy(() => import('../pages/runs/run'));
const Workflow = lazy(() => import('../pages/workflows/workflow'));
const Line = lazy(() => import('../pages/overview/line'));
const Calendar = lazy(() => import('../pages/settings/calendar'));

export interface Section {
  path: string;
  title: string;
  /** Leads there after `g`. */
  key: string;
  Page: () => VNode;
  isFor?: (caller: Caller) => boolean;
}

function section(path: string, title: string, key: string, load: () => Promise<{ default: () => VNode }>): Section {
  return { path, title, key, Page: lazy(load) };
}

/** The menu, in its groups. */
export const MENU: Section[][] = [
  [
    section('', t('Overview'), 'o', () => import('../pages/overview/overview')),
    section('jobs', t('Jobs'), 'j', () => import('../pages/jobs/jobs')),
    section('runs', t('Runs'), 'r', () => import('../pages/runs/runs')),
    section('upcoming', t('Upcoming'), 'u', () => import('../pages/overview/upcoming')),
    section('dead-letters', t('Dead letters'), 'd', () => import('../pages/runs/dead-letters')),
    section('workflows', t('Workflows'), 'f', () => import('../pages/workflows/workflows')),
    section('workers', t('Workers'), 'w', () => import('../pages/overview/workers')),
    section('alerts', t('Alerts'), 'a', () => import('../pages/settings/alerts')),
  ],
  [
    section('lines', t('Lines'), 'l', () => import('../pages/overview/lines')),
    section('limits', t('Limits'), 'm', () => import('../pages/overview/limits')),
    section('calendars', t('Calendars'), 'c', () => import('../pages/settings/calendars')),
    section('job-files', t('Job files'), 'i', () => import('../pages/settings/job-files')),
    section('bulk-actions', t('Bulk actions'), 'b', () => import('../pages/jobs/bulk-actions')),
    section('audit', t('Audit'), 'h', () => import('../pages/settings/audit')),
    {
      ...section('tokens', t('Tokens'), 't', () => import('../pages/settings/tokens')),
      isFor: (caller) => caller.may('admin', null),
    },
  ],
];

export function pageAt([first, ...rest]: string[]): VNode {
  const [line, name, verb] = rest;
  if (first === 'jobs' && line === 'new' && name === undefined) return <JobForm />;
  if (first === 'jobs' && line && name) {
    return verb === 'edit' ? <JobForm job={{ line, name }} /> : <Job line={line} name={name} />;
  }
  if (first === 'runs' && line) return <Run runKey={rest.join('/')} />;
  if (first === 'workflows' && line && name) return <Workflow line={line} name={name} />;
  if (first === 'lines' && line) return <Line line={line} />;
  if (first === 'calendars' && line) return <Calendar name={line} />;
  const found = MENU.flat().find(({ path }) => path === first);
  if (found && !line) return <found.Page />;
  return (
    <>
      <Heading title={t('No such page')} />
      <Empty title={t('This address leads nowhere')}>
        <a href="#/">{t('Go to the overview')}</a>
      </Empty>
    </>
  );
}
