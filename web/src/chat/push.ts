import type { Services } from "./context.js";

/** A browser has one subscription, so this names the one user who has it. */
const ownerKey = "dunlin-push";
const ownerOf = ({ session: { claims } }: Services) => JSON.stringify([claims.ws, claims.sub]);

export const pushIsPossible = "serviceWorker" in navigator && "PushManager" in window;

export function pushIsOn(services: Services): boolean {
  return (
    pushIsPossible && Notification.permission === "granted" && localStorage.getItem(ownerKey) === ownerOf(services)
  );
}

export async function enablePush(services: Services): Promise<void> {
  if ((await Notification.requestPermission()) !== "granted")
    throw new Error("this browser blocks notifications from this site; allow them in its settings");
  const { client, device } = services;
  const { vapid_public_key } = await client.call("GET /v1/push", { query: { background: true } });
  const { pushManager } = await navigator.serviceWorker.ready;
  const subscribed = await pushManager.subscribe({ userVisibleOnly: true, applicationServerKey: vapid_public_key });
  const { endpoint = "", keys: { auth = "", p256dh = "" } = {} } = subscribed.toJSON();
  await client.call("PUT /v1/devices/{device}", {
    path: { device },
    query: { background: true },
    body: { provider: "webpush", subscription: { endpoint, keys: { auth, p256dh } } },
  });
  localStorage.setItem(ownerKey, ownerOf(services));
}

/** A subscription can change between visits, so it is registered at each. */
export async function renewPush(services: Services): Promise<void> {
  if (pushIsOn(services)) await enablePush(services);
}

export async function disablePush(services: Services): Promise<void> {
  if (!pushIsOn(services)) return;
  await services.client.call("DELETE /v1/devices/{device}", { path: { device: services.device } });
  localStorage.removeItem(ownerKey);
}
