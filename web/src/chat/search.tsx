import { Search as SearchIcon, SearchX } from "lucide";
import { useEffect, useRef } from "preact/hooks";
import { counted } from "../shared/format.js";
import { hashOf } from "../shared/hooks.js";
import { Empty } from "../shared/states.js";
import { useServices } from "./context.js";
import { Excerpt } from "./excerpt.js";
import { Paged } from "./pages.js";
import { ScreenHeader } from "./status.js";

export function Search({ query }: { query: string }) {
  const { client } = useServices();
  const input = useRef<HTMLInputElement>(null);
  useEffect(() => {
    if (input.current) input.current.value = query;
    input.current?.focus();
  }, [query]);
  const submit = (event: Event) => {
    event.preventDefault();
    location.hash = hashOf("search", input.current?.value.trim() ?? "");
  };
  const time_zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  return (
    <div class="column">
      <ScreenHeader>
        <h2 class="wide-title">Search</h2>
        <search class="grow">
          <form onSubmit={submit}>
            <input
              ref={input}
              class="input"
              type="search"
              dir="auto"
              aria-label="Search messages"
              placeholder="Search messages and files"
            />
          </form>
        </search>
      </ScreenHeader>
      {query ? (
        <Paged
          inputs={[query]}
          fetchPage={(cursor, signal) => client.call("POST /v1/search", { body: { query, cursor, time_zone }, signal })}
        >
          {(pages) => (
            <>
              <p class="soft small" role="status">
                {counted(pages[0].total, "result")}
                {(pages[0].incomplete || pages[0].missing_regions) &&
                  ". Part of the history could not be searched just now."}
              </p>
              {!pages[0].total && (
                <Empty icon={SearchX} title="Nothing found">
                  <p class="soft">
                    Try fewer words, or the start of one, such as <code>depl*</code>.
                  </p>
                </Empty>
              )}
              {pages
                .flatMap((page) => page.messages)
                .map((hit) => (
                  <Excerpt key={hit.permalink} message={hit} />
                ))}
            </>
          )}
        </Paged>
      ) : (
        <Empty icon={SearchIcon} title="Search every conversation">
          <p class="soft hints">
            Narrow it with <code>from:bob</code> <code>in:#general</code> <code>after:monday</code>{" "}
            <code>has:file</code> or <code>"exact words"</code>
          </p>
        </Empty>
      )}
    </div>
  );
}
