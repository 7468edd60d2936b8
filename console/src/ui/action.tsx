import { type ComponentChildren, Fragment, type VNode } from 'preact';
import { useRef, useState } from 'preact/hooks';
import { useCaller } from '../api/caller';
import type { Schema } from '../api/client';
import { refresh } from '../api/reads';
import { sentence } from '../lib/language';
import { t } from '../lib/words';
import { Dialog } from './dialog';
import { toast } from './toasts';
import { Prose } from './values';

interface ActionProps {
  label: string;
  /** The line that it acts on; null for all lines, and undefined for any that the caller operates. */
  line: string | null | undefined;
  /** The least role that may do it, `operator` by default. Others see no button. */
  needs?: Schema<'Role'>;
  /** Gets the dialog's named fields, and returns what to tell the person. What it throws is shown. */
  work: (fields: FormData) => Promise<string | undefined>;
  look?: 'primary' | 'danger';
  small?: boolean;
  wide?: boolean;
  disabled?: boolean;
  /** Hides the button when it no longer applies. An open dialog stays, with what was typed. */
  hidden?: boolean;
  /** False keeps the dialog from being confirmed, say until it has loaded its warning. */
  ready?: boolean;
  /** Tells it from its twins in other rows, for screen readers. */
  about?: string;
  /** The dialog's title, if it is not the label as a question. */
  title?: string;
  /** With it there is no button: the dialog is open from the start, and this is called when it closes. */
  onClose?: () => void;
  /** The dialog's button, if it is not the label. */
  submit?: string;
  /** A warning or fields, which a dialog shows first. They are drawn only while it is open. */
  children?: ComponentChildren;
}

/** A button that changes something. */
export function Action(props: ActionProps): VNode | null {
  const { label, look, about, children } = props;
  const [isAsking, setAsking] = useState(!!props.onClose);
  const [isBusy, setBusy] = useState(false);
  const [complaint, setComplaint] = useState('');
  const form = useRef<HTMLFormElement>(null);
  if (!useCaller().may(props.needs ?? 'operator', props.line)) return null;

  function close(): void {
    setAsking(false);
    props.onClose?.();
  }

  async function act(fields: FormData): Promise<void> {
    if (isBusy) return;
    setBusy(true);
    setComplaint('');
    try {
      const said = await props.work(fields);
      if (said) toast(said);
      close();
    } catch (error) {
      const message = error instanceof Error ? error.message : String(error);
      // A dialog stays open, with what was typed, unless it was closed meanwhile.
      if (children && form.current?.isConnected) setComplaint(message);
      else toast(message, 'bad');
    }
    setBusy(false);
    void refresh();
  }

  function press(event: MouseEvent): void {
    setComplaint('');
    if (children) setAsking(true);
    // By the second click of a double click, Pause may have turned into Resume.
    else if (event.detail < 2) void act(new FormData());
  }

  return (
    <Fragment>
      {!props.hidden && !props.onClose && (
        <button
          type="button"
          class={`${look ?? ''} ${props.small ? 'small' : ''}`}
          disabled={props.disabled}
          aria-disabled={isBusy}
          aria-label={about && `${label} ${about}`}
          onClick={press}
        >
          {label}
        </button>
      )}
      {isAsking && (
        <Dialog title={props.title ?? t('{action}?', { action: label })} wide={props.wide} onClose={close}>
          <form
            ref={form}
            class="stack"
            onSubmit={(event) => {
              event.preventDefault();
              void act(new FormData(event.currentTarget));
            }}
          >
            {children}
            {complaint && (
              <p class="complaint" role="alert">
                <Prose text={sentence(complaint)} />
              </p>
            )}
            <div class="actions">
              <button type="button" onClick={close}>
                {t('Back')}
              </button>
              <button type="submit" class={look ?? 'primary'} disabled={props.ready === false} aria-disabled={isBusy}>
                {props.submit ?? label}
              </button>
            </div>
          </form>
        </Dialog>
      )}
    </Fragment>
  );
}
