import type { VNode } from 'preact';
import { Heading } from '../../ui/layout';

export default function JobFiles(): VNode {
  return <Heading title="JobFiles" />;
}
