import { Fragment, type VNode } from 'preact';
import { to } from '../../../lib/address';
import { JobLink } from '../../../ui/values';
import { t } from './words';

/** A link to a job, or to a line if no job is named, and below it one to `run`. */
export function ScopeLink({ line, name, run }: { line: string; name?: string | null; run?: string | null }): VNode {
  return (
    <Fragment>
      {name ? <JobLink line={line} name={name} /> : <a href={to(['lines', line])}>{line}</a>}
      {run && (
        <div class="muted nowrap">
          <a href={to(['runs', run])}>{t('Open the run')}</a>
        </div>
      )}
    </Fragment>
  );
}
