import type { Schemas } from "@dunlin-im/client";
import { Plus, Webhook as WebhookIcon } from "lucide";
import { useState } from "preact/hooks";
import { Button } from "../../shared/controls.js";
import { Dialog } from "../../shared/dialog.js";
import { counted } from "../../shared/format.js";
import { useLoad } from "../../shared/hooks.js";
import { attempt, Empty } from "../../shared/states.js";
import { useApi, useRefresh } from "../api.js";
import { Confirm, Opener } from "../kit/forms.js";
import { Await, Badge, Card, Facts, Note, Page } from "../kit/page.js";
import { Copyable, spoken, When } from "../kit/text.js";
import { type HookDialogProps, ReplayDialog, SendHookDialog, WebhookDialog } from "./hookforms.js";

type HookProps<Hook> = Omit<HookDialogProps<Hook>, "onClose">;

export function WebhooksScreen() {
  const api = useApi();
  const list = useLoad((signal) => api.call("GET /v1/admin/webhooks", { query: { background: true }, signal }), []);
  useRefresh(list, 5000);
  const [secret, setSecret] = useState<string>();
  const onSaved = (answer: { secret?: string }) => {
    setSecret(answer.secret);
    list.reload();
  };
  const forget = () => setSecret(undefined);
  return (
    <Page
      title="Webhooks"
      about="Dunlin posts each event to your backend, signed and in order, and tries again until it is taken."
      actions={
        <Opener label="Add a webhook" kind="primary" icon={Plus}>
          {(close) => <WebhookDialog hook={undefined} onSaved={onSaved} onClose={close} />}
        </Opener>
      }
    >
      <Await of={list}>
        {({ webhooks, send_hook }) => (
          <>
            {webhooks.map((hook) => (
              <Webhook key={hook.id} hook={hook} onSaved={onSaved} />
            ))}
            {!webhooks.length && (
              <Card>
                <Empty icon={WebhookIcon} title="No webhooks">
                  <p class="soft">Add one to feed a bot, an archive or your own notifications.</p>
                </Empty>
              </Card>
            )}
            <SendHook hook={send_hook} onSaved={onSaved} />
          </>
        )}
      </Await>
      {secret && (
        <Dialog title="Copy the signing secret" onClose={forget}>
          <p>Your receiver checks each request with it. It is not shown again.</p>
          <Copyable label="the secret" text={secret} />
          <div class="dialog-actions">
            <Button kind="primary" onClick={forget}>
              Done
            </Button>
          </div>
        </Dialog>
      )}
    </Page>
  );
}

function Rotate({ onConfirm }: { onConfirm: () => Promise<unknown> }) {
  return (
    <Confirm
      label="New secret"
      title="Make a new secret?"
      action="Make a new secret"
      done="The old secret signs for 24 hours more."
      onConfirm={onConfirm}
    >
      <p>Requests are signed with both for 24 hours. Give your receiver the new one before then.</p>
    </Confirm>
  );
}

function Webhook({ hook, onSaved }: HookProps<Schemas["Webhook"]>) {
  const api = useApi();
  const { paused, state } = hook;
  const path = { webhook_id: hook.id };
  const togglePause = () =>
    attempt(api.call("PATCH /v1/admin/webhooks/{webhook_id}", { path, body: { paused: !paused } }).then(onSaved));
  return (
    <Card
      title={hook.url}
      actions={
        <Badge tone={paused ? "warning" : state?.failing ? "danger" : "good"}>
          {paused ? "Paused" : state?.failing ? "Failing" : "Active"}
        </Badge>
      }
    >
      <Facts
        of={{
          Events: hook.event_types?.map(spoken).join(", ") ?? "All",
          Channels: hook.channel_ids?.map((id) => `#${id}`).join(", ") ?? "All",
          Waiting: state?.waiting ? `At least ${counted(state.waiting, "event")}` : "Nothing",
          "Failing since": state?.failing_since && <When ts={state.failing_since} />,
          "Last error": state?.last_error && <bdi>{state.last_error}</bdi>,
        }}
      />
      {state?.incomplete && <Note warns>Some core did not answer, so there may be more to tell.</Note>}
      {state?.skipped_through && (
        <Note warns>
          It fell too far behind: events up to <When ts={state.skipped_through} /> may never have been sent.
        </Note>
      )}
      <div class="actions">
        <Opener label="Edit">{(close) => <WebhookDialog hook={hook} onSaved={onSaved} onClose={close} />}</Opener>
        <Button onClick={togglePause}>{paused ? "Resume" : "Pause"}</Button>
        <Opener label="Replay">{(close) => <ReplayDialog hook={hook} onSaved={onSaved} onClose={close} />}</Opener>
        <Rotate onConfirm={() => api.call("POST /v1/admin/webhooks/{webhook_id}/rotate", { path }).then(onSaved)} />
        <Confirm
          label="Delete"
          kind="danger"
          title="Delete this webhook?"
          action="Delete"
          done="The webhook is deleted."
          onConfirm={() => api.call("DELETE /v1/admin/webhooks/{webhook_id}", { path }).then(onSaved)}
        >
          <p>
            <bdi>{hook.url}</bdi> gets no more events, and those that are waiting are never sent.
          </p>
        </Confirm>
      </div>
    </Card>
  );
}

function SendHook({ hook, onSaved }: HookProps<Schemas["SendHookSettings"] | undefined>) {
  const api = useApi();
  return (
    <Card
      title="Before-send hook"
      about="Your backend is asked about every send and edit, and can refuse or rewrite it."
    >
      {hook && (
        <Facts
          of={{
            URL: <bdi>{hook.url}</bdi>,
            "If it fails": hook.allow_on_failure ? "The message goes through" : "The sender is told to try again",
          }}
        />
      )}
      <div class="actions">
        <Opener label={hook ? "Edit" : "Set it up"}>
          {(close) => <SendHookDialog hook={hook} onSaved={onSaved} onClose={close} />}
        </Opener>
        {hook && (
          <>
            <Rotate onConfirm={() => api.call("POST /v1/admin/send-hook/rotate").then(onSaved)} />
            <Confirm
              label="Remove"
              kind="danger"
              title="Remove the before-send hook?"
              action="Remove"
              done="The hook is removed."
              onConfirm={() => api.call("DELETE /v1/admin/send-hook").then(onSaved)}
            >
              <p>Messages then go through unchecked.</p>
            </Confirm>
          </>
        )}
      </div>
    </Card>
  );
}
