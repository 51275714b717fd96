import { DunlinError } from "@dunlin-im/client";

/** A failure, as a sentence for the user. */
export function explain(error: unknown): string {
  if (error instanceof DunlinError && error.code === "no_answer") return "The server cannot be reached.";
  const text = error instanceof Error ? error.message : String(error);
  return text.charAt(0).toUpperCase() + text.slice(1) + (/[.!?]$/.test(text) ? "" : ".");
}

export function formatBytes(bytes: number): string {
  const units = ["B", "KB", "MB", "GB", "TB", "PB"];
  const power = Math.min(Math.floor(Math.log10(Math.max(bytes, 1)) / 3), units.length - 1);
  return `${(bytes / 1000 ** power).toLocaleString(undefined, { maximumSignificantDigits: 3 })} ${units[power]}`;
}

/** Such as "1 reply" or "2,000 replies". */
export function counted(count: number, one: string, many = `${one}s`): string {
  return `${count.toLocaleString()} ${count === 1 ? one : many}`;
}

export const formatTime = new Intl.DateTimeFormat(undefined, { timeStyle: "short" }).format;
export const formatDateTime = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" }).format;
