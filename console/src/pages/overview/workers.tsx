import type { VNode } from 'preact';
import { Heading } from '../../ui/layout';

export default function Workers(): VNode {
  return <Heading title="Workers" />;
}
