import { MessageSquareText } from "lucide";
import { counted } from "../shared/format.js";
import { Empty } from "../shared/states.js";
import { channelHash, useServices } from "./context.js";
import { Excerpt } from "./excerpt.js";
import { Paged } from "./pages.js";
import { ScreenHeader } from "./status.js";

export function FollowedThreads() {
  const { client } = useServices();
  return (
    <div class="column">
      <ScreenHeader>
        <h2>Threads</h2>
      </ScreenHeader>
      <Paged
        inputs={[]}
        fetchPage={(cursor, signal) => client.call("GET /v1/threads", { query: { cursor, limit: 30 }, signal })}
      >
        {(pages) => {
          const threads = pages.flatMap((page) => page.threads);
          if (!threads.length) {
            return (
              <Empty icon={MessageSquareText} title="No threads yet">
                <p class="soft">Those that you start, reply to or are mentioned in are listed here.</p>
              </Empty>
            );
          }
          return threads.map(({ channel_id, thread_ts, root, unread_count }) => (
            <Excerpt
              key={channel_id + thread_ts}
              message={root ?? { channel_id, ts: thread_ts, seq: 0, text: "The first message is no longer available." }}
              href={channelHash(channel_id, "threads", thread_ts)}
            >
              <span class="replies small">
                {root && counted(root.reply_count ?? 0, "reply", "replies")}{" "}
                {unread_count > 0 && <span class="badge">{unread_count} new</span>}
              </span>
            </Excerpt>
          ));
        }}
      </Paged>
    </div>
  );
}
