import type { VNode } from 'preact';
import { useLayoutEffect } from 'preact/hooks';
import { go, to } from '../lib/address';
import { switchTheme } from '../lib/theme';
import { Dialog } from '../ui/dialog';
import { Facts } from '../ui/layout';
import type { Section } from './routes';
import { t } from './words';

interface Reach {
  sections: Section[];
  mayCreate: boolean;
}

function moveRow(by: number): void {
  const rows = [...document.querySelectorAll('main tbody tr')];
  const at = rows.findIndex((row) => row.contains(document.activeElement));
  rows[Math.max(0, at + by)]?.querySelector<HTMLElement>('a, button')?.focus();
}

function search(): void {
  const field = document.querySelector<HTMLElement>('main input[type=search]');
  if (field) field.focus();
  else go(to(['jobs'], { search: 1 }));
}

function isTyping(event: KeyboardEvent): boolean {
  const [target] = event.composedPath();
  const typedInto = 'input:not([type=checkbox]), textarea, select, [contenteditable=true]';
  return target instanceof Element && target.matches(typedInto);
}

/** No key leaves a page that has an element with `data-unsaved`. */
export function useShortcuts({ sections, mayCreate }: Reach, showKeys: () => void): void {
  useLayoutEffect(() => {
    let lastKey = '';
    function onKey(event: KeyboardEvent): void {
      const isBusy = isTyping(event) || document.querySelector('dialog[open]');
      if (isBusy || event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey) return;
      const staying = { '?': showKeys, t: switchTheme, j: () => moveRow(1), k: () => moveRow(-1) };
      const leaving = {
        '/': search,
        n: mayCreate ? () => go(to(['jobs', 'new'])) : undefined,
        ...Object.fromEntries(sections.map(({ key, path }) => [`g ${key}`, () => go(to([path]))])),
      };
      const commands = new Map(
        Object.entries({ ...staying, ...(document.querySelector('[data-unsaved]') ? {} : leaving) }),
      );
      const command = commands.get(lastKey === 'g' ? `g ${event.key}` : event.key);
      lastKey = event.key;
      if (command) event.preventDefault();
      command?.();
    }
    addEventListener('keydown', onKey);
    return () => removeEventListener('keydown', onKey);
  }, [sections, mayCreate, showKeys]);
}

function Keys({ keys }: { keys: string }): VNode {
  return <span>{keys.split(' ').flatMap((key) => [<kbd key={key}>{key}</kbd>, ' '])}</span>;
}

export function KeysDialog({ sections, mayCreate, onClose }: Reach & { onClose: () => void }): VNode {
  const all: [string, string | false][] = [
    ...sections.map(({ title, key }): [string, string] => [title, `g ${key}`]),
    [t('Search'), '/'],
    [t('New job'), mayCreate && 'n'],
    [t('Next and previous row'), 'j k'],
    [t('Light or dark'), 't'],
  ];
  return (
    <Dialog title={t('Keyboard')} onClose={onClose}>
      <Facts of={all.map(([title, keys]) => [title, keys && <Keys key={keys} keys={keys} />])} />
      <div class="actions">
        <button type="button" class="primary" onClick={onClose}>
          {t('Close')}
        </button>
      </div>
    </Dialog>
  );
}
