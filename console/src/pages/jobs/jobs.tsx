import type { VNode } from 'preact';
import { Heading } from '../../ui/layout';

export default function Jobs(): VNode {
  return <Heading title="Jobs" />;
}
