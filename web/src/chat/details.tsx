import type { Member } from "@dunlin-im/client";
import { MessageSquare, UserMinus, UserPlus } from "lucide";
import { useEffect, useState } from "preact/hooks";
import { Button, Check, IconButton } from "../shared/controls.js";
import { FormDialog } from "../shared/dialog.js";
import { counted } from "../shared/format.js";
import { useStore } from "../shared/hooks.js";
import { attempt } from "../shared/states.js";
import { enter, useServices } from "./context.js";
import { LifetimeField, PeopleField, TextField, usePeopleReader } from "./fields.js";
import { Panel } from "./panels.js";
import { Avatar, Name, presenceText, useNames, usePresence } from "./people.js";
import { useRoom } from "./room.js";

const membersPerStep = 100;

export function Details() {
  const { client, me, moderates, blocked, onScreen } = useServices();
  const { channel, members } = useRoom();
  const [dialog, setDialog] = useState<"add" | "edit" | "leave" | "delete">();
  const [limit, setLimit] = useState(membersPerStep);
  const all = useStore(members);
  const shown = all.slice(0, limit);
  const { id, peer_id, joined_seq } = channel;
  const isDM = channel.kind === "dm";
  const manages = !isDM && Boolean(channel.owner || moderates);
  const isBlocked = useStore(blocked).has(peer_id ?? "");
  const close = () => setDialog(undefined);
  const thenGoHome = (done: Promise<unknown>) => done.then(() => location.assign("#/"));
  const prefer = (body: { muted?: boolean; hidden?: boolean }) =>
    client.call("PATCH /v1/channels/{id}/preferences", { path: { id }, body });
  const block = async (user_id: string) => {
    await client.call(`${isBlocked ? "DELETE" : "PUT"} /v1/blocks/{user_id}`, { path: { user_id } });
    blocked.set(
      new Set(isBlocked ? [...blocked.get()].filter((other) => other !== user_id) : [...blocked.get(), user_id]),
    );
  };
  useEffect(() => {
    onScreen.set(shown.slice(0, membersPerStep).map((member) => member.user_id));
    return () => onScreen.set([]);
  }, [all.length]);

  return (
    <Panel title="Details">
      <div class="list-screen stack">
        {channel.topic && (
          <p class="topic" dir="auto">
            {channel.topic}
          </p>
        )}
        {joined_seq && (
          <Check
            label="Mute"
            hint="No notifications from this conversation."
            checked={channel.muted ?? false}
            onChange={(muted) => attempt(prefer({ muted }))}
          />
        )}
        <div class="wrapping">
          {(manages || isDM) && <Button onClick={() => setDialog("edit")}>Settings</Button>}
          {isDM && joined_seq && <Button onClick={() => attempt(thenGoHome(prefer({ hidden: true })))}>Hide</Button>}
          {peer_id && (
            <Button kind={isBlocked ? undefined : "danger"} onClick={() => attempt(block(peer_id))}>
              {isBlocked ? "Unblock" : "Block"}
            </Button>
          )}
          {!isDM && joined_seq && <Button onClick={() => setDialog("leave")}>Leave</Button>}
          {manages && (
            <Button kind="danger" onClick={() => setDialog("delete")}>
              Delete
            </Button>
          )}
        </div>
        <div class="row members-title">
          <h3 class="grow">{counted(channel.member_count, "member")}</h3>
          {manages && !channel.archived && (
            <Button icon={UserPlus} onClick={() => setDialog("add")}>
              Add people
            </Button>
          )}
        </div>
        <ul class="bare-list stack">
          {shown.map((member) => (
            <MemberRow key={member.user_id} member={member} removable={manages} />
          ))}
        </ul>
        {all.length > limit && <Button onClick={() => setLimit(limit + membersPerStep)}>Show more</Button>}
      </div>
      {dialog === "add" && <AddDialog onClose={close} />}
      {dialog === "edit" && <SettingsDialog onClose={close} />}
      {dialog === "leave" && (
        <FormDialog
          title="Leave this conversation?"
          action="Leave"
          danger
          onClose={close}
          onSubmit={() =>
            thenGoHome(client.call("DELETE /v1/channels/{id}/members/{user_id}", { path: { id, user_id: me } }))
          }
        >
          <p>
            {channel.kind === "public"
              ? "You can join again at any time."
              : "You can come back only if someone adds you."}
          </p>
        </FormDialog>
      )}
      {dialog === "delete" && (
        <FormDialog
          title="Delete this conversation?"
          action="Delete for everyone"
          danger
          onClose={close}
          onSubmit={() => thenGoHome(client.call("DELETE /v1/channels/{id}", { path: { id } }))}
        >
          <p>Nobody will be able to read its messages again. To keep them, archive it in Settings instead.</p>
        </FormDialog>
      )}
    </Panel>
  );
}

function MemberRow({ member: { user_id, owner, disabled }, removable }: { member: Member; removable: boolean }) {
  const services = useServices();
  const { client, me } = services;
  const { channel } = useRoom();
  const [removing, setRemoving] = useState(false);
  const presence = usePresence(user_id);
  const name = useNames([user_id])(user_id);
  const write = async () =>
    enter(services, (await client.call("POST /v1/channels", { body: { kind: "dm", members: [me, user_id] } })).id);
  const notes = [
    name !== user_id && user_id,
    user_id === me ? "You" : presenceText(presence),
    owner && "Owner",
    disabled && "Disabled",
  ];
  return (
    <li class="row">
      <Avatar id={user_id} online={presence?.online} />
      <span class="grow">
        <strong class="clip">
          <Name id={user_id} />
        </strong>
        <span class="soft small clip">{notes.filter(Boolean).join(" · ")}</span>
      </span>
      {user_id !== me && channel.kind !== "dm" && (
        <IconButton icon={MessageSquare} label={`Message ${name}`} onClick={() => attempt(write())} />
      )}
      {user_id !== me && removable && (
        <IconButton icon={UserMinus} label={`Remove ${name}`} onClick={() => setRemoving(true)} />
      )}
      {removing && (
        <FormDialog
          title={`Remove ${name}?`}
          action="Remove"
          danger
          onClose={() => setRemoving(false)}
          onSubmit={() =>
            client.call("DELETE /v1/channels/{id}/members/{user_id}", { path: { id: channel.id, user_id } })
          }
        />
      )}
    </li>
  );
}

function AddDialog({ onClose }: { onClose: () => void }) {
  const { client } = useServices();
  const { id } = useRoom().channel;
  const readPeople = usePeopleReader();
  const [people, setPeople] = useState("");
  const add = async () =>
    client.call("POST /v1/channels/{id}/members", { path: { id }, body: { user_ids: readPeople(people) } });
  return (
    <FormDialog title="Add people" action="Add" onSubmit={add} onClose={onClose}>
      <PeopleField
        label="People"
        hint="User ids, with commas between them."
        required
        value={people}
        onChange={setPeople}
      />
    </FormDialog>
  );
}

function SettingsDialog({ onClose }: { onClose: () => void }) {
  const { client } = useServices();
  const { channel } = useRoom();
  // Only what was changed is sent, so that nobody else's change is undone.
  const [body, setBody] = useState<{ name?: string; topic?: string; archived?: boolean; disappear_after?: string }>({});
  const now = { ...channel, ...body };
  const isDM = channel.kind === "dm";
  return (
    <FormDialog
      title="Settings"
      action="Save"
      onClose={onClose}
      onSubmit={() => client.call("PATCH /v1/channels/{id}", { path: { id: channel.id }, body })}
    >
      {!isDM && (
        <TextField
          label="Name"
          required
          maxLength={250}
          value={now.name}
          onChange={(name) => setBody({ ...body, name })}
        />
      )}
      {!isDM && (
        <TextField
          label="Topic"
          maxLength={1000}
          value={now.topic ?? ""}
          onChange={(topic) => setBody({ ...body, topic })}
        />
      )}
      <LifetimeField
        value={now.disappear_after ?? "never"}
        onChange={(disappear_after) => setBody({ ...body, disappear_after })}
      />
      {!isDM && (
        <Check
          label="Archived"
          hint="It can be read, but not written in."
          checked={now.archived ?? false}
          onChange={(archived) => setBody({ ...body, archived })}
        />
      )}
    </FormDialog>
  );
}
