import { type Schemas, timeOf } from "@dunlin-im/client";
import { SelectField, TextField } from "../kit/forms.js";
import { ChannelsField, formatIds, parseChannelIds, parseIds, UsersField } from "../kit/ids.js";

export type Scope = Pick<Schemas["Hold"], "all" | "users" | "channels" | "from" | "to">;

/** A scope as it is being typed. Its dates are whole days in UTC, as on the command line. */
export interface ScopeDraft {
  all: boolean;
  users: string;
  channels: string;
  from: string;
  to: string;
}

const daySeconds = 86_400;

/** Drops the fraction, so that the last microsecond of a day cannot round into the next. */
const dateOf = (ts: string) => new Date(timeOf(ts.replace(/\..*/, "")));
const dayOf = (ts?: string) => (ts ? dateOf(ts).toISOString().slice(0, 10) : "");

const startOfDay = (day: string) => (day ? `${Date.parse(day) / 1000}.000000` : undefined);
const endOfDay = (day: string) => (day ? `${Date.parse(day) / 1000 + daySeconds - 1}.999999` : undefined);

export function draftOf({ all = false, users, channels, from, to }: Scope): ScopeDraft {
  return { all, users: formatIds(users), channels: formatIds(channels), from: dayOf(from), to: dayOf(to) };
}

export function namesOf(draft: ScopeDraft) {
  return { users: parseIds(draft.users), channels: parseChannelIds(draft.channels) };
}

/** Throws if it names nothing, which an export would take for the whole workspace. */
export function scopeOf(draft: ScopeDraft): Scope {
  if (draft.all) return { all: true, ...datesOf(draft) };
  const { users, channels } = namesOf(draft);
  if (!users.length && !channels.length) throw new Error("name at least one user or channel");
  return { users, channels, ...datesOf(draft) };
}

export function datesOf({ from, to }: Pick<ScopeDraft, "from" | "to">): Scope {
  return { from: startOfDay(from), to: endOfDay(to) };
}

interface DraftProps<Draft> {
  draft: Draft;
  set: <Key extends keyof Draft>(key: Key) => (value: Draft[Key]) => void;
}

export function CoverageField({ draft, set }: DraftProps<ScopeDraft>) {
  return (
    <SelectField
      label="Covers"
      hint={draft.all ? undefined : "All that each user sent or received, and all of each channel."}
      value={draft.all ? "all" : "some"}
      onChange={(value) => set("all")(value === "all")}
      options={[
        ["some", "Certain users and channels"],
        ["all", "The whole workspace"],
      ]}
    />
  );
}

export function NameFields({ draft, set }: DraftProps<ScopeDraft>) {
  return (
    <>
      <UsersField label="Users" value={draft.users} onChange={set("users")} />
      <ChannelsField label="Channels" value={draft.channels} onChange={set("channels")} />
    </>
  );
}

export function DateFields({ draft, set }: DraftProps<Pick<ScopeDraft, "from" | "to">>) {
  const day = { type: "date", min: "1970-01-02", max: "2199-12-31" } as const;
  return (
    <div class="fields">
      <TextField {...day} label="From (UTC)" hint="Empty: from the start." value={draft.from} onChange={set("from")} />
      <TextField
        {...day}
        min={draft.from || day.min}
        label="To (UTC)"
        hint="That day is included. Empty: no end."
        value={draft.to}
        onChange={set("to")}
      />
    </div>
  );
}

const shownNames = 8;

export function Covered({ scope: { all, users = [], channels = [] } }: { scope: Scope }) {
  const names = [...users, ...channels.map((id) => `#${id}`)];
  if (all || !names.length) return <>The whole workspace</>;
  return (
    <ul class="chips bare-list">
      {names.slice(0, shownNames).map((name) => (
        <li key={name}>
          <bdi>{name}</bdi>
        </li>
      ))}
      {names.length > shownNames && <li title={names.join(", ")}>and {names.length - shownNames} more</li>}
    </ul>
  );
}

export function formatDates({ from, to }: Scope): string {
  const format = (ts: string, whole: typeof startOfDay) =>
    dateOf(ts).toLocaleString(undefined, {
      timeZone: "UTC",
      dateStyle: "medium",
      timeStyle: whole(dayOf(ts)) === ts ? undefined : "long",
    });
  const [first, last] = [from && format(from, startOfDay), to && format(to, endOfDay)];
  if (first) return last ? `${first} to ${last}` : `From ${first}`;
  return last ? `Until ${last}` : "All dates";
}
