import { useLayoutEffect, useMemo, useRef } from "preact/hooks";

interface Options {
  /** The bottom is the present, so a reader who is there follows new messages. */
  endsNow: boolean;
  onNearTop(): void;
  onNearBottom(): void;
  onFollowing(following: boolean): void;
}

const bottomSlack = 32;
/** The next page is asked for this many screens before it is needed. */
const screensAhead = 2;

/** Keeps what the reader is looking at in place while rows come and go at either end. Rows are `article` elements. */
export function useScroller(options: Options) {
  const ref = useRef<HTMLElement>(null);
  const state = useMemo(() => ({ options, following: true, top: 0 }), []);
  state.options = options;

  const follow = (following: boolean) => {
    state.following = following;
    state.options.onFollowing(following);
  };
  const moveTo = (top: number) => {
    const box = ref.current;
    if (!box) return;
    // Setting it even to the same value would stop a fling.
    if (Math.abs(box.scrollTop - top) >= 1) box.scrollTop = top;
    state.top = box.scrollTop;
  };
  const toBottom = () => ref.current && moveTo(ref.current.scrollHeight - ref.current.clientHeight);
  const look = () => {
    const box = ref.current;
    if (!box?.clientHeight) return;
    const below = box.scrollHeight - box.scrollTop - box.clientHeight;
    if (!state.options.endsNow) follow(false);
    else if (below <= bottomSlack) follow(true);
    else if (box.scrollTop < state.top) follow(false);
    state.top = box.scrollTop;
    if (below < screensAhead * box.clientHeight) state.options.onNearBottom();
    if (box.scrollTop < screensAhead * box.clientHeight) state.options.onNearTop();
  };

  // This runs before the render reaches the page, so it measures the rows as they were.
  const top = ref.current?.scrollTop ?? 0;
  // The first row is no anchor, since it loses its heading when older rows come.
  const rows = [...(ref.current?.querySelectorAll("article") ?? [])].slice(1);
  const anchor = rows.find((row) => row.offsetTop + row.offsetHeight > top);
  const offset = (anchor?.offsetTop ?? 0) - top;
  const followed = state.following && top >= state.top - bottomSlack;
  useLayoutEffect(() => {
    if (followed && options.endsNow) toBottom();
    else if (anchor?.isConnected) moveTo(anchor.offsetTop - offset);
  });

  useLayoutEffect(() => {
    const resized = new ResizeObserver(() => {
      if (state.following) toBottom();
      look();
    });
    for (const element of [ref.current, ref.current?.firstElementChild]) if (element) resized.observe(element);
    return () => resized.disconnect();
  }, []);

  return {
    ref,
    /** Notes where the reader is, and asks for more if an end is near. */
    look,
    /** Brings an element a little way down from the top, or with none goes to the bottom. */
    show(element?: HTMLElement | null) {
      follow(!element);
      if (element) moveTo(element.offsetTop - (ref.current?.clientHeight ?? 0) / 4);
      else toBottom();
    },
  };
}

/** Moves the focus between rows by the arrow keys. */
export function stepThroughRows(event: KeyboardEvent): void {
  const step = { ArrowUp: -1, ArrowDown: 1 }[event.key];
  const { target, currentTarget: box } = event;
  if (!step || !(box instanceof HTMLElement) || !(target instanceof HTMLElement)) return;
  if (target !== box && target.tagName !== "ARTICLE") return;
  const rows = [...box.querySelectorAll("article")];
  const next =
    target === box
      ? rows.findLast((row) => row.offsetTop < box.scrollTop + box.clientHeight)
      : rows[rows.indexOf(target) + step];
  next?.focus();
  event.preventDefault();
}
