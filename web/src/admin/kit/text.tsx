import { timeOf } from "@dunlin-im/client";
import { Copy } from "lucide";
import { IconButton } from "../../shared/controls.js";
import { formatDateTime } from "../../shared/format.js";
import { hashOf } from "../../shared/hooks.js";
import { attempt, toast } from "../../shared/states.js";

const formatExactly = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "long" }).format;

/** The moment of a `ts`, in the reader's time zone. */
export function When({ ts, exact }: { ts: string; exact?: boolean }) {
  const time = new Date(timeOf(ts));
  return (
    <time dateTime={time.toISOString()} title={formatExactly(time)}>
      {(exact ? formatExactly : formatDateTime)(time)}
    </time>
  );
}

/** When something was done, and by whom. */
export function Done({ ts, by }: { ts: string; by?: string }) {
  return (
    <>
      <When ts={ts} />
      <span class="aside">
        by <bdi>{by}</bdi>
      </span>
    </>
  );
}

export function UserLink({ id }: { id: string }) {
  return (
    <a href={hashOf("users", id)}>
      <bdi>{id}</bdi>
    </a>
  );
}

/** Text that is meant to be pasted elsewhere. */
export function Copyable({ label, text }: { label: string; text: string }) {
  const copy = async () => {
    if (!navigator.clipboard) throw new Error("this browser copies only over HTTPS: select the text to copy it");
    await navigator.clipboard.writeText(text);
    toast("Copied.");
  };
  return (
    <div class="copyable">
      <pre>{text}</pre>
      <IconButton icon={Copy} label={`Copy ${label}`} onClick={() => attempt(copy())} />
    </div>
  );
}

/** Has the browser download a URL, and stay on this page. */
export function save(url: string, name = ""): void {
  Object.assign(document.createElement("a"), { href: url, download: name }).click();
}

/** Makes a word of a code, such as "Rate limited" of `rate_limited`. */
export function spoken(code: string): string {
  return code.charAt(0).toUpperCase() + code.slice(1).replaceAll("_", " ");
}
