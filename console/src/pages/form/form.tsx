import type { VNode } from 'preact';
import { Heading } from '../../ui/layout';

export default function JobForm(_: { job?: { line: string; name: string } }): VNode {
  return <Heading title="JobForm" />;
}
