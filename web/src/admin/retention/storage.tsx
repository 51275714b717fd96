import type { Schemas } from "@dunlin-im/client";
import { Flame, Play, Snowflake } from "lucide";
import { useEffect } from "preact/hooks";
import { Icon } from "../../shared/controls.js";
import { counted, formatBytes } from "../../shared/format.js";
import { hashOf, type Loaded, useLoad } from "../../shared/hooks.js";
import { useApi, usePaged } from "../api.js";
import { Confirm } from "../kit/forms.js";
import { isActive, JobState, useJobRefresh } from "../kit/jobs.js";
import { Await, Card, Facts, Note, Page } from "../kit/page.js";
import { PagedTable } from "../kit/table.js";
import { Done } from "../kit/text.js";
import { formatExtent } from "./preview.js";

export function StorageScreen() {
  const api = useApi();
  const storage = useLoad((signal) => api.call("GET /v1/admin/retention/storage", { signal }), []);
  return (
    <Page
      title="Storage"
      about={
        <>
          New messages are hot, in the database. Older ones go cold, to object storage, as{" "}
          <a href={hashOf("retention")}>retention</a> says.
        </>
      }
    >
      <Await of={storage}>
        {({ regions, missing_regions: missing }) => (
          <>
            {missing && <Note warns>These regions did not answer, and are left out: {missing.join(", ")}.</Note>}
            {regions.map((region) => (
              <RegionStorage key={region.region} {...region} />
            ))}
          </>
        )}
      </Await>
      {api.claims.role === "admin" && <Passes storage={storage} />}
    </Page>
  );
}

function RegionStorage({ region, hot, cold, due }: Schemas["RegionStorage"]) {
  const tiers = [
    { name: "Hot", icon: Flame, ...hot },
    { name: "Cold", icon: Snowflake, ...cold },
  ];
  return (
    <Card title={`Region ${region}`}>
      <div class="tiers">
        {tiers.map(({ name, icon, messages, bytes }) => (
          <div key={name} class={name.toLowerCase()}>
            <h3>
              <Icon of={icon} size={16} /> {name}
            </h3>
            <p>
              <strong>{counted(messages, "message")}</strong>
              <span class="aside">{formatBytes(bytes)}</span>
            </p>
          </div>
        ))}
      </div>
      <div class="share" aria-hidden="true">
        {tiers.map(
          ({ name, messages }) =>
            messages > 0 && <span key={name} class={name.toLowerCase()} style={{ flexGrow: messages }} />,
        )}
      </div>
      <Facts
        of={{
          "Due to move": formatExtent(due.move, due.partial),
          "Due to be destroyed": formatExtent(due.destroy, due.partial),
          "Some kept by holds": due.holds?.join(", "),
        }}
      />
    </Card>
  );
}

function Passes({ storage }: { storage: Loaded<Schemas["StorageReport"]> }) {
  const api = useApi();
  const list = usePaged((query, signal) => api.call("GET /v1/admin/tiering/runs", { query, signal }));
  const runs = list.value?.runs;
  useJobRefresh(list, runs);
  // Counting what is due is costly, so it is done again only once a pass has ended.
  const lastEnded = runs?.find((run) => !isActive(run))?.id;
  useEffect(() => {
    if (lastEnded && !storage.loading) storage.reload();
  }, [lastEnded]);

  return (
    <Card
      title="Passes"
      about="A pass moves and destroys what is due. The server also runs them by itself."
      actions={
        <Confirm
          label="Run a pass now"
          icon={Play}
          title="Run a pass now?"
          action="Run the pass"
          done="The pass has started."
          onConfirm={() => api.call("POST /v1/admin/tiering/runs").then(list.reload)}
        >
          <p>It does now what retention has already made due, and nothing more. Chat carries on meanwhile.</p>
          {storage.value?.regions.map(({ region, due }) => (
            <Facts
              key={region}
              of={{
                Region: region,
                "Moves to cold": formatExtent(due.move, due.partial),
                "Destroys for good": formatExtent(due.destroy, due.partial),
              }}
            />
          ))}
        </Confirm>
      }
    >
      <PagedTable
        label="Passes"
        of={list}
        rows={(page) => page.runs}
        keyOf={(run) => run.id}
        columns={{
          Started: (run) => <Done ts={run.created_ts} by={run.created_by} />,
          State: (run) => <JobState job={run} />,
          Moved: ({ result }) => (
            <>
              {counted(result.moved_messages, "message")}
              {result.no_storage_in && (
                <span class="aside">No object storage in {result.no_storage_in.join(", ")}</span>
              )}
            </>
          ),
          Expired: ({ result }) => counted(result.expired_events, "event"),
          Written: ({ result }) => `${counted(result.written_files, "file")}, ${formatBytes(result.written_bytes)}`,
        }}
        empty={<p class="soft">Nobody has asked for one yet.</p>}
      />
    </Card>
  );
}
