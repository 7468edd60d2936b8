// Between an instant and what a zone's clock shows, as a `datetime-local` field holds it.

import { Temporal } from 'temporal-polyfill';

/** The server writes a fixed offset as `GMT+05:30`. */
const idOf = (zone: string): string => zone.replace(/^GMT(?=[+-]\d\d:\d\d$)/, '');

function clockAt(time: string | number, zone: string): Temporal.ZonedDateTime {
  return Temporal.Instant.fromEpochMilliseconds(+new Date(time)).toZonedDateTimeISO(idOf(zone));
}

/** That zone if the browser knows it, or else UTC. The other functions need one that it knows. */
export function knownZone(zone: string): string {
  try {
    clockAt(0, zone);
    return zone;
  } catch {
    return 'UTC';
  }
}

/** Without seconds if there are none, since that is how the field gives it back. */
export function wallTime(time: string | number, zone: string): string {
  const clock = clockAt(time, zone).toPlainDateTime();
  return clock.toString({ smallestUnit: clock.second ? 'second' : 'minute' });
}

export function offsetAt(time: string | number, zone: string): string {
  return clockAt(time, zone).offset;
}

/** In Unix milliseconds: the first, if the clock shows that time twice, and undefined if it skips it. */
export function instantOf(text: string, zone: string): number | undefined {
  const wall = Temporal.PlainDateTime.from(text);
  const placed = wall.toZonedDateTime(idOf(zone));
  return placed.toPlainDateTime().equals(wall) ? placed.epochMilliseconds : undefined;
}
