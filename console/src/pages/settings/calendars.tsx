import type { VNode } from 'preact';
import { Heading } from '../../ui/layout';

export default function Calendars(): VNode {
  return <Heading title="Calendars" />;
}
