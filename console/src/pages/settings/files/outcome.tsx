// What the server says of a job file.

import { type ComponentChildren, Fragment, type VNode } from 'preact';
import { useState } from 'preact/hooks';
import { Problem, type Schema } from '../../../api/client';
import { Card } from '../../../ui/layout';
import { Badge, Prose } from '../../../ui/values';
import { InvalidJobs, More } from '../shared/preview';
import { t } from './words';

type Change = Schema<'AppliedChange'>;

const AT_A_TIME = 100;
/** A line can hold a whole payload. */
const QUOTED_CHARS = 200;

function Remarks({ of, source }: { of: Schema<'Remarks'>; source: string[] }): VNode {
  return (
    <ul>
      {of.first.map(({ line_number: number, text }) => {
        const line = source[number - 1]?.trim() ?? '';
        return (
          <li key={`${number} ${text}`}>
            <b>{t('Line {number}:', { number })}</b> <Prose text={text} />
            {line && <pre>{line.length > QUOTED_CHARS ? `${line.slice(0, QUOTED_CHARS)}…` : line}</pre>}
          </li>
        );
      })}
      <More count={of.count - of.first.length} />
    </ul>
  );
}

/** `source` is the file, line by line. */
export function Refusal({ error, source }: { error: Error; source: string[] }): VNode {
  const problems = error instanceof Problem && error.details.problems;
  // It may start with the file's name, which must keep its case.
  return (
    <div class="banner bad settings-notice" role="alert">
      <strong>
        <Prose text={error.message.replace(/^the /, 'The ')} />
      </strong>
      {problems && <Remarks of={problems} source={source} />}
    </div>
  );
}

const ACTIONS = new Map([
  ['delete', { title: t('delete'), tone: 'bad' as const }],
  ['update', { title: t('change'), tone: 'warn' as const }],
  ['create', { title: t('create'), tone: 'good' as const }],
]);

function Difference({ change: { action, subject, difference } }: { change: Change }): VNode {
  const parts = difference.replace(/^ {4}/gm, '').split(/^( {2}[+-].*\n)/m);
  return (
    <li>
      <Badge state={action} tone={ACTIONS.get(action)?.tone}>
        {ACTIONS.get(action)?.title}
      </Badge>{' '}
      <b>{subject}</b>
      {difference && (
        <pre>
          {parts.map((part, index) => {
            const Mark = part.startsWith('  +') ? 'ins' : 'del';
            // biome-ignore lint/suspicious/noArrayIndexKey: lines repeat, and never move
            return index % 2 ? <Mark key={index}>{part}</Mark> : part;
          })}
        </pre>
      )}
    </li>
  );
}

/** Deletions come first, so that a long list hides none. */
function Differences({ changes }: { changes: Change[] }): VNode {
  const [most, setMost] = useState(AT_A_TIME);
  const rank = ({ action }: Change): number => [...ACTIONS.keys()].indexOf(action);
  const shown = changes.toSorted((a, b) => rank(a) - rank(b)).slice(0, most);
  return (
    <Fragment>
      <ul class="job-file-changes" aria-label={t('Differences')}>
        {shown.map((change) => (
          <Difference key={`${change.action} ${change.subject}`} change={change} />
        ))}
      </ul>
      {changes.length > most && (
        <div class="actions start">
          <span class="muted">
            {t('{shown, number} of {count, number} are shown.', { shown: most, count: changes.length })}
          </span>
          <button type="button" class="small" onClick={() => setMost(most * 4)}>
            {t('Show more')}
          </button>
        </div>
      )}
    </Fragment>
  );
}

function summaryOf({ dry_run, created, changed, deleted, unchanged }: Schema<'Applied'>): string {
  if (created + changed + deleted === 0) return t('No changes: {unchanged} unchanged.', { unchanged });
  return t(
    dry_run
      ? '{created} to create, {changed} to change, {deleted} to delete, {unchanged} unchanged.'
      : '{created} created, {changed} changed, {deleted} deleted, {unchanged} unchanged.',
    { created, changed, deleted, unchanged },
  );
}

interface OutcomeProps {
  applied: Schema<'Applied'>;
  source: string[];
  /** The button that applies it. */
  children: ComponentChildren;
}

export function Outcome({ applied, source, children }: OutcomeProps): VNode {
  const { dry_run, warnings, invalidated, strays, changes } = applied;
  return (
    <Card title={t(dry_run ? 'Preview' : 'Applied')}>
      <div class="stack job-file-form">
        <strong role="status">{summaryOf(applied)}</strong>
        {warnings.count > 0 && (
          <div class="banner warn settings-notice">
            <strong>{t('{count, plural, one {# warning} other {# warnings}}', { count: warnings.count })}</strong>
            <Remarks of={warnings} source={source} />
          </div>
        )}
        <InvalidJobs of={invalidated} />
        {strays > 0 && (
          <p>
            {t(
              '{count, plural, one {# job has left this file and is} other {# jobs have left this file and are}} kept. Prune deletes such jobs.',
              { count: strays },
            )}
          </p>
        )}
        {!!changes?.length && <Differences changes={changes} />}
        {children && <div class="actions start">{children}</div>}
      </div>
    </Card>
  );
}
