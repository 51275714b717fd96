import { X } from "lucide";
import type { ComponentChildren } from "preact";
import { useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import { Button, IconButton } from "./controls.js";
import { Problem } from "./states.js";

interface DialogProps {
  title: string;
  onClose: () => void;
  children?: ComponentChildren;
}

/** A modal dialog, open for as long as it is rendered. Focus starts on its first field, and goes back afterwards. */
export function Dialog({ title, onClose, children }: DialogProps) {
  const dialog = useRef<HTMLDialogElement>(null);
  const id = useId();
  useLayoutEffect(() => {
    const opener = document.activeElement;
    const element = dialog.current;
    element?.showModal();
    element?.querySelector<HTMLElement>("input:not([type=radio]), textarea, select")?.focus();
    return () => {
      element?.close();
      if (opener instanceof HTMLElement) opener.focus();
    };
  }, []);
  return (
    <dialog ref={dialog} class="dialog" aria-labelledby={id} onClose={() => dialog.current?.isConnected && onClose()}>
      <div class="stack">
        <div class="row">
          <h2 id={id} class="grow">
            {title}
          </h2>
          <IconButton icon={X} label="Close" onClick={onClose} />
        </div>
        {children}
      </div>
    </dialog>
  );
}

interface FormDialogProps extends DialogProps {
  /** The label of the button that submits. */
  action: string;
  danger?: boolean;
  /** The dialog closes if this succeeds, and shows the failure if not. */
  onSubmit: () => Promise<unknown>;
}

export function FormDialog({ action, danger, onSubmit, children, ...dialog }: FormDialogProps) {
  const [state, setState] = useState<{ busy?: boolean; error?: unknown }>({});
  const submit = async (event: Event) => {
    event.preventDefault();
    if (state.busy) return;
    setState({ busy: true });
    try {
      await onSubmit();
      dialog.onClose();
    } catch (error) {
      setState({ error });
    }
  };
  return (
    <Dialog {...dialog}>
      <form class="stack" onSubmit={submit}>
        {children}
        <Problem error={state.error} />
        <div class="dialog-actions">
          <Button onClick={dialog.onClose}>Cancel</Button>
          <Button type="submit" kind={danger ? "danger" : "primary"} aria-busy={state.busy}>
            {action}
          </Button>
        </div>
      </form>
    </Dialog>
  );
}
