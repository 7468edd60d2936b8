import type { VNode } from 'preact';
import { Heading } from '../../ui/layout';

export default function Overview(): VNode {
  return <Heading title="Overview" />;
}
