import type { Schemas } from "./types.js";

/**
 * The server's codes, and the SDK's own: `no_answer` for a failure of the network or a proxy, `closed` for a
 * connection that has ended, and `unconfirmed` for a send whose fate can no longer be settled by repeating it.
 */
export type ErrorCode = Schemas["Error"]["code"] | "no_answer" | "closed" | "unconfirmed";

export class DunlinError extends Error {
  override name = "DunlinError";

  constructor(
    readonly code: ErrorCode,
    detail: string,
    /** Set if a retry can help. */
    readonly retryAfterMs?: number,
    /** The HTTP status, over REST. */
    readonly status?: number,
  ) {
    super(detail);
  }
}

export function refusalOf(problem: Schemas["Error"]): DunlinError {
  return new DunlinError(problem.code, problem.detail, problem.retry_after_ms, problem.status);
}

/** Takes whatever is not a refusal for a failure to get an answer. */
export function asError(thrown: unknown): DunlinError {
  if (thrown instanceof DunlinError) return thrown;
  const cause = thrown instanceof AggregateError ? thrown.errors[0] : thrown;
  return new DunlinError("no_answer", cause instanceof Error ? cause.message : String(cause));
}

export function wantsNewToken(error: DunlinError): boolean {
  return error.code === "token_expired" || error.code === "token_revoked";
}

/** Whether another edge might do better. */
export function blamesEdge(error: DunlinError): boolean {
  return error.code === "no_answer" || error.code === "unavailable" || error.code === "shutting_down";
}
