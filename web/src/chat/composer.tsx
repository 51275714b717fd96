import { CircleAlert, Paperclip, SendHorizontal, X } from "lucide";
import type { ComponentChildren } from "preact";
import { useRef, useState } from "preact/hooks";
import { Icon, IconButton } from "../shared/controls.js";
import { explain, formatBytes } from "../shared/format.js";
import { useStore } from "../shared/hooks.js";
import { toast } from "../shared/states.js";
import { useServices } from "./context.js";
import { Draft, type Upload } from "./draft.js";
import { Editor } from "./editor.js";
import { Name } from "./people.js";
import { useRoom } from "./room.js";

const maxTextChars = 40_000;

function useDraft(threadTs?: string): Draft {
  const { drafts } = useServices();
  const place = `${useRoom().channel.id} ${threadTs}`;
  const draft = drafts.get(place) ?? new Draft();
  drafts.set(place, draft);
  return draft;
}

/** A column of the screen, on which files can be dropped or pasted to attach them. */
export function DropZone({ threadTs, children }: { threadTs?: string; children: ComponentChildren }) {
  const { client } = useServices();
  const { channel, writable } = useRoom();
  const draft = useDraft(threadTs);
  const [over, setOver] = useState(false);
  const take = (event: Event, data: DataTransfer | null) => {
    setOver(false);
    if (!data?.files.length) return;
    event.preventDefault();
    if (writable) draft.attach(client, channel.id, data.files);
  };
  return (
    // biome-ignore lint/a11y/noStaticElementInteractions: the button that attaches files does the same by keyboard.
    <div
      class={`column ${over ? "dropping" : ""}`}
      onDragOver={(event) => {
        if (!event.dataTransfer?.types.includes("Files")) return;
        event.preventDefault();
        setOver(writable);
      }}
      onDragLeave={() => setOver(false)}
      onDrop={(event) => take(event, event.dataTransfer)}
      // A word processor puts a picture of the text beside the text itself.
      onPaste={(event) => event.clipboardData?.types.includes("text/rtf") || take(event, event.clipboardData)}
    >
      {children}
    </div>
  );
}

export function Composer({ label, threadTs, onSent }: { label: string; threadTs?: string; onSent: () => void }) {
  const { client, connection } = useServices();
  const { channel, memberIds } = useRoom();
  const draft = useDraft(threadTs);
  const { text, uploads } = useStore(draft);
  const chooser = useRef<HTMLInputElement>(null);

  const send = () => {
    const { uploads } = draft.get();
    const encoded = draft.encode(memberIds);
    const files = uploads.flatMap((upload) => upload.done?.id ?? []);
    if (uploads.some((upload) => upload.error)) toast("Remove the file that could not be uploaded first.");
    else if (files.length < uploads.length) toast("Wait until the files are uploaded.");
    else if ([...encoded].length > maxTextChars)
      toast(`A message holds ${maxTextChars.toLocaleString()} characters. Attach this as a file, or split it.`);
    else if (encoded || files.length) {
      const before = draft.get();
      const queued = connection.outbox.get();
      // Once it is in the outbox, that shows what becomes of it.
      const sent = connection.send({ channel_id: channel.id, thread_ts: threadTs, text: encoded, files });
      const accepted = connection.outbox.get() !== queued;
      sent.catch((error: unknown) => accepted || toast(explain(error)));
      draft.set(accepted ? { text: "", uploads: [] } : before);
      onSent();
    }
  };

  return (
    <div class="composer">
      <div class="composer-box">
        {uploads.length > 0 && (
          <ul class="uploads bare-list" aria-label="Attached files">
            {uploads.map((upload) => (
              <Chip key={upload} upload={{ ...upload }} onRemove={() => draft.detach(client, upload)} />
            ))}
          </ul>
        )}
        <div class="composer-row">
          <IconButton icon={Paperclip} label="Attach files" onClick={() => chooser.current?.click()} />
          <input
            ref={chooser}
            type="file"
            multiple
            hidden
            onChange={({ currentTarget: input }) => {
              draft.attach(client, channel.id, input.files ?? []);
              input.value = "";
            }}
          />
          <Editor
            draft={draft}
            label={label}
            memberIds={memberIds}
            focused={matchMedia("(pointer: fine)").matches}
            onSubmit={send}
            onInput={() => draft.get().text && connection.typing(channel.id, threadTs)}
          />
          <IconButton
            icon={SendHorizontal}
            label="Send"
            class="icon-button send"
            disabled={!text.trim() && !uploads.length}
            onClick={send}
          />
        </div>
      </div>
      <Typists threadTs={threadTs} />
    </div>
  );
}

function Chip({ upload: { source, stored, done, error }, onRemove }: { upload: Upload; onRemove: () => void }) {
  return (
    <li class={`upload row small ${error ? "failed" : ""}`}>
      <Icon of={error ? CircleAlert : Paperclip} size={16} />
      <span class="grow">
        <strong class="clip">
          <bdi>{source.name}</bdi>
        </strong>
        {error ? (
          <span role="alert">{explain(error)}</span>
        ) : done ? (
          <span class="soft">{formatBytes(source.size)}</span>
        ) : (
          <progress max={source.size || 1} value={stored} aria-label={`Uploading ${source.name}`} />
        )}
      </span>
      <IconButton icon={X} label={`Remove ${source.name}`} onClick={onRemove} />
    </li>
  );
}

function Typists({ threadTs }: { threadTs?: string }) {
  const { chat, me } = useServices();
  const { id } = useRoom().channel;
  const [first, second, third] = useStore(chat.typing).filter(
    (t) => t.channel_id === id && t.thread_ts === threadTs && t.user_id !== me,
  );
  return (
    <p class="typists soft small clip">
      {third ? (
        "Several people are typing…"
      ) : second ? (
        <>
          <Name id={first?.user_id} /> and <Name id={second.user_id} /> are typing…
        </>
      ) : (
        first && (
          <>
            <Name id={first.user_id} /> is typing…
          </>
        )
      )}
    </p>
  );
}
