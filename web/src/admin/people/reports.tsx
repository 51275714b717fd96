import { DunlinError, type Schemas } from "@dunlin-im/client";
import { Flag } from "lucide";
import { useState } from "preact/hooks";
import { Check } from "../../shared/controls.js";
import { FormDialog } from "../../shared/dialog.js";
import { hashOf, useLoad } from "../../shared/hooks.js";
import { Empty, toast } from "../../shared/states.js";
import { useApi, usePaged } from "../api.js";
import { Opener, TextField } from "../kit/forms.js";
import { Await, Card, Facts, Note, Page } from "../kit/page.js";
import { PagedTable } from "../kit/table.js";
import { Tabs } from "../kit/tabs.js";
import { Done, UserLink } from "../kit/text.js";

type Report = Schemas["Report"];

const views = { Open: hashOf("reports"), Resolved: hashOf("reports", "resolved") };

export function ReportsScreen({ path }: { path: string[] }) {
  const resolved = path[0] === "resolved";
  return (
    <Page title="Reports" about="Messages and users that members have reported, oldest first.">
      <Tabs label="Reports" links={views} current={resolved ? views.Resolved : views.Open} />
      <Card>
        <ReportList key={resolved} resolved={resolved} />
      </Card>
    </Page>
  );
}

function ReportList({ resolved }: { resolved: boolean }) {
  const api = useApi();
  const list = usePaged((query, signal) =>
    api.call("GET /v1/admin/reports", { query: { ...query, resolved }, signal }),
  );
  const outcome = ({ resolved_ts: ts, resolved_by: by, resolution }: Report) => (
    <>
      {ts && <Done ts={ts} by={by} />}
      <bdi>{resolution}</bdi>
    </>
  );
  const review = (report: Report) => (
    <Opener label="Review">{(close) => <Review report={report} onResolved={list.reload} onClose={close} />}</Opener>
  );
  return (
    <PagedTable
      label="Reports"
      of={list}
      rows={(page) => page.reports}
      keyOf={(report) => report.id}
      columns={{
        About: (report) => (
          <>
            {report.user_id && <UserLink id={report.user_id} />}
            <span class="aside">{report.channel_id ? `A message in #${report.channel_id}` : "The user"}</span>
          </>
        ),
        Reason: (report) => <bdi>{report.reason}</bdi>,
        Reported: (report) => <Done ts={report.created_ts} by={report.reporter_id} />,
        ...(resolved && { Resolved: outcome }),
      }}
      actions={resolved ? undefined : review}
      empty={
        <Empty icon={Flag} title={resolved ? "No resolved reports" : "No open reports"}>
          <p class="soft">Members can report a message from its menu in the chat.</p>
        </Empty>
      }
    />
  );
}

function Review({ report, onResolved, onClose }: { report: Report; onResolved: () => void; onClose: () => void }) {
  const api = useApi();
  const [resolution, setResolution] = useState("");
  const [deletes, setDeletes] = useState(false);
  const path = report.channel_id && report.ts ? { id: report.channel_id, ts: report.ts } : undefined;
  const message = useLoad(async (signal) => {
    if (!path) return null;
    return api.call("GET /v1/channels/{id}/messages/{ts}", { path, signal }).catch((error: unknown) => {
      if (error instanceof DunlinError && error.status === 404) return null;
      throw error;
    });
  }, []);
  const resolve = async () => {
    if (deletes && path) await api.call("DELETE /v1/channels/{id}/messages/{ts}", { path });
    await api.call("POST /v1/admin/reports/{id}/resolve", { path: { id: report.id }, body: { resolution } });
    toast("The report is resolved.");
    onResolved();
  };
  return (
    <FormDialog
      title="Review a report"
      action={deletes ? "Delete and resolve" : "Resolve"}
      danger={deletes}
      onSubmit={resolve}
      onClose={onClose}
    >
      <Facts
        of={{
          About: <bdi>{report.user_id}</bdi>,
          "Reported by": <bdi>{report.reporter_id}</bdi>,
          Reason: report.reason && <bdi>{report.reason}</bdi>,
        }}
      />
      {path && (
        <Await of={message}>
          {(message) =>
            message && !message.deleted ? (
              <>
                <blockquote class="quote" dir="auto">
                  {message.text}
                  {message.files && (
                    <span class="aside">Files: {message.files.map(({ name }) => name).join(", ")}</span>
                  )}
                  {message.edited_ts && <span class="aside">Edited</span>}
                </blockquote>
                <Check
                  label="Delete this message"
                  hint="It goes for everyone, and cannot be brought back."
                  checked={deletes}
                  onChange={setDeletes}
                />
              </>
            ) : (
              <Note>The message has been deleted, or has expired.</Note>
            )
          }
        </Await>
      )}
      <TextField label="Note for other admins" value={resolution} onChange={setResolution} />
    </FormDialog>
  );
}
