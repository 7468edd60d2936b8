import type { VNode } from 'preact';
import { Heading } from '../../ui/layout';

export default function Workflow(_: { line: string; name: string }): VNode {
  return <Heading title="Workflow" />;
}
