import type { VNode } from 'preact';
import { to } from '../../../lib/address';
import { JobLink } from '../../../ui/values';

/** A link to a job, or to a line if no job is named. */
export function ScopeLink({ line, name }: { line: string; name?: string | null }): VNode {
  return name ? <JobLink line={line} name={name} /> : <a href={to(['lines', line])}>{line}</a>;
}
