import { asError, DunlinError, refusalOf } from "./errors.js";

/** Makes one request. Anything but a success is thrown, as a DunlinError unless the caller's signal caused it. */
export async function fetchOnce(url: string, init: RequestInit): Promise<Response> {
  const response = await fetch(url, init).catch((error: unknown) => {
    throw init.signal?.aborted ? error : asError(error);
  });
  if (response.ok) return response;
  const { status } = response;
  const problem = await response.json().catch(() => undefined);
  if (typeof problem?.code === "string") throw refusalOf({ ...problem, status });
  // A proxy's answer has no code, and nor has that to a HEAD.
  const code = status >= 500 ? "no_answer" : status === 401 ? "token_expired" : "not_found";
  throw new DunlinError(code, `the server answered with status ${status} and no reason`, undefined, status);
}
