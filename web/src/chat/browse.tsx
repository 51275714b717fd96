import { Compass } from "lucide";
import { useState } from "preact/hooks";
import { Button } from "../shared/controls.js";
import { counted } from "../shared/format.js";
import { useStore } from "../shared/hooks.js";
import { attempt, Empty } from "../shared/states.js";
import { channelHash, join, useServices } from "./context.js";
import { Paged } from "./pages.js";
import { ScreenHeader } from "./status.js";

export function Browse() {
  const services = useServices();
  const [query, setQuery] = useState("");
  const mine = new Set(useStore(services.chat.channels).channels.map((channel) => channel.id));
  const fetchPage = (cursor: string | undefined, signal: AbortSignal) =>
    services.client.call("GET /v1/public-channels", {
      query: { cursor, limit: 50, query: query.trim() || undefined },
      signal,
    });
  return (
    <div class="column">
      <ScreenHeader>
        <h2 class="wide-title">Browse channels</h2>
        <input
          class="input grow"
          type="search"
          dir="auto"
          aria-label="Find a channel"
          placeholder="Find a channel"
          onInput={(e) => setQuery(e.currentTarget.value)}
        />
      </ScreenHeader>
      <Paged fetchPage={fetchPage} inputs={[query]}>
        {(pages) => {
          const channels = pages.flatMap((page) => page.channels);
          if (!channels.length) {
            return (
              <Empty icon={Compass} title={query ? "No channel has that name" : "No public channels yet"}>
                <p class="soft">Make one with New conversation.</p>
              </Empty>
            );
          }
          return channels.map((channel) => (
            <div key={channel.id} class="card row">
              <a class="grow" href={channelHash(channel.id)}>
                <strong class="clip">
                  # <bdi>{channel.name || channel.id}</bdi>
                </strong>
                <span class="soft small clip">
                  {counted(channel.member_count, "member")}
                  {channel.topic && (
                    <>
                      {" "}
                      · <bdi>{channel.topic}</bdi>
                    </>
                  )}
                </span>
              </a>
              {mine.has(channel.id) || channel.archived ? (
                <span class="soft small">{channel.archived ? "Archived" : "Joined"}</span>
              ) : (
                <Button aria-label={`Join ${channel.name}`} onClick={() => attempt(join(services, channel))}>
                  Join
                </Button>
              )}
            </div>
          ));
        }}
      </Paged>
    </div>
  );
}
