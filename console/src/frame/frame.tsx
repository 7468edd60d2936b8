// What stands around every page.

import type { VNode } from 'preact';
import { Suspense } from 'preact/compat';
import { useCallback, useErrorBoundary, useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks';
import { useCaller } from '../api/caller';
import type { Schema } from '../api/client';
import { to, useAddress } from '../lib/address';
import { words } from '../lib/codes';
import { switchTheme } from '../lib/theme';
import { ZONE } from '../lib/time';
import { Loading } from '../ui/loaded';
import { KeysDialog, useShortcuts } from './keyboard';
import { Brand, LanguageButton, StaleNotice } from './parts';
import { MENU, pageAt } from './routes';
import { t } from './words';

/** Lines on which the caller has the same rights share a sentence. */
function describe(rights: Schema<'Right'>[]): string[] {
  const alike = Map.groupBy(rights, ({ role, line, payloads }) => [role, !line, payloads].join());
  return [...alike.values()].map((group) => {
    const line = group.map((right) => right.line).join(', ');
    const reach = t(line ? '{role} of {line}' : '{role} of all lines', { role: words(group[0]?.role ?? ''), line });
    return group[0]?.payloads ? reach : reach + t(', without payloads');
  });
}

function Page({ path }: { path: string[] }): VNode {
  const [error] = useErrorBoundary((thrown) => reportError(thrown));
  if (!error) return <Suspense fallback={<Loading />}>{pageAt(path)}</Suspense>;
  return (
    <div class="empty failure" role="alert">
      <strong>{t('This page could not be shown')}</strong>
      <p>
        {String(error)} {t('If Tickline was upgraded meanwhile, a reload mends it.')}
      </p>
      <button type="button" onClick={() => location.reload()}>
        {t('Reload')}
      </button>
    </div>
  );
}

export function Frame({ onSignOut }: { onSignOut?: () => void }): VNode {
  const [caller, { path }, main] = [useCaller(), useAddress(), useRef<HTMLElement>(null)];
  const [showsKeys, setShowsKeys] = useState(false);
  const [openAt, setOpenAt] = useState<string | null>(null);
  const menu = useMemo(() => MENU.map((group) => group.filter(({ isFor }) => isFor?.(caller) ?? true)), [caller]);
  const reach = useMemo(() => ({ sections: menu.flat(), mayCreate: caller.may('operator') }), [menu, caller]);
  useShortcuts(
    reach,
    useCallback(() => setShowsKeys(true), []),
  );

  const here = to(path);
  // biome-ignore lint/correctness/useExhaustiveDependencies: each new page starts at its top, with the menu shut
  useLayoutEffect(() => {
    main.current?.focus({ preventScroll: true });
    scrollTo(0, 0);
    setOpenAt(null);
  }, [here]);

  const isOpen = openAt === here;
  return (
    <div class="frame">
      <aside class={isOpen ? 'open' : undefined}>
        <button type="button" class="skip" onClick={() => main.current?.focus()}>
          {t('Skip to the page')}
        </button>
        <div class="top">
          <Brand />
          <button type="button" class="menu" aria-expanded={isOpen} onClick={() => setOpenAt(isOpen ? null : here)}>
            {t('Menu')}
          </button>
        </div>
        <nav aria-label={t('Sections')}>
          {menu.map((group) => (
            <div key={group[0]?.path}>
              {group.map((section) => (
                <a
                  key={section.path}
                  href={to([section.path])}
                  aria-current={section.path === path[0] ? 'page' : undefined}
                >
                  {section.title}
                </a>
              ))}
            </div>
          ))}
        </nav>
        <footer>
          <div>
            <b>{caller.me.name.replace(/^(token|user):/, '')}</b>
            {[...describe(caller.rights), t('Times in {zone}', { zone: ZONE })].map((text) => (
              <div key={text} class="muted">
                {text}
              </div>
            ))}
          </div>
          <div class="actions">
            <button type="button" class="small" onClick={switchTheme}>
              {t('Theme')}
            </button>
            <LanguageButton />
            <button type="button" class="small" onClick={() => setShowsKeys(true)}>
              {t('Keys')}
            </button>
            {onSignOut && (
              <button type="button" class="small" onClick={onSignOut}>
                {t('Sign out')}
              </button>
            )}
          </div>
        </footer>
      </aside>
      <main ref={main} tabIndex={-1}>
        <StaleNotice />
        <Page key={here} path={path} />
      </main>
      {showsKeys && <KeysDialog {...reach} onClose={() => setShowsKeys(false)} />}
    </div>
  );
}
