import type { VNode } from 'preact';
import { Heading } from '../../ui/layout';

export default function Audit(): VNode {
  return <Heading title="Audit" />;
}
