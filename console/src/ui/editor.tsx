import type { VNode } from 'preact';

export interface EditorProps {
  /** For screen readers. */
  label: string;
  id?: string;
  /** With a name, a form around it gets its text as that field. */
  name?: string;
  syntax: 'json' | 'shell' | 'plain';
  /** Its text at first. Give it another `key` to start again. */
  initial: string;
  onChange?: (text: string) => void;
}

export function Editor({ label, id, name, initial, onChange }: EditorProps): VNode {
  return (
    <textarea
      aria-label={label}
      id={id}
      name={name}
      defaultValue={initial}
      onInput={(e) => onChange?.(e.currentTarget.value)}
    />
  );
}
