import type { Schemas } from "@dunlin-im/client";
import { Eraser } from "lucide";
import { useState } from "preact/hooks";
import { Dialog, FormDialog } from "../../shared/dialog.js";
import { counted } from "../../shared/format.js";
import { Empty, toast } from "../../shared/states.js";
import { useApi, usePaged } from "../api.js";
import { Opener, TextField } from "../kit/forms.js";
import { WhoIs } from "../kit/ids.js";
import { JobState, useJobRefresh } from "../kit/jobs.js";
import { Card, Facts, Note, Page } from "../kit/page.js";
import { PagedTable } from "../kit/table.js";
import { Done, When } from "../kit/text.js";

type Erasure = Schemas["Erasure"];

export function ErasuresScreen() {
  const api = useApi();
  const list = usePaged((query, signal) => api.call("GET /v1/admin/erasures", { query, signal }));
  const erasures = list.value?.erasures ?? [];
  useJobRefresh(list, erasures);
  // The list is newest first, and only a user's latest count is fit to act on.
  const isOutdated = (job: Erasure) => job.dry_run && erasures.find(({ user_id }) => user_id === job.user_id) !== job;
  return (
    <Page
      title="Erasures"
      about="Remove what one person has said and stored. You see a count first. Whatever a hold or a minimum retention keeps is hidden now, and destroyed when that ends."
      actions={
        <Opener label="Erase a user" kind="primary" icon={Eraser}>
          {(close) => <CountDialog onStarted={list.reload} onClose={close} />}
        </Opener>
      }
    >
      <Card>
        <PagedTable
          label="Erasures"
          of={list}
          rows={(page) => page.erasures}
          keyOf={(job) => job.id}
          columns={{
            User: (job) => (
              <>
                <bdi>{job.user_id}</bdi>
                <span class="aside">{job.dry_run ? "Count only: nothing is erased" : "Erasure"}</span>
              </>
            ),
            Started: (job) => <Done ts={job.created_ts} by={job.created_by} />,
            State: (job) => <JobState job={job} />,
            Result: (job) => hasReport(job) && <Result job={job} />,
          }}
          actions={(job) =>
            hasReport(job) &&
            !isOutdated(job) && (
              <Opener label={job.dry_run ? "Review and erase" : "Report"}>
                {(close) =>
                  job.dry_run ? (
                    <EraseDialog count={job} onStarted={list.reload} onClose={close} />
                  ) : (
                    <Dialog title={`Erasure of ${job.user_id}`} onClose={close}>
                      <Report job={job} />
                    </Dialog>
                  )
                }
              </Opener>
            )
          }
          empty={
            <Empty icon={Eraser} title="Nobody has been erased">
              <p class="soft">Use this when a person asks to be forgotten.</p>
            </Empty>
          }
        />
      </Card>
    </Page>
  );
}

const hasReport = ({ state }: Erasure) => state === "done" || state === "deferred";

function Result({ job: { destroyed, kept = [], dry_run } }: { job: Erasure }) {
  const keptMessages = kept.reduce((sum, { messages }) => sum + messages, 0);
  return (
    <>
      {counted(destroyed.messages, "message")} {dry_run ? "to destroy" : "destroyed"}
      {kept.length > 0 && <span class="aside">{counted(keptMessages, "message")} kept for now</span>}
    </>
  );
}

function Counts({ of }: { of: Schemas["ErasureCounts"] }) {
  const { messages, edits, reactions, files, records } = of;
  return (
    <Facts figures of={{ Messages: messages, Edits: edits, Reactions: reactions, Files: files, Records: records }} />
  );
}

function Report({ job }: { job: Erasure }) {
  return (
    <>
      <h3>{job.dry_run ? "Will be destroyed" : "Destroyed"}</h3>
      <Counts of={job.destroyed} />
      {job.kept?.map((kept) => (
        <div key={`${kept.reason}/${kept.matter}`} class="stack">
          <h3>
            Hidden, but kept by {kept.reason === "legal_hold" ? "the hold " : "minimum retention"}
            <bdi>{kept.matter}</bdi>
            {kept.until_ts && (
              <span class="aside">
                Until <When ts={kept.until_ts} />
              </span>
            )}
          </h3>
          <Counts of={kept} />
        </div>
      ))}
      {job.deleted_exports?.map((id) => (
        <Note key={id} warns>
          The stored export {id} has some of this, and goes with it.
        </Note>
      ))}
      {job.awaited_exports?.map((id) => (
        <Note key={id} warns>
          The export {id} was under way and may have some of this. It is deleted a day after it ends.
        </Note>
      ))}
      <p class="soft small">Records are the profile, devices, push registrations, blocks and reports.</p>
    </>
  );
}

interface StartProps {
  onStarted: () => void;
  onClose: () => void;
}

function CountDialog({ onStarted, onClose }: StartProps) {
  const api = useApi();
  const [typed, setTyped] = useState("");
  const user = typed.trim();
  const count = () => api.call("POST /v1/admin/erasures", { body: { user_id: user, dry_run: true } }).then(onStarted);
  return (
    <FormDialog title="Erase a user" action="Count what would be erased" onSubmit={count} onClose={onClose}>
      <div class="field">
        <TextField label="User id" required value={typed} onChange={setTyped} />
        <WhoIs ids={user ? [user] : []} />
      </div>
      <p>This step only counts. When it is done, choose “Review and erase” in the list.</p>
    </FormDialog>
  );
}

function EraseDialog({ count, onStarted, onClose }: StartProps & { count: Erasure }) {
  const api = useApi();
  const [typed, setTyped] = useState("");
  const user = count.user_id;
  const erase = async () => {
    if (typed.trim() !== user.trim()) throw new Error("that is not the id of this user, so nothing was erased");
    await api.call("POST /v1/admin/erasures", { body: { user_id: user, confirm: true } });
    toast("The erasure has started.");
    onStarted();
  };
  return (
    <FormDialog title={`Erase ${user}?`} action="Erase for good" danger onSubmit={erase} onClose={onClose}>
      <Report job={count} />
      <Note warns>
        This cannot be undone. It was counted on <When ts={count.created_ts} />; what they have sent since goes too.
      </Note>
      <TextField label="Type the user’s id to confirm" required value={typed} onChange={setTyped} />
    </FormDialog>
  );
}
