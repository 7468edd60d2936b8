import type { VNode } from 'preact';
import { Heading } from '../../ui/layout';

export default function Lines(): VNode {
  return <Heading title="Lines" />;
}
