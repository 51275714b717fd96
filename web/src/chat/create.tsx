import { useState } from "preact/hooks";
import { Check } from "../shared/controls.js";
import { FormDialog } from "../shared/dialog.js";
import { toast } from "../shared/states.js";
import { enter, useServices } from "./context.js";
import { LifetimeField, PeopleField, TextField, usePeopleReader } from "./fields.js";

const forms = { dm: "Direct message", group: "Group", channel: "Channel" };
type Form = keyof typeof forms;

export function CreateDialog({ onClose }: { onClose: () => void }) {
  const services = useServices();
  const readPeople = usePeopleReader();
  const [form, setForm] = useState<Form>("dm");
  const [people, setPeople] = useState("");
  const [name, setName] = useState("");
  const [isPrivate, setPrivate] = useState(false);
  const [temporary, setTemporary] = useState(false);
  const [lifetime, setLifetime] = useState("never");

  const create = async () => {
    const wantsTemporary = temporary && form !== "channel";
    const disappear_after = lifetime === "never" ? undefined : lifetime;
    const channel = await services.client.call("POST /v1/channels", {
      body: {
        kind: form !== "channel" ? form : isPrivate ? "private" : "public",
        members: [...new Set([services.me, ...readPeople(people)])],
        name: form === "dm" ? undefined : name.trim().replace(/^#/, ""),
        temporary: wantsTemporary,
        disappear_after,
      },
    });
    // A pair has one DM, which comes back as it is. Nobody should write in it believing otherwise.
    if (wantsTemporary && !channel.temporary)
      throw new Error("you two already have a direct message, which is not temporary; make a temporary group instead");
    if (disappear_after && channel.disappear_after !== disappear_after) {
      await services.client.call("PATCH /v1/channels/{id}", { path: { id: channel.id }, body: { disappear_after } });
    }
    if (channel.temporary && !wantsTemporary) toast("You two already have a direct message, and it is temporary.");
    await enter(services, channel.id);
  };

  return (
    <FormDialog title="New conversation" action={form === "dm" ? "Open" : "Create"} onSubmit={create} onClose={onClose}>
      <fieldset class="segments">
        <legend class="unseen">Kind</legend>
        {(Object.keys(forms) as Form[]).map((option) => (
          <label key={option}>
            <input type="radio" name="form" checked={form === option} onChange={() => setForm(option)} />
            {forms[option]}
          </label>
        ))}
      </fieldset>
      {form !== "dm" && <TextField label="Name" required maxLength={250} value={name} onChange={setName} />}
      <PeopleField
        label={form === "dm" ? "To" : "People"}
        hint={form === "dm" ? "Their user id, such as bob." : "User ids, with commas between them."}
        required={form !== "channel"}
        value={people}
        onChange={setPeople}
      />
      <LifetimeField value={lifetime} onChange={setLifetime} />
      {form === "channel" ? (
        <Check
          label="Private"
          hint="Only those who are added can find and read it."
          checked={isPrivate}
          onChange={setPrivate}
        />
      ) : (
        <Check
          label="Temporary"
          hint="The server forgets each message once everyone’s devices have it."
          checked={temporary}
          onChange={setTemporary}
        />
      )}
    </FormDialog>
  );
}
