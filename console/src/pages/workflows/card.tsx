import type { VNode } from 'preact';

/** The workflow that a job is part of, for its page or that of one of its runs. Nothing if it stands alone. */
export function WorkflowCard(_: { line: string; name: string; runKey?: string }): VNode | null {
  return null;
}
