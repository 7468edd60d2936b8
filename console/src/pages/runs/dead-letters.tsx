import type { VNode } from 'preact';
import { Heading } from '../../ui/layout';

export default function DeadLetters(): VNode {
  return <Heading title="DeadLetters" />;
}
