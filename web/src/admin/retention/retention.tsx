import type { Schemas } from "@dunlin-im/client";
import { hashOf, useLoad } from "../../shared/hooks.js";
import { useApi } from "../api.js";
import { Lookup } from "../kit/forms.js";
import { ChannelPicker } from "../kit/ids.js";
import { Await, Card, Page } from "../kit/page.js";
import { Table } from "../kit/table.js";
import { Tabs } from "../kit/tabs.js";
import { formatSetting, type Setting } from "./durations.js";
import { Editor } from "./editor.js";
import type { Change } from "./preview.js";

type Kind = NonNullable<Change["kind"]>;

const kinds: Record<Kind, string> = {
  dm: "Direct messages",
  group: "Groups",
  private: "Private channels",
  public: "Public channels",
};

const addressOf = (...level: string[]) => hashOf("retention", ...level);
const levels = {
  Workspace: addressOf(),
  ...Object.fromEntries(Object.entries(kinds).map(([kind, name]) => [name, addressOf(kind)])),
  "One channel": addressOf("channel"),
};

export function RetentionScreen({ path: [tab = "", channelId = ""] }: { path: string[] }) {
  const kind = Object.hasOwn(kinds, tab) ? (tab as Kind) : undefined;
  const ofChannel = tab === "channel";
  const open = (id: string) => location.assign(addressOf("channel", id.replace(/^#/, "")));
  return (
    <Page
      title="Retention"
      about="How long messages are kept, counted from when each was sent. A channel’s own setting comes before its kind’s, and that before the workspace’s."
    >
      <Tabs label="Applies to" links={levels} current={kind || ofChannel ? addressOf(tab) : addressOf()} />
      {ofChannel && (
        <Card>
          <div class="fields">
            <Lookup key={channelId} label="Channel id" action="Open" value={channelId} onChange={open} />
            <ChannelPicker label="Or a public channel" onPick={open} />
          </div>
        </Card>
      )}
      {(!ofChannel || channelId) && (
        <Level key={`${tab}/${channelId}`} kind={kind} channel_id={ofChannel ? channelId : undefined} />
      )}
    </Page>
  );
}

function Level(level: Pick<Change, "kind" | "channel_id">) {
  const api = useApi();
  const { kind, channel_id } = level;
  const loaded = useLoad((signal) => api.call("GET /v1/admin/retention", { query: level, signal }), []);
  const name = kind ? kinds[kind].toLowerCase() : channel_id ? `#${channel_id}` : "the whole workspace";
  return (
    <Await of={loaded}>
      {(all) => {
        const own = (kind ? all.kinds?.[kind] : channel_id ? all.channels?.[channel_id] : all.workspace) ?? {};
        return (
          <>
            <Card title={`The life of a message in ${name}`}>
              <Editor
                key={JSON.stringify(own)}
                {...{ level, name, own }}
                terms={all.terms}
                inherited={all.inherited}
                onSaved={loaded.reload}
              />
            </Card>
            <Exceptions {...all} />
          </>
        );
      }}
    </Await>
  );
}

function Exceptions({ kinds: byKind = {}, channels = {} }: Schemas["RetentionSettings"]) {
  const rows = [
    ...Object.entries(byKind).map(([kind, own]) => ({ name: kinds[kind as Kind], href: addressOf(kind), own })),
    ...Object.entries(channels).map(([id, own]) => ({ name: `#${id}`, href: addressOf("channel", id), own })),
  ];
  const cell =
    (setting: Setting) =>
    ({ own }: (typeof rows)[number]) =>
      own[setting] ? formatSetting(setting, own[setting]) : <span class="soft">Inherited</span>;
  return (
    <Card title="Exceptions">
      <Table
        label="Exceptions"
        rows={rows}
        keyOf={(row) => row.href}
        columns={{
          "Applies to": ({ name, href }) => <a href={href}>{name}</a>,
          "Cold after": cell("cold_after"),
          "Keep at least": cell("keep_at_least"),
          "Delete after": cell("delete_after"),
        }}
        empty={
          <p class="soft">Every channel follows the workspace. Choose a kind or a channel above to change that.</p>
        }
      />
    </Card>
  );
}
