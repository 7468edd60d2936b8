import { Fragment, type VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { Schema } from '../../api/client';
import { isRefusal, useRead } from '../../api/reads';
import { to } from '../../lib/address';
import { words } from '../../lib/codes';
import { between, count } from '../../lib/time';
import { Card, Facts, Heading, Scroll } from '../../ui/layout';
import { Loaded } from '../../ui/loaded';
import { hasEnded, RunBadge } from '../../ui/runs';
import { At, isWithheld, JobLink, Progress, Withheld } from '../../ui/values';
import { WorkflowCard } from '../workflows/card';
import { RunActions } from './actions';
import { Attempts } from './attempts';
import { Parts } from './parts';
import { Standing } from './standing';
import { Timeline } from './timeline';
import { t } from './words';

type Run = Schema<'Run'>;

function Details({ run }: { run: Run }): VNode {
  const { line, name, parent_key: parent, worker, progress } = run;
  const facts: Parameters<typeof Facts>[0]['of'] = [
    [t('Key'), <code key="key">{run.key}</code>],
    [t('Part of'), parent && <a href={to(['runs', parent])}>{parent}</a>],
    [t('Kind'), run.kind !== 'job' && words(run.kind)],
    [t('Handler'), <code key="handler">{run.handler}</code>],
    [t('Version'), run.version],
    [t('Source'), words(run.source)],
    [t('Reason'), run.reason && words(run.reason)],
    [t('Progress'), progress && <Progress {...progress} />],
    [t('Progress note'), progress && isWithheld(progress, 'note') && <Withheld />],
    [t('Attempts'), run.attempts > 0 && count(run.attempts)],
    [t('Took'), between(run.started_at, run.finished_at)],
    [t('Priority'), run.priority !== 0 && run.priority],
    [t('Tenant'), run.tenant],
    [t('Worker'), worker && <a href={to(['runs'], { line, worker })}>{worker}</a>],
    [t('Skipped until'), run.skipped_until && <At time={run.skipped_until} />],
    [t('Occurrences'), run.occurrences > 1 && count(run.occurrences)],
    [t('Trace'), <code key="trace">{run.trace_id}</code>],
  ];
  return (
    <Card title={t('Details')} aside={<a href={to(['runs'], { line, name })}>{t('All runs of this job')}</a>}>
      <Facts of={facts} />
    </Card>
  );
}

function Data({ run, field, title }: { run: Run; field: 'payload' | 'result'; title: string }): VNode | null {
  const json = run[field];
  if (!json && !isWithheld(run, field)) return null;
  return (
    <Card title={title}>
      {json ? (
        <Scroll as="pre" label={title}>
          {json.indented()}
        </Scroll>
      ) : (
        <Withheld />
      )}
    </Card>
  );
}

function Page({ run, every }: { run: Run; every: number }): VNode {
  const { key, line, name, parent_key: parent, trace_url: trace } = run;
  const trail = (
    <Fragment>
      <a href={to(['runs'])}>{t('Runs')}</a> / <JobLink line={line} name={name} />
      {parent && ' / '}
      {parent && <a href={to(['runs', parent])}>{t('Parent run')}</a>}
    </Fragment>
  );
  const beside = (
    <Fragment>
      {parent && <code>{key.slice(parent.length + 1)}</code>}
      <span class="muted">
        <At time={run.fire_at} />
      </span>
      <RunBadge run={run} />
    </Fragment>
  );
  return (
    <Fragment>
      <Heading title={name} trail={trail} beside={beside}>
        {trace && /^https?:/.test(trace) && (
          <a class="button" href={trace} target="_blank" rel="noreferrer">
            {t('Open the trace')}
          </a>
        )}
        <RunActions run={run} />
      </Heading>
      <Standing run={run} />
      {!parent && <WorkflowCard line={line} name={name} runKey={key} />}
      <div class="columns">
        <div class="stack">
          {!!run.children && <Parts run={run} />}
          {(run.attempts > 0 || !run.children) && <Attempts run={run} every={every} />}
          <Timeline run={run} every={every} />
        </div>
        <div class="stack">
          <Details run={run} />
          <Data run={run} field="payload" title={t('Payload')} />
          <Data run={run} field="result" title={t('Result')} />
        </div>
      </div>
    </Fragment>
  );
}

export default function RunPage({ runKey: key }: { runKey: string }): VNode {
  const [every, setEvery] = useState(1_000);
  const read = useRead('/runs/{key}', { path: { key } }, { every });
  const fitting = read.data && !hasEnded(read.data) ? 1_000 : 3_000;
  if (every !== fitting) setEvery(fitting);
  return (
    <Fragment>
      {read.error && (!read.data || isRefusal(read.error)) && (
        <Heading title={t('Run')} trail={<a href={to(['runs'])}>{t('Runs')}</a>} />
      )}
      <Loaded read={read}>{(run) => <Page run={run} every={every} />}</Loaded>
    </Fragment>
  );
}
