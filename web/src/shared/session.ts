import { type Claims, Client, claimsOf, DunlinError } from "@dunlin-im/client";

/** Who is signed in. Both pages share it. */
export interface Session {
  /** It stays on the edge that served the page, which is all that the page's policy allows. */
  client: Client;
  claims: Claims;
  /** Forgets the token in every tab that has it, and shows the sign-in screen with this reason. */
  signOut(reason?: unknown): void;
}

const key = "dunlin-token";

export function clientFor(token?: string): Client {
  return new Client({ url: location.origin, token, stayOnUrl: true });
}

/** Each tab keeps its own user, so that two can chat in one browser. A new tab starts as the one who signed in last. */
export function storedToken(): string | undefined {
  const token = sessionStorage.getItem(key) ?? localStorage.getItem(key);
  if (!token || !claimsOf(token)) return undefined;
  sessionStorage.setItem(key, token);
  return token;
}

export function storeToken(token: string): void {
  for (const storage of [sessionStorage, localStorage]) storage.setItem(key, token);
}

export function forgetToken(token: string): void {
  for (const storage of [sessionStorage, localStorage]) if (storage.getItem(key) === token) storage.removeItem(key);
}

/** Pushes hold messages, so none may reach a browser that has signed out. */
export async function endPushes(): Promise<void> {
  const worker = await navigator.serviceWorker.getRegistration();
  await (await worker?.pushManager.getSubscription())?.unsubscribe();
  for (const shown of (await worker?.getNotifications()) ?? []) shown.close();
}

/** Whether a failure means that the token is of no more use. */
export function endsSession(error: unknown): boolean {
  return (
    error instanceof DunlinError &&
    ["invalid_token", "token_expired", "token_revoked", "user_disabled"].includes(error.code)
  );
}
