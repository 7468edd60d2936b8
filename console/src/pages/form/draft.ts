// Keeps what was typed in this tab's storage until it is saved or discarded.

import { useEffect, useRef, useState } from 'preact/hooks';
import { useCaller } from '../../api/caller';
import type { Edits } from './values';

function read(key: string): Edits {
  try {
    return JSON.parse(sessionStorage.getItem(key) ?? '{}');
  } catch {
    return {};
  }
}

function write(key: string, edits: Edits): void {
  try {
    sessionStorage.removeItem(key);
    if (Object.keys(edits).length > 0) sessionStorage.setItem(key, JSON.stringify(edits));
  } catch {
    // The storage is full. The form itself still holds the edits.
  }
}

interface Draft {
  edits: Edits;
  /** Some of them are from an earlier visit. */
  isRestored: boolean;
  /** The edits of this instant, which a component's own may lag behind. */
  latest: () => Edits;
  set: (edits: Edits) => void;
}

/** Each caller has a draft of their own for each `subject`, which must not change while the component is drawn. */
export function useDraft(subject: string): Draft {
  const key = `draft:${JSON.stringify([useCaller().me.name, subject])}`;
  const [edits, setEdits] = useState(() => read(key));
  const latest = useRef(edits);
  const isDirty = Object.keys(edits).length > 0;
  const [isRestored, setRestored] = useState(isDirty);

  useEffect(() => {
    function hold(event: BeforeUnloadEvent): void {
      if (Object.keys(latest.current).length > 0) event.preventDefault();
    }
    addEventListener('beforeunload', hold);
    return () => removeEventListener('beforeunload', hold);
  }, []);

  function set(next: Edits): void {
    latest.current = next;
    write(key, next);
    setEdits(next);
    if (Object.keys(next).length === 0) setRestored(false);
  }
  return { edits, isRestored, latest: () => latest.current, set };
}
