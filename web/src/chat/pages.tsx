import type { ComponentChildren } from "preact";
import { useMemo } from "preact/hooks";
import { Button } from "../shared/controls.js";
import { useLoad } from "../shared/hooks.js";
import { Problem, Spinner } from "../shared/states.js";

interface Page {
  has_more: boolean;
  next_cursor?: string;
}

interface Props<P> {
  fetchPage: (cursor: string | undefined, signal: AbortSignal) => Promise<P>;
  /** The list starts again when these change. */
  inputs: readonly unknown[];
  children: (pages: [P, ...P[]]) => ComponentChildren;
}

/** A list that grows a page at a time, with its loading and error states. */
export function Paged<P extends Page>({ fetchPage, inputs, children }: Props<P>) {
  const pages = useMemo((): P[] => [], inputs);
  const { loading, error, reload } = useLoad(
    async (signal) => pages.push(await fetchPage(pages.at(-1)?.next_cursor, signal)),
    [pages],
  );
  const [first, ...rest] = pages;
  return (
    <div class="list-screen stack">
      {first && children([first, ...rest])}
      {loading ? (
        <Spinner />
      ) : error ? (
        <Problem error={error} retry={reload} />
      ) : (
        pages.at(-1)?.has_more && <Button onClick={reload}>Show more</Button>
      )}
    </div>
  );
}
