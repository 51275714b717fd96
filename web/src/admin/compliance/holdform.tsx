import type { Schemas } from "@dunlin-im/client";
import { useState } from "preact/hooks";
import { Check } from "../../shared/controls.js";
import { FormDialog } from "../../shared/dialog.js";
import { toast } from "../../shared/states.js";
import { useApi } from "../api.js";
import { TextField, useDraft } from "../kit/forms.js";
import { Note } from "../kit/page.js";
import { CoverageField, DateFields, draftOf, NameFields, namesOf, type ScopeDraft, scopeOf } from "./scope.js";

type Hold = Schemas["Hold"];
type Amendment = Schemas["HoldAmendment"];

const without = (these: string[] = [], those: string[] = []) => these.filter((id) => !those.includes(id));

/** A date that was not touched is left as it is, since it may have a time of day that the form does not show. */
function amendmentOf(hold: Hold, draft: ScopeDraft): Amendment {
  const [was, scope] = [draftOf(hold), scopeOf(draft)];
  const date = (end: "from" | "to") => (draft[end] === was[end] ? undefined : (scope[end] ?? "0"));
  const dates = { from: date("from"), to: date("to") };
  if (draft.all) return { all: true, ...dates };
  return {
    all: false,
    add_users: without(scope.users, hold.users),
    remove_users: without(hold.users, scope.users),
    add_channels: without(scope.channels, hold.channels),
    remove_channels: without(hold.channels, scope.channels),
    ...dates,
  };
}

/** Says what a draft would stop covering. */
function lossesOf(hold: Hold, draft: ScopeDraft): string[] {
  const was = draftOf(hold);
  const { users, channels } = namesOf(draft);
  return [
    ...(was.all && !draft.all ? ["the rest of the workspace"] : []),
    ...(draft.all ? [] : [...without(hold.users, users), ...without(hold.channels, channels).map((id) => `#${id}`)]),
    ...(draft.from > was.from ? [`what was sent before ${draft.from}`] : []),
    ...(draft.to && (!was.to || draft.to < was.to) ? [`what is sent after ${draft.to}`] : []),
  ];
}

/** Places a hold, or amends the one given. */
export function HoldDialog({ hold, onSaved, onClose }: { hold?: Hold; onSaved: () => void; onClose: () => void }) {
  const api = useApi();
  const [matter, setMatter] = useState("");
  const [draft, set] = useDraft(draftOf(hold ?? {}));
  const [accepted, accept] = useState("");
  const losses = hold ? lossesOf(hold, draft).join(", ") : "";
  const save = async () => {
    if (losses && losses !== accepted) throw new Error("tick the box to confirm that the hold is to cover less");
    await (hold
      ? api.call("PATCH /v1/admin/holds/{matter}", { path: { matter: hold.matter }, body: amendmentOf(hold, draft) })
      : api.call("POST /v1/admin/holds", { body: { matter: matter.trim(), ...scopeOf(draft) } }));
    toast("The hold is in force.");
    onSaved();
  };
  return (
    <FormDialog
      title={hold ? `Amend ${hold.matter}` : "Place a legal hold"}
      action={hold ? "Amend the hold" : "Place the hold"}
      danger={Boolean(losses)}
      onSubmit={save}
      onClose={onClose}
    >
      {!hold && (
        <TextField label="Matter" required placeholder="Its name or number" value={matter} onChange={setMatter} />
      )}
      <CoverageField draft={draft} set={set} />
      {!draft.all && <NameFields draft={draft} set={set} />}
      <DateFields draft={draft} set={set} />
      {losses && (
        <>
          <Note warns>
            The hold will no longer cover <bdi>{losses}</bdi>. Whatever of that is due for deletion or erasure is
            destroyed within moments.
          </Note>
          <Check
            label="I understand that this cannot be undone"
            checked={accepted === losses}
            onChange={(checked) => accept(checked ? losses : "")}
          />
        </>
      )}
    </FormDialog>
  );
}
