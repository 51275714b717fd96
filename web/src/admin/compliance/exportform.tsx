import type { Schemas } from "@dunlin-im/client";
import { useState } from "preact/hooks";
import { FormDialog } from "../../shared/dialog.js";
import { useLoad } from "../../shared/hooks.js";
import { Problem } from "../../shared/states.js";
import { type Api, useApi } from "../api.js";
import { SelectField, TextField, useDraft } from "../kit/forms.js";
import { WhoIs } from "../kit/ids.js";
import { DateFields, datesOf, draftOf, NameFields, scopeOf } from "./scope.js";

type Format = Schemas["ExportRequest"]["format"];

export const formats: Record<Format, [name: string, use: string]> = {
  html: ["HTML", "to read and print"],
  rsmf: ["RSMF", "for review platforms"],
  csv: ["CSV", "for spreadsheets"],
  jsonl: ["JSON Lines", "for programs"],
  parquet: ["Parquet", "for analytics"],
};

/** It starts the value of each hold among the things to export. */
const ofHold = "hold:";

async function mattersInForce(api: Api, signal: AbortSignal): Promise<string[]> {
  const matters: string[] = [];
  let cursor: string | undefined;
  do {
    const page = await api.call("GET /v1/admin/holds", { query: { cursor, limit: 1000 }, signal });
    matters.push(...page.holds.filter((hold) => !hold.released_ts).map((hold) => hold.matter));
    cursor = page.has_more ? page.next_cursor : undefined;
  } while (cursor);
  return matters;
}

export function ExportDialog(props: { hold?: string; onStarted: () => void; onClose: () => void }) {
  const api = useApi();
  const matters = useLoad((signal) => mattersInForce(api, signal), []);
  const [subject, setSubject] = useState(props.hold ? ofHold + props.hold : "some");
  const [draft, set] = useDraft(draftOf({}));
  const [{ format, zone, person }, choose] = useDraft({ format: "html" as Format, zone: "UTC", person: "" });
  const user = person.trim();

  const scope = () => {
    if (subject.startsWith(ofHold)) return { hold: subject.slice(ofHold.length), ...datesOf(draft) };
    if (subject === "access") return { access_request: true, users: [user], ...datesOf(draft) };
    return scopeOf({ ...draft, all: subject === "all" });
  };
  const start = async () => {
    await api.call("POST /v1/admin/exports", { body: { format, time_zone: zone, ...scope() } });
    props.onStarted();
  };
  const held = matters.value ?? (props.hold ? [props.hold] : []);
  const zones = [...new Set(["UTC", ...Intl.supportedValuesOf("timeZone")])];
  return (
    <FormDialog title="New export" action="Start the export" onSubmit={start} onClose={props.onClose}>
      <SelectField
        label="What to export"
        hint={subject.startsWith(ofHold) ? "All that the hold covers. Dates can only narrow it." : undefined}
        value={subject}
        onChange={setSubject}
        options={[
          ["some", "Certain users and channels"],
          ...held.map((matter) => [ofHold + matter, `Legal hold: ${matter}`] as const),
          ["access", "One person’s own data (an access request)"],
          ["all", "The whole workspace"],
        ]}
      />
      <Problem error={matters.error} retry={matters.reload} />
      {subject === "some" && <NameFields draft={draft} set={set} />}
      {subject === "access" && (
        <div class="field">
          <TextField
            label="User id"
            hint="Only what they wrote and what is kept about them. Nobody else’s messages."
            required
            value={person}
            onChange={choose("person")}
          />
          <WhoIs ids={user ? [user] : []} />
        </div>
      )}
      <DateFields draft={draft} set={set} />
      <div class="fields">
        <SelectField
          label="Format"
          value={format}
          onChange={choose("format")}
          options={Object.entries(formats).map(([format, words]) => [format as Format, words.join(", ")])}
        />
        <SelectField
          label="Write times in"
          value={zone}
          onChange={choose("zone")}
          options={zones.map((zone) => [zone, zone.replaceAll("_", " ")])}
        />
      </div>
    </FormDialog>
  );
}
