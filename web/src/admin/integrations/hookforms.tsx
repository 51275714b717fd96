import type { ChatEvent, Schemas } from "@dunlin-im/client";
import { useState } from "preact/hooks";
import { Check } from "../../shared/controls.js";
import { FormDialog } from "../../shared/dialog.js";
import { toast } from "../../shared/states.js";
import { useApi } from "../api.js";
import { TextField, useDraft } from "../kit/forms.js";
import { ChannelsField, formatIds, parseChannelIds } from "../kit/ids.js";
import { spoken } from "../kit/text.js";

export interface HookDialogProps<Hook> {
  hook: Hook;
  /** Given the answer, which has a secret if that is new. */
  onSaved: (answer: { secret?: string }) => void;
  onClose: () => void;
}

const eventTypes: ChatEvent["type"][] = [
  "message",
  "message_edited",
  "message_deleted",
  "reaction_added",
  "reaction_removed",
  "pin_added",
  "pin_removed",
  "channel_created",
  "channel_updated",
  "channel_deleted",
  "members_added",
  "member_updated",
  "member_removed",
];

const urlField = { label: "URL", type: "url", required: true, placeholder: "https://example.com/dunlin" } as const;

export function WebhookDialog({ hook, onSaved, onClose }: HookDialogProps<Schemas["Webhook"] | undefined>) {
  const api = useApi();
  const [draft, set] = useDraft({
    url: hook?.url ?? "",
    everyType: !hook?.event_types?.length,
    types: hook?.event_types ?? ["message"],
    channels: formatIds(hook?.channel_ids),
    temporaryText: hook?.temporary_text ?? false,
  });
  const save = async () => {
    if (!draft.everyType && !draft.types.length) throw new Error("choose at least one type of event");
    const body = {
      url: draft.url,
      event_types: draft.everyType ? [] : draft.types,
      channel_ids: parseChannelIds(draft.channels),
      temporary_text: draft.temporaryText,
    };
    onSaved(
      await (hook
        ? api.call("PATCH /v1/admin/webhooks/{webhook_id}", { path: { webhook_id: hook.id }, body })
        : api.call("POST /v1/admin/webhooks", { body })),
    );
  };
  const toggle = (type: string, on: boolean) =>
    set("types")(on ? [...draft.types, type] : draft.types.filter((other) => other !== type));
  return (
    <FormDialog title={hook ? "Edit a webhook" : "Add a webhook"} action="Save" onSubmit={save} onClose={onClose}>
      <TextField {...urlField} value={draft.url} onChange={set("url")} />
      <ChannelsField
        label="Channels"
        hint="Their ids. With none, it gets all, direct messages too."
        value={draft.channels}
        onChange={set("channels")}
      />
      <Check label="Send every type of event" checked={draft.everyType} onChange={set("everyType")} />
      {!draft.everyType && (
        <fieldset class="choices short" aria-label="Types of event">
          {eventTypes.map((type) => (
            <Check
              key={type}
              label={spoken(type)}
              checked={draft.types.includes(type)}
              onChange={(on) => toggle(type, on)}
            />
          ))}
        </fieldset>
      )}
      <Check
        label="Include the text of temporary chats"
        hint="Your receiver may then keep what members expect to vanish."
        checked={draft.temporaryText}
        onChange={set("temporaryText")}
      />
    </FormDialog>
  );
}

export function ReplayDialog({ hook, onSaved, onClose }: HookDialogProps<Schemas["Webhook"]>) {
  const api = useApi();
  const [from, setFrom] = useState("");
  const replay = async () => {
    const body = { from: String(new Date(from).getTime() / 1000) };
    onSaved(await api.call("POST /v1/admin/webhooks/{webhook_id}/replay", { path: { webhook_id: hook.id }, body }));
    toast("The replay has started.");
  };
  return (
    <FormDialog title="Replay events" action="Replay" onSubmit={replay} onClose={onClose}>
      <p>Every event from this time on is sent again. Earlier ones that are still waiting are never sent.</p>
      <TextField
        label="From"
        hint="In your own time zone, within the last 7 days."
        type="datetime-local"
        required
        value={from}
        onChange={setFrom}
      />
    </FormDialog>
  );
}

export function SendHookDialog({ hook, onSaved, onClose }: HookDialogProps<Schemas["SendHookSettings"] | undefined>) {
  const api = useApi();
  const [{ url, timeout, allows }, set] = useDraft({
    url: hook?.url ?? "",
    timeout: String(hook?.timeout_ms ?? 2000),
    allows: hook?.allow_on_failure ?? false,
  });
  const body = { url, timeout_ms: Number(timeout), allow_on_failure: allows };
  return (
    <FormDialog
      title="Before-send hook"
      action="Save"
      onSubmit={() => api.call("PUT /v1/admin/send-hook", { body }).then(onSaved)}
      onClose={onClose}
    >
      <TextField {...urlField} value={url} onChange={set("url")} />
      <TextField
        label="Time to answer, in milliseconds"
        type="number"
        min={1}
        max={5000}
        required
        value={timeout}
        onChange={set("timeout")}
      />
      <Check
        label="Let messages through if the hook fails"
        hint="Otherwise nobody can send or edit while it is down."
        checked={allows}
        onChange={set("allows")}
      />
    </FormDialog>
  );
}
