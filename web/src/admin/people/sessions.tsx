import { MonitorSmartphone } from "lucide";
import { Empty } from "../../shared/states.js";
import { useApi, usePaged, useRefresh } from "../api.js";
import { Confirm } from "../kit/forms.js";
import { Card, Page } from "../kit/page.js";
import { PagedTable } from "../kit/table.js";
import { UserLink, When } from "../kit/text.js";

export function SessionsScreen() {
  return (
    <Page title="Sessions" about="Every device that is connected to this workspace now.">
      <Card>
        <SessionList />
      </Card>
    </Page>
  );
}

export function SessionList({ user }: { user?: string }) {
  const api = useApi();
  const list = usePaged((query, signal) =>
    api.call("GET /v1/admin/sessions", { query: { ...query, user_id: user }, signal }),
  );
  useRefresh(list, 5000);
  return (
    <PagedTable
      label="Sessions"
      of={list}
      rows={(page) => page.sessions}
      keyOf={(session) => session.id}
      columns={{
        User: (session) => <UserLink id={session.user_id} />,
        Role: (session) => session.role ?? "member",
        Device: (session) => <bdi>{session.device}</bdi>,
        Edge: (session) => session.edge,
        Connected: (session) => <When ts={session.opened_ts} />,
      }}
      actions={({ id, user_id }) => (
        <Confirm
          label="Disconnect"
          title={`Disconnect this device of ${user_id}?`}
          action="Disconnect"
          done="The device is disconnected."
          onConfirm={() => api.call("DELETE /v1/admin/sessions/{id}", { path: { id } }).then(list.reload)}
        >
          <p>Its token stays good, so it can connect again. To keep it out, sign the user out everywhere.</p>
        </Confirm>
      )}
      empty={
        <Empty icon={MonitorSmartphone} title="No device is connected">
          <p class="soft">Devices appear here as they connect.</p>
        </Empty>
      }
    />
  );
}
