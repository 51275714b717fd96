import type { Message, Outgoing } from "@dunlin-im/client";
import { Clock } from "lucide";
import { counted, explain } from "../shared/format.js";
import { useStore } from "../shared/hooks.js";
import { useServices } from "./context.js";
import { Markdown } from "./markdown.js";
import { continues, Mark } from "./message.js";
import { Avatar, Name } from "./people.js";
import { useRoom } from "./room.js";

/** What the user has written here that the server does not have yet. */
export function OutgoingRows({ threadTs, after }: { threadTs?: string; after?: Message }) {
  const { connection, me } = useServices();
  const { id } = useRoom().channel;
  const waiting = useStore(connection.outbox).filter(
    ({ request }) =>
      request.channel_id === id && request.thread_ts === threadTs && request.idempotency_key !== after?.idempotency_key,
  );
  return (
    <>
      {waiting.map((outgoing, i) => (
        <Row
          key={outgoing.request.idempotency_key}
          outgoing={outgoing}
          grouped={i > 0 || continues(after, me, outgoing.writtenAt)}
        />
      ))}
    </>
  );
}

function Row({ outgoing, grouped }: { outgoing: Outgoing; grouped: boolean }) {
  const { connection, me } = useServices();
  const { request, failure } = outgoing;
  return (
    <article class={`message outgoing ${grouped ? "grouped" : ""}`} tabIndex={-1}>
      <div class="gutter">{!grouped && <Avatar id={me} />}</div>
      <div class="grow">
        <div class={grouped ? "unseen" : "byline"}>
          <strong class="clip">
            <Name id={me} />
          </strong>
        </div>
        {request.text && <Markdown text={request.text} />}
        {Boolean(request.files?.length) && <p>{counted(request.files?.length ?? 0, "file")}</p>}
        {failure && (
          <p class="failure small" role="alert">
            Not sent. {explain(failure.detail)} {/* The outbox shows another failure as it did this one. */}
            <button type="button" onClick={() => connection.send(request).catch(() => {})}>
              Try again
            </button>{" "}
            <button type="button" onClick={() => connection.discard(outgoing)}>
              Discard
            </button>
          </p>
        )}
      </div>
      <div class="marks soft">{!failure && <Mark icon={Clock} label="Waiting to be sent" />}</div>
    </article>
  );
}
