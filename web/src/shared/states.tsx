import { CircleAlert, type IconNode } from "lucide";
import type { ComponentChildren } from "preact";
import { useEffect, useState } from "preact/hooks";
import { Button, Icon } from "./controls.js";
import { explain } from "./format.js";

export function Spinner({ label = "Loading" }: { label?: string }) {
  return <span class="spinner" role="progressbar" aria-label={label} />;
}

/** Fills a place that has nothing to show, and says what to do about it. */
export function Empty({ icon, title, children }: { icon: IconNode; title: string; children?: ComponentChildren }) {
  return (
    <div class="notice">
      <Icon of={icon} size={24} />
      <h2>{title}</h2>
      {children}
    </div>
  );
}

/** Shows a failure, if there is one. */
export function Problem({ error, retry }: { error: unknown; retry?: () => void }) {
  if (!error) return null;
  return (
    <div class="problem" role="alert">
      <Icon of={CircleAlert} />
      <p class="grow">{explain(error)}</p>
      {retry && <Button onClick={retry}>Try again</Button>}
    </div>
  );
}

const toastMs = 5000;
let showToast = (_toast: { text: string }) => {};

/** Tells the user something briefly. */
export function toast(text: string): void {
  showToast({ text });
}

/** Tells the user if something that they asked for fails. */
export function attempt(action: Promise<unknown>): void {
  action.catch((error: unknown) => toast(explain(error)));
}

export function Toasts() {
  const [shown, show] = useState<{ text: string }>();
  showToast = show;
  useEffect(() => {
    const timer = shown && setTimeout(() => show(undefined), toastMs);
    return () => clearTimeout(timer);
  }, [shown]);
  return (
    <div class="toasts" role="status">
      {shown && <p class="toast">{shown.text}</p>}
    </div>
  );
}
