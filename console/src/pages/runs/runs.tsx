import type { VNode } from 'preact';
import { Heading } from '../../ui/layout';

export default function Runs(): VNode {
  return <Heading title="Runs" />;
}
