import type { VNode } from 'preact';
import { Heading } from '../../ui/layout';

export default function Calendar(_: { name: string }): VNode {
  return <Heading title="Calendar" />;
}
