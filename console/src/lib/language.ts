import { IntlMessageFormat } from 'intl-messageformat';

export type Language = 'en' | 'zh-CN';

const wanted = localStorage.getItem('language') ?? navigator.language;

/** It holds for the life of the page, so a module may translate its constants. */
export const language: Language = wanted.startsWith('zh') ? 'zh-CN' : 'en';

/** For dates and numbers: the browser's own variant of the language, such as en-GB, if it has one. */
export const locale: string = navigator.language.startsWith(language.slice(0, 2)) ? navigator.language : language;

export function switchLanguage(): void {
  localStorage.setItem('language', language === 'en' ? 'zh-CN' : 'en');
  location.reload();
}

type Values = Record<string, string | number | null | undefined>;

/**
 * Makes a `t` for one part of the console, from its English messages and their Chinese.
 *
 * A message without a translation is a type error. One that is given values is in ICU's syntax, such as
 * `{count, plural, one {# job} other {# jobs}}`.
 */
export function translator<English extends string>(
  chinese: Record<English, string>,
): (message: English, values?: Values) => string {
  const formats = new Map<string, IntlMessageFormat>();
  return (message, values) => {
    const text = language === 'en' ? message : chinese[message];
    if (!values) return text;
    const format = formats.get(text) ?? new IntlMessageFormat(text, locale, undefined, { ignoreTag: true });
    formats.set(text, format);
    return String(format.format(values));
  };
}

export function sentence(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}
