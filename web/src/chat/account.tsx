import { LogOut } from "lucide";
import { useState } from "preact/hooks";
import { Button, Check, Field } from "../shared/controls.js";
import { FormDialog } from "../shared/dialog.js";
import { counted } from "../shared/format.js";
import { useLoad, useStore } from "../shared/hooks.js";
import { Problem } from "../shared/states.js";
import { useServices } from "./context.js";
import { disablePush, enablePush, pushIsOn, pushIsPossible } from "./push.js";

interface Choices {
  name: string;
  push: boolean;
  hide_last_seen: boolean;
  hide_read_receipts: boolean;
}

export function AccountDialog({ onClose }: { onClose: () => void }) {
  const services = useServices();
  const { client, chat, me } = services;
  const path = { id: me };
  const privacy = useLoad((signal) => client.call("GET /v1/users/{id}/privacy", { path, signal }), []);
  const [changes, setChanges] = useState<Partial<Choices>>({});
  const [leaving, setLeaving] = useState(false);
  const now = {
    name: useStore(chat.users).get(me)?.name ?? "",
    push: pushIsOn(services),
    ...privacy.value,
    ...changes,
  };
  const check = (choice: Exclude<keyof Choices, "name">) => ({
    checked: now[choice] ?? false,
    onChange: (value: boolean) => setChanges({ ...changes, [choice]: value }),
  });

  const save = async () => {
    const { name, push, ...hiding } = changes;
    // This comes first, since a browser asks for permission only straight after a click.
    if (push !== undefined) await (push ? enablePush : disablePush)(services);
    if (Object.keys(hiding).length) await client.call("PATCH /v1/users/{id}/privacy", { path, body: hiding });
    if (name === undefined) return;
    await client.call("PUT /v1/users/{id}", {
      path,
      body: { ...(await client.call("GET /v1/users/{id}", { path })), name: name.trim() },
    });
    chat.wantUsers([me], true);
  };

  if (leaving) return <SignOutDialog onClose={onClose} />;
  return (
    <FormDialog title="Your account" action="Save" onSubmit={save} onClose={onClose}>
      <Field label="Your name" hint={`Others find you by your id, ${me}.`}>
        {(props) => (
          <input
            {...props}
            dir="auto"
            maxLength={250}
            value={now.name}
            onInput={(e) => setChanges({ ...changes, name: e.currentTarget.value })}
          />
        )}
      </Field>
      {pushIsPossible ? (
        <Check
          label="Notify me in this browser"
          hint="Direct messages and mentions, while you are away."
          {...check("push")}
        />
      ) : (
        <p class="soft small">This browser cannot show notifications from this page.</p>
      )}
      <Check label="Hide when I am online and was last seen" {...check("hide_last_seen")} />
      <Check label="Hide when I have read a message" {...check("hide_read_receipts")} />
      <Problem error={privacy.error} retry={privacy.reload} />
      <div>
        <Button icon={LogOut} onClick={() => setLeaving(true)}>
          Sign out
        </Button>
      </div>
    </FormDialog>
  );
}

function SignOutDialog({ onClose }: { onClose: () => void }) {
  const services = useServices();
  const unsent = useStore(services.connection.outbox).length;
  const signOut = async () => {
    await disablePush(services).catch(() => {}); // signing out ends the browser's subscription in any case
    await services.connection.close({ forget: true });
    services.session.signOut();
  };
  return (
    <FormDialog title="Sign out?" action="Sign out" danger onSubmit={signOut} onClose={onClose}>
      <p>You will need a new link to come back. This browser’s copy of your temporary chats is deleted.</p>
      {unsent > 0 && (
        <p>
          <strong>{counted(unsent, "unsent message")} will be lost.</strong>
        </p>
      )}
    </FormDialog>
  );
}
