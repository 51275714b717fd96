/** Gets a new token, usually from the app's own backend. It is asked again only when the last will not do. */
export type TokenSource = () => string | Promise<string>;

export interface Claims {
  sub: string;
  ws: string;
  role?: string;
  /** When it expires, in seconds since 1970. */
  exp: number;
}

export function fromBase64(text: string): Uint8Array<ArrayBuffer> {
  return Uint8Array.from(atob(text.replace(/-/g, "+").replace(/_/g, "/")), (byte) => byte.charCodeAt(0));
}

/** Reads what a token says of itself, without checking it. Gives undefined for what is not a JWT. */
export function claimsOf(token: string): Claims | undefined {
  try {
    const claims: Claims = JSON.parse(new TextDecoder().decode(fromBase64(token.split(".")[1] ?? "")));
    return { ...claims, ws: claims.ws || "default" };
  } catch {
    return undefined;
  }
}

/** The token that a client and its connections share. */
export class Tokens {
  readonly #source: string | TokenSource;
  #current?: string;
  #fetching?: Promise<string>;

  constructor(source: string | TokenSource) {
    this.#source = source;
  }

  get renewable(): boolean {
    return typeof this.#source === "function";
  }

  async get(): Promise<string> {
    const source = this.#source;
    if (typeof source === "string") return source;
    if (this.#current === undefined) {
      this.#fetching ??= (async () => source())().finally(() => {
        this.#fetching = undefined;
      });
      this.#current = await this.#fetching;
    }
    return this.#current;
  }

  /** Makes the next `get` ask the source, unless `stale` was already replaced. */
  discard(stale: string): void {
    if (this.#current === stale) this.#current = undefined;
  }
}
