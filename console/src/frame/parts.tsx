// Small parts of the frame.

import type { VNode } from 'preact';
import { useSyncExternalStore } from 'preact/compat';
import { cache, isRefusal } from '../api/reads';
import { language, sentence, switchLanguage } from '../lib/language';
import { t } from './words';

export function Brand(): VNode {
  return (
    <a class="brand" href="#/">
      <img src="console/icon.svg" alt="" />
      Tickline
    </a>
  );
}

/** It names the other language, in that language. */
export function LanguageButton(): VNode {
  return (
    <button type="button" class="small" lang={language === 'en' ? 'zh-CN' : 'en'} onClick={switchLanguage}>
      {language === 'en' ? '中文' : 'English'}
    </button>
  );
}

const follow = (listener: () => void): (() => void) => cache.getQueryCache().subscribe(listener);

function causeOfStaleness(): string | undefined {
  const states = cache.getQueryCache().findAll({ type: 'active' });
  const stale = states.find(({ state }) => state.error && state.data !== undefined && !isRefusal(state.error));
  return stale?.state.error?.message;
}

/** Shows while anything on the page is an old answer that could not be read again. */
export function StaleNotice(): VNode | null {
  const cause = useSyncExternalStore(follow, causeOfStaleness);
  if (!cause) return null;
  return (
    <div class="banner warn stale" role="alert">
      {t('This may be out of date. {cause}', { cause: sentence(cause) })}
    </div>
  );
}
