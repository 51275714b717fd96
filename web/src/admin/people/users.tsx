import { UserRoundCheck } from "lucide";
import { Button } from "../../shared/controls.js";
import { hashOf, useLoad } from "../../shared/hooks.js";
import { attempt, Empty, toast } from "../../shared/states.js";
import { useApi, usePaged } from "../api.js";
import { Confirm, Lookup } from "../kit/forms.js";
import { Await, Badge, Card, Facts, Note, Page } from "../kit/page.js";
import { PagedTable } from "../kit/table.js";
import { UserLink, When } from "../kit/text.js";
import { SessionList } from "./sessions.js";

export function UsersScreen({ path: [id = ""] }: { path: string[] }) {
  return (
    <Page
      title="Users"
      about={
        <>
          Accounts live in your own backend, so find a user here by id, or among{" "}
          <a href={hashOf("sessions")}>those connected</a>.
        </>
      }
    >
      <Lookup
        key={`find ${id}`}
        label="User id"
        action="Find"
        value={id}
        onChange={(id) => location.assign(hashOf("users", id))}
      />
      {id ? <User key={id} id={id} /> : <DisabledUsers />}
    </Page>
  );
}

function User({ id }: { id: string }) {
  const api = useApi();
  const path = { id };
  const loaded = useLoad(
    (signal) =>
      Promise.all([
        api.call("GET /v1/users/{id}", { path, signal }),
        api.call("GET /v1/admin/users/{id}", { path, signal }),
        api.call("GET /v1/users/{id}/presence", { path, signal }),
      ]),
    [],
  );
  const act = (verb: "disable" | "enable" | "revoke") =>
    api.call(`POST /v1/admin/users/{id}/${verb}`, { path }).then(loaded.reload);
  const self = id === api.claims.sub && <Note warns>This is you. You will be signed out.</Note>;

  return (
    <Await of={loaded}>
      {([user, standing, presence]) => (
        <>
          <Card
            title={user.name ?? id}
            actions={
              <>
                <Confirm
                  label="Sign out everywhere"
                  title={`Sign ${id} out everywhere?`}
                  action="Sign out"
                  done="The user is signed out."
                  onConfirm={() => act("revoke")}
                >
                  <p>Their devices are disconnected, and their tokens stop working. They can sign in again.</p>
                  {self}
                </Confirm>
                {standing.disabled ? (
                  <Button onClick={() => attempt(act("enable").then(() => toast("The user is enabled.")))}>
                    Enable
                  </Button>
                ) : (
                  <Confirm
                    label="Disable"
                    kind="danger"
                    title={`Disable ${id}?`}
                    action="Disable"
                    done="The user is disabled."
                    onConfirm={() => act("disable")}
                  >
                    <p>
                      Their devices are disconnected, and they cannot get in until an admin enables them. Their channels
                      and messages stay.
                    </p>
                    {self}
                  </Confirm>
                )}
              </>
            }
          >
            <Facts
              of={{
                Id: <bdi>{id}</bdi>,
                Access: standing.disabled ? <Badge tone="danger">Disabled</Badge> : <Badge tone="good">Allowed</Badge>,
                Email: user.email && <bdi>{user.email}</bdi>,
                "Last seen": presence.online ? (
                  "Online now"
                ) : presence.last_seen ? (
                  <When ts={presence.last_seen} />
                ) : (
                  "Not known. Check the id if you expected this user to have been here."
                ),
                Disabled: standing.disabled && standing.disabled_ts && <When ts={standing.disabled_ts} />,
                "Signed out": standing.revoked_ts && <When ts={standing.revoked_ts} />,
              }}
            />
          </Card>
          <Card title="Sessions">
            <SessionList key={`${standing.disabled}/${standing.revoked_ts}`} user={id} />
          </Card>
        </>
      )}
    </Await>
  );
}

function DisabledUsers() {
  const api = useApi();
  const list = usePaged((query, signal) => api.call("GET /v1/admin/users", { query, signal }));
  return (
    <Card title={list.value?.users.length ? "Disabled users" : undefined}>
      <PagedTable
        label="Disabled users"
        of={list}
        rows={(page) => page.users}
        keyOf={(user) => user.user_id}
        columns={{
          User: (user) => <UserLink id={user.user_id} />,
          Since: (user) => user.disabled_ts && <When ts={user.disabled_ts} />,
        }}
        empty={
          <Empty icon={UserRoundCheck} title="Nobody is disabled">
            <p class="soft">Find a user to see their profile and devices, sign them out or disable them.</p>
          </Empty>
        }
      />
    </Card>
  );
}
