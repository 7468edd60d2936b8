import type { VNode } from 'preact';

export function TrendCard(_: { line: string; name: string }): VNode | null {
  return null;
}
