import type { Readable } from "@dunlin-im/client";
import { useCallback, useEffect, useLayoutEffect, useMemo, useReducer, useState } from "preact/hooks";

/** Gives a store's value, and renders again when it changes. */
export function useStore<T>(store: Readable<T>): T {
  const [, changed] = useReducer((count: number) => count + 1, 0);
  const value = store.get();
  useLayoutEffect(() => {
    if (store.get() !== value) changed(undefined);
    return store.subscribe(changed);
  }, [store]);
  return value;
}

/** Gives one entry of a stored map, and renders again only when that changes: a long list has a row for each. */
export function useEntry<T>(store: Readable<ReadonlyMap<string, T>>, key: string): T | undefined {
  const entry = useMemo((): Readable<T | undefined> => {
    const get = () => store.get().get(key);
    return {
      get,
      subscribe(listener) {
        let last = get();
        return store.subscribe(() => {
          if (get() === last) return;
          last = get();
          listener(last);
        });
      },
    };
  }, [store, key]);
  return useStore(entry);
}

export interface Loaded<T> {
  /** The latest success. It stays while the next load runs. */
  value?: T;
  error?: unknown;
  loading: boolean;
  reload(): void;
}

/** Runs a load now, and again when `inputs` change. An answer that has been overtaken is dropped. */
export function useLoad<T>(load: (signal: AbortSignal) => Promise<T>, inputs: readonly unknown[]): Loaded<T> {
  const [state, setState] = useState<Omit<Loaded<T>, "reload">>({ loading: true });
  const [round, setRound] = useState(0);
  useEffect(() => {
    const { signal, abort } = abortable();
    setState(({ value }) => ({ value, loading: true }));
    load(signal).then(
      (value) => signal.aborted || setState({ value, loading: false }),
      (error: unknown) => signal.aborted || setState(({ value }) => ({ value, error, loading: false })),
    );
    return abort;
  }, [...inputs, round]);
  return { ...state, reload: useCallback(() => setRound((n) => n + 1), []) };
}

function abortable() {
  const controller = new AbortController();
  return { signal: controller.signal, abort: () => controller.abort() };
}

const hashPath: Readable<string> = {
  get: () => location.hash.replace(/^#\/?/, ""),
  subscribe(listener) {
    const tell = () => listener(hashPath.get());
    addEventListener("hashchange", tell);
    return () => removeEventListener("hashchange", tell);
  },
};

/** The parts of the address after `#/`, decoded. */
export function useHashParts(): string[] {
  const path = useStore(hashPath);
  try {
    return path.split("/").map(decodeURIComponent);
  } catch {
    return [];
  }
}

/** The address of a screen, as for an `href`. */
export function hashOf(...parts: string[]): string {
  return `#/${parts.map(encodeURIComponent).join("/")}`;
}
