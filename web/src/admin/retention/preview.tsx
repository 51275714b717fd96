import type { Schemas } from "@dunlin-im/client";
import { useState } from "preact/hooks";
import { Button, Check } from "../../shared/controls.js";
import { Dialog, FormDialog } from "../../shared/dialog.js";
import { counted } from "../../shared/format.js";
import { useLoad } from "../../shared/hooks.js";
import { Problem, Spinner, toast } from "../../shared/states.js";
import { useApi } from "../api.js";
import { Facts, Note } from "../kit/page.js";
import type { Terms } from "./durations.js";
import { Timeline } from "./timeline.js";

export type Change = Schemas["RetentionChange"];

export function formatExtent({ messages, channels }: Schemas["Extent"], partial?: boolean): string {
  if (!messages && !partial) return "Nothing";
  return `${partial ? "At least " : ""}${counted(messages, "message")} in ${counted(channels, "channel")}`;
}

interface PreviewProps {
  change: Change;
  name: string;
  before: Terms;
  onSaved: () => void;
  onClose: () => void;
}

/** Has the server count what a change would do. `confirm` is sent only for a loss that the user saw and accepted. */
export function PreviewDialog({ change, name, before, onSaved, onClose }: PreviewProps) {
  const api = useApi();
  const [accepted, setAccepted] = useState(false);
  const title = `Change retention for ${name}?`;
  const { value: preview, error } = useLoad(
    (signal) => api.call("POST /v1/admin/retention/preview", { body: change, signal }),
    [],
  );
  const barred = preview?.needs_compliance && api.claims.role !== "compliance";
  if (!preview || barred) {
    return (
      <Dialog title={title} onClose={onClose}>
        <Problem error={barred ? "Only the compliance role can lower “Keep at least”." : error} />
        {!error && !barred && <Spinner label="Counting the messages that this affects" />}
        <div class="dialog-actions">
          <Button onClick={onClose}>Back</Button>
        </div>
      </Dialog>
    );
  }

  const { move, destroy, partial, holds, needs_confirm: destroys } = preview;
  const apply = async () => {
    if (destroys && !accepted) throw new Error("tick the box to confirm that these messages are to be destroyed");
    await api.call("PATCH /v1/admin/retention", { body: { ...change, confirm: destroys } });
    toast("Retention is changed.");
    onSaved();
  };
  return (
    <FormDialog
      title={title}
      action={destroys ? "Apply and destroy messages" : "Apply"}
      danger={destroys}
      onSubmit={apply}
      onClose={onClose}
    >
      <h3 class="soft small">Now</h3>
      <Timeline terms={before} label="Now" />
      <h3 class="soft small">After the change</h3>
      <Timeline terms={preview.terms} label="After the change" />
      <Facts
        of={{
          "Moves to cold": formatExtent(move, partial),
          "Destroyed now": <strong>{formatExtent(destroy, partial)}</strong>,
          "Some kept by holds": holds?.join(", "),
        }}
      />
      {destroys && (
        <>
          <Note warns>
            Members lose these messages at once, with their files. They do not come back if you raise the setting again.
          </Note>
          <Check label="I understand that this cannot be undone" checked={accepted} onChange={setAccepted} />
        </>
      )}
    </FormDialog>
  );
}
