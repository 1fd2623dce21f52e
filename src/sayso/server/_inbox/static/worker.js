// Shows what is pushed, and opens its page. It stores nothing, and it decides nothing.

self.addEventListener("install", () => self.skipWaiting());

self.addEventListener("push", (event) => {
  const { title, body, path } = event.data.json();
  const icon = new URL("static/app-192.png", registration.scope).href;
  // A reminder takes the place of the earlier notice about the same request.
  event.waitUntil(registration.showNotification(title, { body, icon, tag: path, renotify: true, data: path }));
});

self.addEventListener("notificationclick", (event) => {
  event.notification.close();
  event.waitUntil(show(new URL(`.${event.notification.data}`, registration.scope).href));
});

async function show(href) {
  const windows = await clients.matchAll({ type: "window", includeUncontrolled: true });
  const open = windows.find((each) => each.url === href);
  return open ? open.focus() : clients.openWindow(href);
}
