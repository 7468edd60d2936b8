// The part of `Editor` that is fetched when one is first drawn.

import { history, historyKeymap, standardKeymap } from '@codemirror/commands';
import { json } from '@codemirror/lang-json';
import {
  bracketMatching,
  HighlightStyle,
  indentOnInput,
  StreamLanguage,
  syntaxHighlighting,
} from '@codemirror/language';
import { shell } from '@codemirror/legacy-modes/mode/shell';
import { Compartment } from '@codemirror/state';
import { EditorView, highlightSpecialChars, keymap, lineNumbers } from '@codemirror/view';
import { tags } from '@lezer/highlight';

const SYNTAXES = { json: [json(), indentOnInput()], shell: StreamLanguage.define(shell), plain: [] };

/** The page's colours reach into a shadow root, so one look serves both themes. */
const LOOK = [
  EditorView.theme({
    '&': { maxHeight: '360px' },
    '&.cm-focused': { outline: 'none' },
    '.cm-scroller': { font: '12px / 1.6 var(--mono)', overflow: 'auto' },
    '.cm-content': { minHeight: '92px', padding: '7px 0', caretColor: 'var(--text) !important' },
    '.cm-gutters': { color: 'var(--muted)', backgroundColor: 'transparent', border: 'none' },
    '.cm-specialChar': { color: 'var(--bad)' },
  }),
  syntaxHighlighting(
    HighlightStyle.define([
      { tag: [tags.propertyName, tags.keyword, tags.standard(tags.variableName)], color: 'var(--accent)' },
      { tag: tags.string, color: 'var(--good)' },
      { tag: [tags.number, tags.bool, tags.null, tags.definition(tags.variableName)], color: 'var(--warn)' },
      { tag: [tags.comment, tags.meta], color: 'var(--muted)' },
    ]),
  ),
];

/** Left to itself, Chromium gives what replaces coloured text an inline style, which the page's policy forbids. */
function typeOver(event: InputEvent, view: EditorView): boolean {
  // In a shadow root it gives the event no target ranges, but has a selection there, as other browsers do not.
  const selected = (view.root as Partial<Document>).getSelection?.();
  const range = selected?.rangeCount ? selected.getRangeAt(0) : undefined;
  if (event.inputType !== 'insertText' || event.data === null || !range || range.collapsed) return false;
  const from = view.posAtDOM(range.startContainer, range.startOffset);
  const to = view.posAtDOM(range.endContainer, range.endOffset);
  const insert = view.state.toText(event.data);
  const selection = { anchor: from + insert.length };
  view.dispatch({ changes: { from, to, insert }, selection, scrollIntoView: true, userEvent: 'input.type' });
  return true;
}

interface Settings {
  syntax: keyof typeof SYNTAXES;
  initial: string;
  onChange: (text: string) => void;
}

export interface Mounted {
  focus: () => void;
  /** Sets attributes of the element that takes the typing. */
  describe: (attributes: Record<string, string>) => void;
  destroy: () => void;
}

/** Only in a shadow root does CodeMirror do without `<style>`, which the page's policy forbids. */
export function mount(host: HTMLElement, { syntax, initial, onChange }: Settings): Mounted {
  const root = host.shadowRoot ?? host.attachShadow({ mode: 'open' });
  const described = new Compartment();
  const lineEnd = /\r?\n/.exec(initial)?.[0] ?? '\n';
  const view = new EditorView({
    root,
    parent: root,
    doc: initial,
    extensions: [
      LOOK,
      SYNTAXES[syntax],
      lineNumbers(),
      history(),
      bracketMatching(),
      highlightSpecialChars(),
      EditorView.lineWrapping,
      // Neither binds Tab or Escape, which stay the page's.
      keymap.of([...standardKeymap, ...historyKeymap]),
      EditorView.domEventHandlers({ beforeinput: typeOver }),
      described.of([]),
      EditorView.updateListener.of(({ docChanged, state: { doc } }) => {
        if (docChanged) onChange(doc.eq(first) ? initial : doc.sliceString(0, doc.length, lineEnd));
      }),
    ],
  });
  const first = view.state.doc;
  return {
    focus: () => view.focus(),
    describe: (attributes) =>
      view.dispatch({
        effects: described.reconfigure(EditorView.contentAttributes.of({ tabindex: '0', ...attributes })),
      }),
    destroy: () => view.destroy(),
  };
}
