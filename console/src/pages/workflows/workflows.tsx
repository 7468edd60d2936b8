import type { VNode } from 'preact';
import { Heading } from '../../ui/layout';

export default function Workflows(): VNode {
  return <Heading title="Workflows" />;
}
