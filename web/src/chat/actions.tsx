import type { Message } from "@dunlin-im/client";
import { Flag, Link, MessageSquareText, Pencil, Pin, PinOff, SmilePlus, Trash2 } from "lucide";
import { useMemo, useState } from "preact/hooks";
import { Button, IconButton } from "../shared/controls.js";
import { Dialog, FormDialog } from "../shared/dialog.js";
import { attempt, Problem, toast } from "../shared/states.js";
import { channelHash, useServices } from "./context.js";
import { Draft } from "./draft.js";
import { Editor } from "./editor.js";
import { TextField } from "./fields.js";
import { useNames } from "./people.js";
import { useRoom } from "./room.js";

export type Action = "react" | "edit" | "delete" | "report";

interface Props {
  message: Message;
  onClose: () => void;
}

const emojis = "👍 👎 ❤️ 😂 😊 😮 😢 😅 🤔 😍 😎 🙃 🙏 👏 🙌 👋 💪 👌 🤝 👀 🎉 🔥 🚀 💯 ✅ ❌ ❓ ⚠️ 💡 ⭐ ☕ 🐛".split(
  " ",
);

export function Toolbar({
  message,
  inThread,
  onAction,
}: {
  message: Message;
  inThread?: boolean;
  onAction: (action: Action) => void;
}) {
  const { client, me, moderates } = useServices();
  const { channel, writable } = useRoom();
  const { ts = "", user_id, pinned_by, thread_ts } = message;
  const mine = user_id === me;
  // The server has forgotten a temporary message by the time that anyone could act on it.
  if (channel.temporary) return null;
  const copyLink = async () => {
    await navigator.clipboard.writeText(`${location.origin}/${channelHash(channel.id, "messages", ts)}`);
    toast("Link copied.");
  };
  return (
    <div class="toolbar">
      {writable && <IconButton icon={SmilePlus} label="React" onClick={() => onAction("react")} />}
      {writable && !inThread && (
        <IconButton
          icon={MessageSquareText}
          label="Reply in thread"
          onClick={() => location.assign(channelHash(channel.id, "threads", thread_ts ?? ts))}
        />
      )}
      {writable && (
        <IconButton
          icon={pinned_by ? PinOff : Pin}
          label={pinned_by ? "Unpin" : "Pin"}
          onClick={() => attempt(client.pin(message, !pinned_by))}
        />
      )}
      <IconButton icon={Link} label="Copy link" onClick={() => attempt(copyLink())} />
      {writable && mine && <IconButton icon={Pencil} label="Edit" onClick={() => onAction("edit")} />}
      {!mine && <IconButton icon={Flag} label="Report" onClick={() => onAction("report")} />}
      {(mine || moderates) && <IconButton icon={Trash2} label="Delete" onClick={() => onAction("delete")} />}
    </div>
  );
}

export function ActionDialog({ action, message, onClose }: Props & { action: Exclude<Action, "edit"> }) {
  const { client } = useServices();
  const [text, setText] = useState("");
  if (action === "delete") {
    return (
      <FormDialog
        title="Delete this message?"
        action="Delete"
        danger
        onSubmit={() => client.delete(message)}
        onClose={onClose}
      >
        <p>It is removed for everyone, with its files and reactions.</p>
      </FormDialog>
    );
  }
  if (action === "report") {
    const report = async () => {
      await client.call("POST /v1/reports", { body: { channel_id: message.channel_id, ts: message.ts, reason: text } });
      toast("Reported to the admins.");
    };
    return (
      <FormDialog title="Report this message" action="Report" onSubmit={report} onClose={onClose}>
        <TextField label="What is wrong with it?" maxLength={2000} value={text} onChange={setText} />
      </FormDialog>
    );
  }
  const react = (emoji: string) => {
    attempt(client.react(message, emoji));
    onClose();
  };
  return (
    <Dialog title="React" onClose={onClose}>
      <div class="emojis">
        {emojis.map((emoji) => (
          <button key={emoji} type="button" onClick={() => react(emoji)}>
            {emoji}
          </button>
        ))}
      </div>
    </Dialog>
  );
}

export function EditForm({ message, onClose }: Props) {
  const { client } = useServices();
  const { memberIds } = useRoom();
  const nameOf = useNames([]);
  const draft = useMemo(() => Draft.of(message.text ?? "", nameOf), []);
  const original = useMemo(() => draft.get().text, []);
  const [error, setError] = useState<unknown>();
  const close = () => {
    if (document.activeElement?.closest(".editing")) document.activeElement.closest("article")?.focus();
    onClose();
  };
  const save = () =>
    draft.get().text === original
      ? close()
      : client.edit(message, { text: draft.encode(memberIds) }).then(close, setError);
  return (
    <div class="editing">
      <div class="composer-box">
        <Editor draft={draft} label="Edit message" memberIds={memberIds} focused onSubmit={save} onEscape={close} />
      </div>
      <Problem error={error} />
      <div class="row">
        <Button kind="primary" onClick={save}>
          Save
        </Button>
        <Button onClick={close}>Cancel</Button>
      </div>
    </div>
  );
}
