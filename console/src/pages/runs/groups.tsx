// Dead letters, grouped by their error.

import { Fragment, type VNode } from 'preact';
import { useCaller } from '../../api/caller';
import type { Schema } from '../../api/client';
import { setQuery, to, useAddress } from '../../lib/address';
import { words } from '../../lib/codes';
import { count } from '../../lib/time';
import { BulkButton } from '../../ui/bulk';
import { Card } from '../../ui/layout';
import { Ago, JobLink, Withheld } from '../../ui/values';
import type { RunSearch } from './filters';
import { DiscardWarning, JobsNow } from './requests';
import { t } from './words';

type Group = Schema<'DeadLetterGroup'>;

const SHOWN_AT_FIRST = 5;

/** This page with another group, from the list's start. */
function useGroupLink(group?: string): string {
  return to(['dead-letters'], { ...useAddress().query, group, cursor: undefined, page: undefined });
}

function Row({ group, search, isCut }: { group: Group; search: RunSearch; isCut: boolean }): VNode {
  const caller = useCaller();
  const { worker, ...rest } = search;
  const filters = { ...rest, group: group.id };
  const title = group.cause ?? words(group.reason ?? 'failed');
  const shared = { filters, small: true, about: title, disabled: !!worker };
  return (
    <li>
      <b class="group-count">{(isCut ? '≥ ' : '') + count(group.count)}</b>
      <div class="group-about">
        <a class="group-cause" href={useGroupLink(group.id)}>
          {title}
        </a>
        <div class="group-facts">
          {group.cause && group.reason && <span>{words(group.reason)}</span>}
          <span>
            {t('First:')} <Ago time={group.first_at} />
          </span>
          <span>
            {t('Last:')} <Ago time={group.last_at} />
          </span>
          <a href={to(['runs', group.run_key])}>{t('The latest run')}</a>
        </div>
        <div class="group-facts">
          {group.jobs.map((job) => (
            <span key={`${job.line}/${job.name}`}>
              <JobLink line={job.line} name={job.name} /> × {count(job.count)}
            </span>
          ))}
          {group.job_count > group.jobs.length &&
            t('and {count, plural, one {# more job} other {# more jobs}}', {
              count: group.job_count - group.jobs.length,
            })}
        </div>
        {group.error && group.error !== group.cause && (
          <details class="error-text">
            <summary>{t('Whole error of the latest')}</summary>
            <pre>{group.error}</pre>
          </details>
        )}
        {!group.cause && group.lines.some((line) => !caller.seesPayloads(line)) && <Withheld />}
      </div>
      {group.lines.some((line) => caller.may('operator', line)) && (
        <div class="actions">
          <BulkButton {...shared} action="replay" label={t('Replay the group')}>
            <p class="banner bad">{title}</p>
            <JobsNow filters={filters} />
          </BulkButton>
          <BulkButton {...shared} action="discard" look="danger" label={t('Discard the group')}>
            <p class="banner bad">{title}</p>
            <DiscardWarning />
            <JobsNow filters={filters} />
          </BulkButton>
        </div>
      )}
    </li>
  );
}

export function Groups({ found, search }: { found: Schema<'DeadLetterGroups'>; search: RunSearch }): VNode {
  const { groups, counted, truncated } = found;
  const { group: chosen, groups: extent } = useAddress().query;
  const toAll = useGroupLink();
  const all = chosen ? groups.filter(({ id }) => id === chosen) : groups;
  const shown = extent === 'all' ? all : all.slice(0, SHOWN_AT_FIRST);
  const sum = t(
    truncated
      ? 'Among the latest {counted, number} only. There are more, and a group’s actions take those too.'
      : '{counted, plural, one {# dead letter} other {# dead letters}} in {groups, plural, one {# group} other {# groups}}',
    { counted, groups: groups.length },
  );
  const aside = (
    <Fragment>
      <span>{sum}</span>
      {chosen && <a href={toAll}>{t('All errors')}</a>}
    </Fragment>
  );
  return (
    <Card title={t('By error')} aside={aside}>
      <ol class="error-groups">
        {shown.map((group) => (
          <Row key={group.id} group={group} search={search} isCut={truncated} />
        ))}
      </ol>
      {all.length > SHOWN_AT_FIRST && (
        <div class="pager">
          <button type="button" onClick={() => setQuery({ groups: extent === 'all' ? undefined : 'all' })}>
            {extent === 'all' ? t('Show the largest only') : t('Show all {count} groups', { count: all.length })}
          </button>
        </div>
      )}
    </Card>
  );
}
