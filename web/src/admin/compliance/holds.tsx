import type { Schemas } from "@dunlin-im/client";
import { Plus, Scale } from "lucide";
import { hashOf } from "../../shared/hooks.js";
import { Empty } from "../../shared/states.js";
import { useApi, usePaged } from "../api.js";
import { Confirm, Opener } from "../kit/forms.js";
import { Badge, Card, Note, Page } from "../kit/page.js";
import { PagedTable } from "../kit/table.js";
import { Done } from "../kit/text.js";
import { ExportDialog } from "./exportform.js";
import { HoldDialog } from "./holdform.js";
import { Covered, formatDates } from "./scope.js";

export function HoldsScreen() {
  const api = useApi();
  const list = usePaged((query, signal) => api.call("GET /v1/admin/holds", { query, signal }));
  return (
    <Page
      title="Legal holds"
      about="Nothing under a hold is destroyed, by anyone or by retention. Members are not told."
      actions={
        <Opener label="Place a hold" kind="primary" icon={Plus}>
          {(close) => <HoldDialog onSaved={list.reload} onClose={close} />}
        </Opener>
      }
    >
      <Card>
        <PagedTable
          label="Legal holds"
          of={list}
          rows={(page) => page.holds}
          keyOf={(hold) => `${hold.matter}/${hold.created_ts}`}
          columns={{
            Matter: (hold) => <bdi>{hold.matter}</bdi>,
            Covers: (hold) => (
              <>
                <Covered scope={hold} />
                <span class="aside">{formatDates(hold)}</span>
              </>
            ),
            Placed: (hold) => <Done ts={hold.created_ts} by={hold.created_by} />,
            State: ({ released_ts: ts, released_by: by }) =>
              ts ? (
                <>
                  <Badge>Released</Badge>
                  <span class="aside">
                    <Done ts={ts} by={by} />
                  </span>
                </>
              ) : (
                <Badge tone="good">In force</Badge>
              ),
          }}
          actions={(hold) => !hold.released_ts && <HoldActions hold={hold} onChanged={list.reload} />}
          empty={
            <Empty icon={Scale} title="No legal holds">
              <p class="soft">
                Place one as soon as a dispute is likely. It cannot bring back what was destroyed before it.
              </p>
            </Empty>
          }
        />
      </Card>
    </Page>
  );
}

function HoldActions({ hold, onChanged }: { hold: Schemas["Hold"]; onChanged: () => void }) {
  const api = useApi();
  const { matter } = hold;
  return (
    <>
      <Opener label="Export">
        {(close) => <ExportDialog hold={matter} onStarted={() => location.assign(hashOf("exports"))} onClose={close} />}
      </Opener>
      <Opener label="Amend">{(close) => <HoldDialog hold={hold} onSaved={onChanged} onClose={close} />}</Opener>
      <Confirm
        label="Release"
        kind="danger"
        title={`Release ${matter}?`}
        action="Release the hold"
        done="The hold is released."
        onConfirm={() => api.call("POST /v1/admin/holds/{matter}/release", { path: { matter } }).then(onChanged)}
      >
        <Note warns>
          Whatever only this hold has kept from retention, deletion or erasure is destroyed within moments, for good.
        </Note>
        <p>Export it first if you may need it. The hold itself stays on record.</p>
      </Confirm>
    </>
  );
}
