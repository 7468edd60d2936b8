import type { VNode } from 'preact';
import { Heading } from '../../ui/layout';

export default function Upcoming(): VNode {
  return <Heading title="Upcoming" />;
}
