import type { Schemas } from "@dunlin-im/client";
import { counted } from "../../shared/format.js";

export type Terms = Schemas["RetentionTerms"];
export type Setting = keyof Terms;

/** The units that the server reads, longest first. */
export const units = {
  y: { name: "year", seconds: 365 * 86_400 },
  d: { name: "day", seconds: 86_400 },
  h: { name: "hour", seconds: 3600 },
  m: { name: "minute", seconds: 60 },
  s: { name: "second", seconds: 1 },
};
export type Unit = keyof typeof units;

const fractions: Record<string, number> = { ms: 1e-3, µs: 1e-6, ns: 1e-9 };

/** Reads a duration as the server writes it, such as `30d` or `1h30m0s`. `never` is zero. */
export function secondsOf(duration: string): number {
  let seconds = 0;
  for (const [, count, unit = ""] of duration.matchAll(/([\d.]+)(\D+)/g)) {
    seconds += Number(count) * (fractions[unit] ?? units[unit as Unit].seconds);
  }
  return seconds;
}

/** Puts a length in the longest unit that divides it. */
export function inUnits(seconds: number): { count: number; unit: Unit } {
  const unit = (Object.keys(units) as Unit[]).find((unit) => seconds % units[unit].seconds === 0) ?? "s";
  return { count: seconds / units[unit].seconds, unit };
}

export function formatAge(seconds: number): string {
  const { count, unit } = inUnits(seconds);
  return counted(count, units[unit].name);
}

export const settings: Record<Setting, { label: string; never: string; hint: string }> = {
  cold_after: {
    label: "Move to cold storage after",
    never: "Never",
    hint: "It costs less there. Members still read, edit and search it.",
  },
  keep_at_least: {
    label: "Keep at least",
    never: "No minimum",
    hint: "Until then nothing destroys it, not even an erasure.",
  },
  delete_after: {
    label: "Delete after",
    never: "Never",
    hint: "It is hidden at once and then destroyed, unless it is under a legal hold.",
  },
};
export const settingNames = Object.keys(settings) as Setting[];

export function formatSetting(setting: Setting, duration: string): string {
  const seconds = secondsOf(duration);
  return seconds ? formatAge(seconds) : settings[setting].never;
}
