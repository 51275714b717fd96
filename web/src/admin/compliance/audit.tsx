import type { Request, Schemas } from "@dunlin-im/client";
import { Download, ScrollText, Search } from "lucide";
import { useState } from "preact/hooks";
import { Button } from "../../shared/controls.js";
import { Dialog } from "../../shared/dialog.js";
import { attempt, Empty } from "../../shared/states.js";
import { type Api, useApi, usePaged } from "../api.js";
import { Opener, SelectField, TextField, useDraft } from "../kit/forms.js";
import { Badge, Card, Facts, Page } from "../kit/page.js";
import { PagedTable } from "../kit/table.js";
import { Copyable, save, spoken, When } from "../kit/text.js";
import { operationsOf, useDescription } from "../reference/openapi.js";
import { DateFields, datesOf } from "./scope.js";

type Entry = Schemas["AuditEntry"];
type Filter = Request<"GET /v1/admin/audit">["query"];

/** The server reports a failure part of the way in the last line, so the file is kept only if it ends at its head. */
async function downloadLog(api: Api): Promise<void> {
  const response = await api.fetch("GET /v1/admin/audit/export");
  const [seq, hash] = response.headers.get("Dunlin-Audit-Head")?.split(":") ?? [];
  const log = await response.blob();
  const tail = await log.slice(-1024).text();
  if (!hash || !tail.trimEnd().split("\n").at(-1)?.includes(hash)) throw new Error("the download broke off: try again");
  const url = URL.createObjectURL(log);
  save(url, `dunlin-audit-${seq}.jsonl`);
  setTimeout(() => URL.revokeObjectURL(url), 60_000);
}

export function AuditScreen() {
  const api = useApi();
  const [draft, set] = useDraft({ user: "", contains: "", outcome: "", from: "", to: "" });
  const [search, setSearch] = useState<{ round: number; filter: Filter }>({ round: 0, filter: {} });
  const submit = (event: Event) => {
    event.preventDefault();
    const given = (text: string) => text.trim() || undefined;
    const { from, to } = datesOf(draft);
    const filter = {
      user_id: given(draft.user),
      contains: given(draft.contains),
      outcome: given(draft.outcome),
      from,
      to,
    };
    setSearch({ round: search.round + 1, filter });
  };
  return (
    <Page
      title="Audit log"
      about="What admins and the compliance role changed, exported or read, newest first. Each entry is chained to the one before by a hash."
      actions={
        <Button icon={Download} onClick={() => attempt(downloadLog(api))}>
          Download all
        </Button>
      }
    >
      <Card>
        <details>
          <summary>Filter</summary>
          <form class="stack filter" onSubmit={submit}>
            <div class="fields">
              <TextField label="Done by" placeholder="A user’s id" value={draft.user} onChange={set("user")} />
              <TextField
                label="Mentions"
                placeholder="A user, channel or matter"
                value={draft.contains}
                onChange={set("contains")}
              />
              <SelectField
                label="Outcome"
                value={draft.outcome}
                onChange={set("outcome")}
                options={[
                  ["", "Any"],
                  ["ok", "Done"],
                  ["refused", "Refused or failed"],
                  ["started", "Started"],
                ]}
              />
            </div>
            <DateFields draft={draft} set={set} />
            <div class="actions">
              <Button type="submit" icon={Search}>
                Search
              </Button>
            </div>
          </form>
        </details>
        <Entries key={search.round} filter={search.filter} />
      </Card>
    </Page>
  );
}

function Outcome({ outcome }: Pick<Entry, "outcome">) {
  if (outcome === "ok") return <Badge tone="good">Done</Badge>;
  return <Badge tone={outcome === "started" ? "plain" : "danger"}>{spoken(outcome)}</Badge>;
}

function Entries({ filter }: { filter: Filter }) {
  const api = useApi();
  const list = usePaged((query, signal) => api.call("GET /v1/admin/audit", { query: { ...filter, ...query }, signal }));
  const summaries = new Map(operationsOf(useDescription().value).map((each) => [each.operationId, each.summary]));
  const actionOf = (entry: Entry) => summaries.get(entry.action) ?? entry.action;
  return (
    <PagedTable
      label="Audit log"
      of={list}
      rows={(page) => page.entries}
      keyOf={(entry) => entry.seq}
      columns={{
        Action: (entry) => (
          <>
            {actionOf(entry)}
            <bdi class="aside">{entry.request}</bdi>
          </>
        ),
        Who: (entry) => (
          <>
            <bdi>{entry.user_id}</bdi>
            <span class="aside">{entry.role ?? "member"}</span>
          </>
        ),
        When: (entry) => <When ts={entry.ts} exact />,
        Outcome: (entry) => <Outcome outcome={entry.outcome} />,
      }}
      actions={(entry) => (
        <Opener label="Details">
          {(close) => (
            <Dialog title={actionOf(entry)} onClose={close}>
              <Details entry={entry} />
            </Dialog>
          )}
        </Opener>
      )}
      empty={
        <Empty icon={ScrollText} title={list.next ? "Nothing in this stretch of the log" : "No entries"}>
          <p class="soft">{list.next ? "Choose Next to search further back." : "Nothing on record matches."}</p>
        </Empty>
      }
    />
  );
}

function Details({ entry }: { entry: Entry }) {
  return (
    <>
      <Facts
        of={{
          Entry: entry.seq,
          When: <When ts={entry.ts} exact />,
          Who: <bdi>{entry.user_id}</bdi>,
          Role: entry.role ?? "member",
          From: entry.address,
          Request: <bdi>{entry.request}</bdi>,
          Channels: entry.channel_ids?.join(", "),
          Outcome: <Outcome outcome={entry.outcome} />,
          "Started in entry": entry.started_seq,
          Result: entry.result && <bdi>{entry.result}</bdi>,
          "Refusals only counted": entry.unrecorded,
          Hash: <span class="small">{entry.hash}</span>,
        }}
      />
      {entry.parameters && <Copyable label="the parameters" text={JSON.stringify(entry.parameters, null, 2)} />}
    </>
  );
}
