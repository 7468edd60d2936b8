import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { readOn, useLoad } from '../../api/reads';
import { Dialog } from '../../ui/dialog';
import { Field } from '../../ui/field';
import { Loaded } from '../../ui/loaded';
import { idOf, type JobId } from './steps';
import { t } from './words';

const TYPING_MS = 200;

interface JobPickerProps {
  title: string;
  /** Jobs that cannot be picked, as they are steps already. */
  taken?: string[];
  onPick: (job: JobId) => void;
  onClose: () => void;
}

/** A dialog that finds an existing job by any part of its name. */
export function JobPicker({ title, taken = [], onPick, onClose }: JobPickerProps): VNode {
  const [typed, setTyped] = useState('');
  const [q, setQ] = useState('');
  useEffect(() => {
    const timer = setTimeout(() => setQ(typed.trim()), TYPING_MS);
    return () => clearTimeout(timer);
  }, [typed]);
  const read = useLoad(['job picker', q], () => readOn('/jobs', { query: { q, limit: 10 } }, { least: 1, most: 10 }), {
    every: false,
    keepsLast: true,
  });
  return (
    <Dialog title={title} onClose={onClose}>
      <div class="stack">
        <Field label={t('Find a job')} hint={t('Any part of its name, or of `line/name`.')}>
          {(tie) => (
            <input {...tie} autocomplete="off" value={typed} onInput={(e) => setTyped(e.currentTarget.value)} />
          )}
        </Field>
        <Loaded read={read}>
          {({ items, next_cursor }) => (
            <div class="flow-choices" aria-busy={read.isPlaceholderData || q !== typed.trim()}>
              {items.map(({ line, name }) => {
                const id = idOf({ line, name });
                return (
                  <button key={id} type="button" disabled={taken.includes(id)} onClick={() => onPick({ line, name })}>
                    {id}
                    {taken.includes(id) && <span class="tag">{t('is a step already')}</span>}
                  </button>
                );
              })}
              {next_cursor && <p class="muted">{t('There may be more. Type more of the name.')}</p>}
              {!next_cursor && items.length === 0 && <p class="muted">{t('No job matches.')}</p>}
            </div>
          )}
        </Loaded>
        <div class="actions">
          <button type="button" onClick={onClose}>
            {t('Back')}
          </button>
        </div>
      </div>
    </Dialog>
  );
}
