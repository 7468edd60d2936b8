import type { VNode } from 'preact';
import { Heading } from '../../ui/layout';

export default function BulkActions(): VNode {
  return <Heading title="BulkActions" />;
}
