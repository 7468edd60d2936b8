import type { VNode } from 'preact';
import { Heading } from '../../ui/layout';

export default function Limits(): VNode {
  return <Heading title="Limits" />;
}
