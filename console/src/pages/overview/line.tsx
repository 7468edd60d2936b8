import type { VNode } from 'preact';
import { Heading } from '../../ui/layout';

export default function Line(_: { line: string }): VNode {
  return <Heading title="Line" />;
}
