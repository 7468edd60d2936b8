// Who is signed in, and what they may do. The server decides; this only keeps useless buttons off the page.

import { createContext } from 'preact';
import { useContext } from 'preact/hooks';
import type { Schema } from './client';

type Role = Schema<'Role'>;
const ROLES: Role[] = ['viewer', 'operator', 'admin'];

export class Caller {
  /** Line by line, for a token as for a person. */
  readonly rights: Schema<'Right'>[];

  constructor(readonly me: Schema<'Caller'>) {
    this.rights = me.grants ?? (me.lines ?? [null]).map((line) => ({ line, role: me.role, payloads: me.payloads }));
  }

  private on(line: string | null): Schema<'Right'> | undefined {
    return this.rights.find((right) => right.line === line) ?? this.rights.find((right) => right.line == null);
  }

  /** On that line; on all lines if it is null; and on some line if it is left out. */
  may(role: Role, line?: string | null): boolean {
    const rights = line === undefined ? this.rights : [this.on(line)];
    return rights.some((right) => right && ROLES.indexOf(right.role) >= ROLES.indexOf(role));
  }

  seesPayloads(line: string): boolean {
    return this.on(line)?.payloads ?? false;
  }
}

export const CallerContext = createContext<Caller | null>(null);

export function useCaller(): Caller {
  const caller = useContext(CallerContext);
  if (!caller) throw new Error('a page was drawn outside the frame');
  return caller;
}
