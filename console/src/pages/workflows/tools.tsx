import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { ZOOM_STEP } from './gestures';
import type { View } from './view';
import { t } from './words';

interface FinderProps {
  text: string;
  /** The steps that a text finds. */
  find: (text: string) => string[];
  onText: (text: string) => void;
  onReach: (id: string, isChosen: boolean) => void;
}

/** Typing shows the first match. Enter chooses it, and then each next one. */
export function Finder({ text, find, onText, onReach }: FinderProps): VNode {
  const [turns, setTurns] = useState(0);
  const found = find(text);
  const at = Math.max(0, turns - 1) % found.length;
  return (
    <form
      class="flow-finder"
      onSubmit={(event) => {
        event.preventDefault();
        const next = found[turns % found.length];
        if (next) onReach(next, true);
        setTurns(turns + 1);
      }}
    >
      <input
        type="search"
        aria-label={t('Find a step')}
        placeholder={t('Find a step')}
        value={text}
        onInput={({ currentTarget: { value } }) => {
          const [first] = find(value);
          if (first) onReach(first, false);
          onText(value);
          setTurns(0);
        }}
      />
      <span class="muted" aria-live="polite">
        {text.trim() && (found.length ? t('{at} of {all}', { at: at + 1, all: found.length }) : t('No such step'))}
      </span>
    </form>
  );
}

export function ZoomButtons({ view }: { view?: View }): VNode {
  return (
    <div class="actions">
      <button type="button" class="small" aria-label={t('Zoom out')} onClick={() => view?.zoomBy(1 / ZOOM_STEP)}>
        −
      </button>
      <button type="button" class="small" aria-label={t('Zoom in')} onClick={() => view?.zoomBy(ZOOM_STEP)}>
        +
      </button>
      <button type="button" class="small" onClick={() => view?.fit()}>
        {t('Fit')}
      </button>
    </div>
  );
}
