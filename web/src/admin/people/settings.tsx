import type { Schemas } from "@dunlin-im/client";
import { useState } from "preact/hooks";
import { Button, Check } from "../../shared/controls.js";
import { FormDialog } from "../../shared/dialog.js";
import { useLoad } from "../../shared/hooks.js";
import { Problem, toast } from "../../shared/states.js";
import { useApi } from "../api.js";
import { Opener, TextField, useDraft } from "../kit/forms.js";
import { parseIds } from "../kit/ids.js";
import { Await, Card, Facts, Page } from "../kit/page.js";

type Settings = Schemas["Settings"];

const groups = { talk: "In conversations, members may", start: "With channels, members may", privacy: "Privacy" };

const choices: Record<keyof Settings, [group: keyof typeof groups, label: string, hint?: string]> = {
  members_can_post: ["talk", "Send messages"],
  members_can_upload_files: ["talk", "Upload files"],
  members_can_edit_messages: ["talk", "Edit their own messages"],
  members_can_delete_messages: ["talk", "Delete their own messages and channels"],
  members_can_mention_everyone: ["talk", "Notify a whole channel"],
  members_can_open_dms: ["start", "Start direct messages"],
  members_can_create_groups: ["start", "Create groups"],
  members_can_create_private_channels: ["start", "Create private channels"],
  members_can_create_public_channels: ["start", "Create public channels"],
  members_can_join_public_channels: ["start", "Read and join public channels uninvited"],
  members_can_manage_members: ["start", "Add and remove members of their own channels"],
  members_can_make_disappearing_chats: ["start", "Make temporary and disappearing chats"],
  members_can_see_presence: ["privacy", "Members see who is online", "And when each was last seen."],
  push_shows_text: ["privacy", "Push notifications show the text", "A device can still leave it out."],
};

export function SettingsScreen() {
  return (
    <Page title="Settings" about="What members of this workspace may do. Admins and your backend are not bound by it.">
      <Permissions />
      <Regions />
    </Page>
  );
}

function Permissions() {
  const api = useApi();
  const loaded = useLoad((signal) => api.call("GET /v1/admin/settings", { signal }), []);
  // Only what was changed here is sent, so another admin's changes stand.
  const [changes, setChanges] = useState<Partial<Settings>>({});
  const [saved, setSaved] = useState<Settings>();
  const [error, setError] = useState<unknown>();
  const submit = (event: Event) => {
    event.preventDefault();
    setError(undefined);
    api.call("PATCH /v1/admin/settings", { body: changes }).then((settings) => {
      setSaved(settings);
      setChanges({});
      toast("The settings are saved.");
    }, setError);
  };
  const names = Object.keys(choices) as (keyof Settings)[];
  return (
    <Card>
      <Await of={{ ...loaded, value: saved ?? loaded.value }}>
        {(settings) => {
          const draft = { ...settings, ...changes };
          const dirty = names.some((name) => draft[name] !== settings[name]);
          return (
            <form class="page" onSubmit={submit}>
              {Object.entries(groups).map(([group, legend]) => (
                <fieldset key={group}>
                  <legend>{legend}</legend>
                  <div class="choices">
                    {names
                      .filter((name) => choices[name][0] === group)
                      .map((name) => (
                        <Check
                          key={name}
                          label={choices[name][1]}
                          hint={choices[name][2]}
                          checked={draft[name]}
                          onChange={(checked) => setChanges({ ...changes, [name]: checked })}
                        />
                      ))}
                  </div>
                </fieldset>
              ))}
              <Problem error={error} />
              <div class="actions">
                <Button type="submit" kind="primary" disabled={!dirty}>
                  Save
                </Button>
                {dirty && <Button onClick={() => setChanges({})}>Discard</Button>}
              </div>
            </form>
          );
        }}
      </Await>
    </Card>
  );
}

function Regions() {
  const api = useApi();
  const loaded = useLoad((signal) => api.call("GET /v1/admin/regions", { signal }), []);
  const placement = loaded.value;
  return (
    <Card
      title="Regions"
      about="Where this workspace’s messages may be stored."
      actions={
        placement && (
          <Opener label="Change">
            {(close) => <RegionsDialog placement={placement} onSaved={loaded.reload} onClose={close} />}
          </Opener>
        )
      }
    >
      <Await of={loaded}>{({ home, regions }) => <Facts of={{ Home: home, Allowed: regions.join(", ") }} />}</Await>
    </Card>
  );
}

function RegionsDialog(props: { placement: Schemas["Placement"]; onSaved: () => void; onClose: () => void }) {
  const api = useApi();
  const [{ home, regions }, set] = useDraft({ ...props.placement, regions: props.placement.regions.join(", ") });
  const save = () =>
    api.call("PUT /v1/admin/regions", { body: { home: home.trim(), regions: parseIds(regions) } }).then(props.onSaved);
  return (
    <FormDialog title="Change regions" action="Save" onSubmit={save} onClose={props.onClose}>
      <TextField
        label="Home"
        hint="Where new channels go. It is fixed once the workspace has stored anything."
        required
        value={home}
        onChange={set("home")}
      />
      <TextField
        label="Allowed"
        hint="With commas between them, home included. One that holds a channel cannot be removed."
        required
        value={regions}
        onChange={set("regions")}
      />
    </FormDialog>
  );
}
