// The chat page's service worker. It lets the page load while offline, and shows pushes. It stores no message.
declare const self: ServiceWorkerGlobalScope;

const cacheName = "dunlin-page";
const pageFiles = ["/", "/assets/chat.js", "/assets/chat.css", "/icon.svg", "/app.webmanifest"];

interface Push {
  title: string;
  body: string;
  badge: number;
  data: { channel_id: string; ts: string };
}

self.addEventListener("install", (event) => {
  event.waitUntil(
    caches
      .open(cacheName)
      .then((cache) => cache.addAll(pageFiles))
      .then(() => self.skipWaiting()),
  );
});

self.addEventListener("activate", (event) => event.waitUntil(self.clients.claim()));

self.addEventListener("fetch", (event) => {
  const url = new URL(event.request.url);
  if (url.origin === location.origin && pageFiles.includes(url.pathname))
    event.respondWith(latestOrKept(event.request, url.pathname));
});

/** The server's copy comes first, so that a page is never older than its server. */
async function latestOrKept(request: Request, path: string): Promise<Response> {
  const cache = await caches.open(cacheName);
  const latest = await fetch(request).catch(() => Response.error());
  if (!latest.ok) return (await cache.match(path, { ignoreVary: true })) ?? latest;
  await cache.put(path, latest.clone());
  return latest;
}

self.addEventListener("push", (event) => {
  const { title, body, badge, data }: Push = event.data?.json() ?? {};
  const permalink = `/#/channels/${encodeURIComponent(data.channel_id)}/messages/${encodeURIComponent(data.ts)}`;
  event.waitUntil(
    self.registration.showNotification(title, { body, icon: "/icon.svg", tag: data.channel_id, data: permalink }),
  );
  navigator.setAppBadge?.(badge).catch(() => {});
});

self.addEventListener("notificationclick", (event) => {
  event.notification.close();
  event.waitUntil(show(event.notification.data));
});

async function show(permalink: string): Promise<void> {
  const page = (await self.clients.matchAll({ type: "window" })).find((client) => new URL(client.url).pathname === "/");
  if (page) await (await page.focus()).navigate(permalink);
  else await self.clients.openWindow(permalink);
}

export {};
