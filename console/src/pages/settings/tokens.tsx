import type { VNode } from 'preact';
import { Heading } from '../../ui/layout';

export default function Tokens(): VNode {
  return <Heading title="Tokens" />;
}
