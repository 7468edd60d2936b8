// The form's fields, which are the server's columns, and how they are named and grouped.

import { COLUMNS, type Column } from 'tickline:columns';
import { language, sentence } from '../../lib/language';
import { CHINESE_CHOICES, CHINESE_FIELDS, t } from './words';

export const FIELDS: Column[] = [
  { name: 'line', kind: 'text', help: 'The business line, such as billing', usual: null, timing: false },
  { name: 'name', kind: 'text', help: 'Unique within its line', usual: null, timing: false },
  ...COLUMNS,
];

export interface Group {
  title: string;
  fields: Column[];
  /** It starts shut, unless one of its fields is set. */
  folds: boolean;
}

const named = (names: string): Column[] =>
  names.split(' ').flatMap((name) => FIELDS.filter((field) => field.name === name));
const group = (title: string, names: string, folds = true): Group => ({ title, fields: named(names), folds });

export const WHAT: Group = group(t('What'), 'line name handler description payload', false);
export const WHEN: Group = group(t('When'), 'schedule timezone run_at run_at_ms depends_on run_if paused', false);

const KNOWN = [
  group(t('If it fails or runs long'), 'max_attempts backoff timeout overlap misfire expires_after', false),
  group(t('Dates and calendar'), 'starts_at ends_at calendar day_off working_day dialect jitter'),
  group(t('Order and splitting'), 'priority tenant routing_key shards broadcast'),
  group(t('Owner and alerts'), 'owner tags deadline alert_after metrics'),
  group(t('Script'), 'script'),
];

const isPlaced = (field: Column): boolean => [WHAT, WHEN, ...KNOWN].some(({ fields }) => fields.includes(field));

/** The last has every column that no other names, so a new column needs no change here. */
export const LATER_GROUPS: Group[] = [
  ...KNOWN,
  { title: t('More settings'), fields: FIELDS.filter((field) => !isPlaced(field)), folds: true },
];

/** Where a column's name makes a poor label. */
const LABELS: Record<string, string> = {
  timezone: 'Time zone',
  run_at: 'Or once, at',
  run_at_ms: 'Or once, in any year',
  depends_on: 'After these jobs',
  max_attempts: 'Attempts',
  dialect: 'Cron dialect',
  starts_at: 'From',
  ends_at: 'Until',
};

const chinese = (name: string): [string, string] | undefined => (language === 'en' ? undefined : CHINESE_FIELDS[name]);

export function labelOf({ name }: Column): string {
  return chinese(name)?.[0] ?? LABELS[name] ?? sentence(name.replaceAll('_', ' '));
}

export const isTime = ({ kind }: Column): boolean => kind === 'time' || kind === 'millis';

export function hintOf(field: Column, zone: string): string {
  const how = [
    isTime(field) && t('In {zone}', { zone }),
    field.kind === 'duration' && t('Such as 30s or 10m'),
    field.kind === 'list' && t('One a line'),
  ];
  return [chinese(field.name)?.[1] ?? field.help, ...how].filter(Boolean).join(t('. '));
}

/** The word itself stays in sight, since the manual and the server's messages use it. */
export function choiceOf(word: string): string {
  const meaning = language === 'en' ? undefined : CHINESE_CHOICES[word];
  return meaning ? `${meaning}（${word}）` : word;
}
