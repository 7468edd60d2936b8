import type { VNode } from 'preact';
import { Heading } from '../../ui/layout';

export default function Alerts(): VNode {
  return <Heading title="Alerts" />;
}
