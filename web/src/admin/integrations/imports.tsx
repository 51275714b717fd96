import type { Schemas } from "@dunlin-im/client";
import { FileUp } from "lucide";
import { Dialog } from "../../shared/dialog.js";
import { counted, explain } from "../../shared/format.js";
import { Empty } from "../../shared/states.js";
import { useApi, usePaged } from "../api.js";
import { Confirm, Opener } from "../kit/forms.js";
import { isActive, JobState, useJobRefresh } from "../kit/jobs.js";
import { Card, Facts, Page } from "../kit/page.js";
import { PagedTable } from "../kit/table.js";
import { Done } from "../kit/text.js";
import { UploadDialog } from "./upload.js";

type Report = Schemas["ImportReport"];

export function ImportsScreen() {
  const api = useApi();
  const list = usePaged((query, signal) => api.call("GET /v1/admin/imports", { query, signal }));
  useJobRefresh(list, list.value?.imports);
  return (
    <Page
      title="Imports"
      about="Bring in a Slack workspace’s history. Importing the same export again changes nothing."
      actions={
        <Opener label="Import from Slack" kind="primary" icon={FileUp}>
          {(close) => <UploadDialog onStarted={list.reload} onClose={close} />}
        </Opener>
      }
    >
      <Card>
        <PagedTable
          label="Imports"
          of={list}
          rows={(page) => page.imports}
          keyOf={(job) => job.id}
          columns={{
            Started: (job) => <Done ts={job.created_ts} by={job.created_by} />,
            State: (job) => <JobState job={job} />,
            Added: ({ report }) => report && summaryOf(report),
          }}
          actions={({ report, ...job }) => (
            <>
              {report && <Opener label="Report">{(close) => <ReportDialog report={report} onClose={close} />}</Opener>}
              {isActive(job) && (
                <Confirm
                  label="Stop"
                  title="Stop this import?"
                  action="Stop the import"
                  done="The import is stopping."
                  onConfirm={() =>
                    api.call("DELETE /v1/admin/imports/{import_id}", { path: { import_id: job.id } }).then(list.reload)
                  }
                >
                  <p>What it has imported stays. To go on later, import the same export again.</p>
                </Confirm>
              )}
            </>
          )}
          empty={
            <Empty icon={FileUp} title="Nothing has been imported">
              <p class="soft">Export your workspace from Slack’s settings, and upload the zip here.</p>
            </Empty>
          }
        />
      </Card>
    </Page>
  );
}

function summaryOf(report: Report): string {
  const conversations = report.channels + report.private_channels + report.dms + report.groups;
  return `${counted(report.messages + report.replies, "message")}, ${counted(conversations, "conversation")}`;
}

function ReportDialog({ report, onClose }: { report: Report; onClose: () => void }) {
  return (
    <Dialog title="What was imported" onClose={onClose}>
      <Facts
        figures
        of={{
          "Public channels": report.channels,
          "Private channels": report.private_channels,
          "Direct messages": report.dms,
          Groups: report.groups,
          Messages: report.messages,
          Replies: report.replies,
          Edits: report.edits,
          Reactions: report.reactions,
          Pins: report.pins,
          Files: report.files,
          Profiles: report.users,
          Memberships: report.members,
          "Already here": report.already_imported || undefined,
        }}
      />
      <Notes title="Left out" notes={report.skipped} />
      <Notes title="Adjusted" notes={report.adjusted} />
    </Dialog>
  );
}

function Notes({ title, notes }: { title: string; notes: Schemas["ImportNote"][] }) {
  return (
    <div class="field">
      <h3>{title}</h3>
      {notes.map(({ reason, detail, count, examples }) => (
        <details key={reason}>
          <summary>
            {explain(detail)} <strong>× {count.toLocaleString()}</strong>
          </summary>
          <p class="quote soft small">{examples.join("\n")}</p>
        </details>
      ))}
      {!notes.length && <p class="soft">Nothing.</p>}
    </div>
  );
}
