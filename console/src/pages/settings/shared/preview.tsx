// A change that is shown before it is made.

import type { VNode } from 'preact';
import { useRef, useState } from 'preact/hooks';
import type { Schema } from '../../../api/client';
import { refresh } from '../../../api/reads';
import { JobLink, Prose } from '../../../ui/values';
import { t } from './words';

/** Calls the API with what the form held when the dry run was asked for. */
type Work<T> = (isDryRun: boolean) => Promise<T>;

interface Preview<T> {
  /** The last answer, of the dry run or of the change itself. */
  answer?: T;
  error?: Error;
  isBusy: boolean;
  preview: (work: Work<T>) => Promise<void>;
  /** Set only while a dry run is shown. It makes that change, and returns the answer if it was made. */
  confirm?: () => Promise<T | undefined>;
  /** For when the form changes: what is shown no longer belongs to it. */
  forget: (error?: Error) => void;
}

interface Shown<T> {
  answer?: T;
  error?: Error;
  work?: Work<T>;
}

/** A change is made only if a second dry run still has the `effect` that the person was shown. */
export function usePreview<T>(effect: (answer: T) => unknown): Preview<T> {
  const [shown, show] = useState<Shown<T>>({});
  const [isBusy, setBusy] = useState(false);
  const edits = useRef(0);

  async function attempt(step: () => Promise<Shown<T>>): Promise<Shown<T>> {
    setBusy(true);
    const outcome = await step().catch((error: Error) => ({ error }));
    setBusy(false);
    return outcome;
  }

  async function preview(work: Work<T>): Promise<void> {
    if (isBusy) return;
    const before = edits.current;
    const outcome = await attempt(async () => ({ answer: await work(true), work }));
    if (before === edits.current) show(outcome);
  }

  async function confirm(work: Work<T>, seen: T): Promise<T | undefined> {
    if (isBusy) return undefined;
    const before = edits.current;
    const outcome = await attempt(async () => {
      const answer = await work(true);
      if (JSON.stringify(effect(answer)) === JSON.stringify(effect(seen))) return { answer: await work(false) };
      const error = new Error(
        t('Nothing was changed, since someone has edited this meanwhile. Check the new preview.'),
      );
      return { answer, error, work: before === edits.current ? work : undefined };
    });
    show(outcome);
    void refresh();
    return outcome.error ? undefined : outcome.answer;
  }

  function forget(error?: Error): void {
    edits.current++;
    show({ error });
  }

  const { answer, error, work } = shown;
  return { answer, error, isBusy, preview, forget, confirm: work && answer ? () => confirm(work, answer) : undefined };
}

export function InvalidJobs({ of }: { of: Schema<'Invalidated'> | null | undefined }): VNode | null {
  if (!of?.count) return null;
  return (
    <div class="banner bad settings-notice">
      <strong>{t('This makes {count, plural, one {# job} other {# jobs}} invalid:', { count: of.count })}</strong>
      <ul>
        {of.jobs.map(({ line, name, error }) => (
          <li key={`${line}/${name}`}>
            <JobLink line={line} name={name} />: <Prose text={error} />
          </li>
        ))}
        <More count={of.count - of.jobs.length} />
      </ul>
    </div>
  );
}

/** Ends a list that is cut off. */
export function More({ count }: { count: number }): VNode | null {
  return count > 0 ? <li>{t('and {count, number} more', { count })}</li> : null;
}
