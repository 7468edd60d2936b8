import type { VNode } from 'preact';
import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { Mounted } from './code-mirror';

export interface EditorProps {
  /** For screen readers. */
  label: string;
  /** Its element of this id passes the focus on, and a click on a label for it does too. */
  id?: string;
  /** With a name, a form around it gets its text as that field. */
  name?: string;
  syntax: 'json' | 'shell' | 'plain';
  /** Its text at first. Give it another `key` to start again. */
  initial: string;
  /** An edited text keeps the kind of line end that it had. */
  onChange?: (text: string) => void;
  /** What is wrong with the text, for screen readers. It is also marked. */
  complaint?: string;
}

export function Editor(props: EditorProps): VNode {
  const { label, id, name, complaint } = props;
  const box = useRef<HTMLDivElement>(null);
  const host = useRef<HTMLDivElement>(null);
  const field = useRef<HTMLInputElement>(null);
  const [{ syntax, initial }] = useState(props);
  const [editor, setEditor] = useState<Mounted | 'loading' | 'unreachable'>('loading');
  const latest = useRef({ text: initial, props });
  latest.current.props = props;

  const [onChange] = useState(() => (text: string): void => {
    latest.current.text = text;
    if (field.current) field.current.value = text;
    latest.current.props.onChange?.(text);
  });

  useEffect(() => {
    const mounted = import('./code-mirror').then(
      ({ mount }) => host.current && mount(host.current, { syntax, initial, onChange }),
      () => null,
    );
    void mounted.then((made) => setEditor(made ?? 'unreachable'));
    return () => void mounted.then((made) => made?.destroy());
  }, [syntax, initial, onChange]);

  useLayoutEffect(() => {
    if (typeof editor === 'string') return;
    // An id cannot be referred to from inside a shadow root.
    editor.describe({ 'aria-label': label, 'aria-invalid': String(!!complaint), 'aria-description': complaint ?? '' });
  }, [editor, label, complaint]);

  useLayoutEffect(() => {
    const element = box.current;
    if (!element || typeof editor === 'string') return;
    const labels = id ? [...document.querySelectorAll(`label[for="${CSS.escape(id)}"]`)] : [];
    const ending = new AbortController();
    element.addEventListener('focus', editor.focus, ending);
    for (const found of labels) found.addEventListener('click', editor.focus, ending);
    if (document.activeElement === element) editor.focus();
    return () => ending.abort();
  }, [editor, id]);

  // If its code cannot be fetched, as after an upgrade, the text can still be edited.
  if (editor === 'unreachable') {
    return (
      <textarea
        id={id}
        name={name}
        rows={5}
        aria-label={label}
        aria-invalid={!!complaint}
        defaultValue={initial}
        onInput={(event) => onChange(event.currentTarget.value)}
      />
    );
  }
  return (
    <div ref={box} id={id} class={complaint ? 'editor wrong' : 'editor'} tabIndex={-1} aria-busy={editor === 'loading'}>
      <div ref={host} />
      {name && <input ref={field} type="hidden" name={name} value={latest.current.text} />}
    </div>
  );
}
