import type { VNode } from 'preact';
import { Heading } from '../../ui/layout';

export default function Run(_: { runKey: string }): VNode {
  return <Heading title="Run" />;
}
