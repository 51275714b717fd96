export type Timer = ReturnType<typeof setTimeout>;

/** A longer delay overflows, and the timer then fires at once. */
const maxDelayMs = 2 ** 31 - 1;
const firstBackoffMs = 250;
const headStartMs = 300;

export function after(ms: number, run: () => void): Timer {
  return setTimeout(run, Math.min(ms, maxDelayMs));
}

/** Waits, or ends early when the signal aborts. */
export function sleep(ms: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    const end = () => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", end);
      resolve();
    };
    const timer = after(signal?.aborted ? 0 : ms, end);
    signal?.addEventListener("abort", end);
  });
}

/** The wait after this many failures in a row. It is random, so that clients that failed together come back apart. */
export function backoff(failures: number, limitMs: number): number {
  return Math.random() * Math.min(limitMs, firstBackoffMs * 2 ** failures);
}

/** Runs a job with a signal that aborts when the time is up, when `outer` does, or when the job is over. */
export async function within<T>(
  ms: number,
  outer: AbortSignal | undefined,
  job: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const limit = new AbortController();
  const abort = () => limit.abort(outer?.reason ?? new Error("the server did not answer in time"));
  const timer = after(outer?.aborted ? 0 : ms, abort);
  outer?.addEventListener("abort", abort);
  try {
    return await job(limit.signal);
  } finally {
    clearTimeout(timer);
    outer?.removeEventListener("abort", abort);
    abort();
  }
}

/** Waits until a job is over, for better or worse, or the time is up. */
export async function atMost(ms: number, job: Promise<unknown>): Promise<void> {
  await within(ms, undefined, (over) => Promise.race([sleep(ms, over), job.catch(() => {})]));
}

/** Gives the first success. Each entrant starts when the one before has failed or has had its head start. */
export function race<T>(entrants: (() => Promise<T>)[]): Promise<T> {
  let won = false;
  let turn: Promise<unknown> = Promise.resolve();
  return Promise.any(
    entrants.map((enter) => {
      const start = turn;
      const result = start.then(async () => {
        if (won) throw new Error("the race is over");
        const value = await enter();
        won = true;
        return value;
      });
      turn = start.then(() => atMost(headStartMs, result));
      return result;
    }),
  );
}

/** Makes a job run one at a time. Calls that come during a run are served by one more. */
export function coalesced(job: () => Promise<unknown>): () => Promise<void> {
  let running: Promise<void> | undefined;
  let wanted = false;
  const run = async () => {
    try {
      await undefined; // so that calls made together share the first run
      while (wanted) {
        wanted = false;
        await job();
      }
    } finally {
      running = undefined;
    }
  };
  return () => {
    wanted = true;
    running ??= run();
    return running;
  };
}
