import type { Schemas } from "@dunlin-im/client";
import { Download, FileDown, Plus } from "lucide";
import { Button } from "../../shared/controls.js";
import { counted, formatBytes } from "../../shared/format.js";
import { useLoad } from "../../shared/hooks.js";
import { attempt, Empty } from "../../shared/states.js";
import { useApi, usePaged } from "../api.js";
import { Confirm, Opener } from "../kit/forms.js";
import { isActive, JobState, useJobRefresh } from "../kit/jobs.js";
import { Await, Card, Page } from "../kit/page.js";
import { PagedTable } from "../kit/table.js";
import { Copyable, Done, save, When } from "../kit/text.js";
import { ExportDialog, formats } from "./exportform.js";
import { Covered, formatDates } from "./scope.js";

type Export = Schemas["Export"];

export function ExportsScreen() {
  const api = useApi();
  const list = usePaged((query, signal) => api.call("GET /v1/admin/exports", { query, signal }));
  const exports = list.value?.exports;
  useJobRefresh(list, exports);
  return (
    <Page
      title="Exports"
      about="An export has every revision, deleted messages and attachments, under a signed manifest. You can leave while one runs."
      actions={
        <Opener label="New export" kind="primary" icon={Plus}>
          {(close) => <ExportDialog onStarted={list.reload} onClose={close} />}
        </Opener>
      }
    >
      <Card>
        <PagedTable
          label="Exports"
          of={list}
          rows={(page) => page.exports}
          keyOf={(job) => job.id}
          columns={{
            Scope: (job) => (
              <>
                {job.hold ? <bdi>{job.hold}</bdi> : <Covered scope={job} />}
                <span class="aside">
                  {job.access_request && "Access request · "}
                  {formatDates(job)} · {formats[job.format][0]}
                </span>
              </>
            ),
            Started: (job) => <Done ts={job.created_ts} by={job.created_by} />,
            State: (job) => <JobState job={job} />,
            Contents: (job) => job.downloadable && <Contents job={job} />,
          }}
          actions={(job) => <ExportActions job={job} onChanged={list.reload} />}
          empty={
            <Empty icon={FileDown} title="No exports">
              <p class="soft">Export a legal hold, some users and channels, or one person’s own data.</p>
            </Empty>
          }
        />
      </Card>
      {exports?.some((job) => job.downloadable) && <Verifying />}
    </Page>
  );
}

function Contents({ job: { counts, expires_ts } }: { job: Export }) {
  return (
    <>
      {counted(counts.messages, "message")}, {formatBytes(counts.bytes)}
      {counts.destroyed > 0 && <span class="aside">{counted(counts.destroyed, "event")} already destroyed</span>}
      {counts.unreadable > 0 && <span class="aside">{counted(counts.unreadable, "item")} could not be read</span>}
      {expires_ts && (
        <span class="aside">
          Kept until <When ts={expires_ts} />
        </span>
      )}
    </>
  );
}

function ExportActions({ job, onChanged }: { job: Export; onChanged: () => void }) {
  const api = useApi();
  const path = { export_id: job.id };
  // By a link the browser streams it to disk, whatever its size.
  const download = async () => save((await api.call("POST /v1/admin/exports/{export_id}/links", { path })).url);
  return (
    <>
      {job.downloadable && (
        <Button icon={Download} onClick={() => attempt(download())}>
          Download
        </Button>
      )}
      {isActive(job) ? (
        <Confirm
          label="Stop"
          title="Stop this export?"
          action="Stop the export"
          done="The export is stopped."
          onConfirm={() => api.call("POST /v1/admin/exports/{export_id}/cancel", { path }).then(onChanged)}
        >
          <p>It cannot be downloaded or resumed afterwards. You can start another.</p>
        </Confirm>
      ) : (
        <Confirm
          label="Delete"
          kind="danger"
          title="Delete this export?"
          action="Delete the export"
          done="The export is deleted."
          onConfirm={() => api.call("DELETE /v1/admin/exports/{export_id}", { path }).then(onChanged)}
        >
          <p>The server’s copy goes, for good. The messages themselves, and copies that you downloaded, stay.</p>
        </Confirm>
      )}
    </>
  );
}

function Verifying() {
  const api = useApi();
  const key = useLoad((signal) => api.call("GET /v1/admin/exports/key", { signal }), []);
  return (
    <Card
      title="Proving that an export is intact"
      about="Anyone can unzip it and run this. It fails if a file was changed, added or removed, or if this workspace did not sign it."
    >
      <Await of={key}>
        {({ fingerprint }) => <Copyable label="the command" text={`dunlin verify FOLDER --key ${fingerprint}`} />}
      </Await>
    </Card>
  );
}
