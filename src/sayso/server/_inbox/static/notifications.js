// The Notifications page: push on this device, and the channels' buttons.

import { updateTimes } from "./dom.js";
import { say } from "./notices.js";
import { fetchPart, post, root } from "./server.js";

const find = (selector) => document.querySelector(selector);

function obstacle() {
  if (!isSecureContext) return "Push needs HTTPS. Open the inbox at its https:// address.";
  if (!("PushManager" in window && "serviceWorker" in navigator)) {
    return "This browser has no push. On an iPhone or iPad, choose Share, then Add to Home Screen, and open Sayso from there.";
  }
  if (Notification.permission === "denied") return "This browser blocks notifications from this site. Allow them in its site settings.";
  return null;
}

async function subscription() {
  const registration = await navigator.serviceWorker.getRegistration(`${root}/`);
  return registration?.pushManager.getSubscription();
}

async function ownId() {
  const endpoint = (await subscription())?.endpoint;
  if (!endpoint) return null;
  const hash = new Uint8Array(await crypto.subtle.digest("SHA-256", new TextEncoder().encode(endpoint)));
  return Array.from(hash.slice(0, 16), (byte) => byte.toString(16).padStart(2, "0")).join("");
}

async function markThisDevice() {
  updateTimes();
  if (!find("#turn-on")) return;
  const problem = obstacle();
  const row = problem ? null : find(`[data-device="${await ownId()}"]`);
  row?.querySelector(".badge").removeAttribute("hidden");
  find("#turn-on").hidden = Boolean(problem || row);
  find("#obstacle").hidden = !problem;
  find("#obstacle").textContent = problem;
}

const actions = {
  async "turn-on"({ key }) {
    if ((await Notification.requestPermission()) !== "granted") throw new Error("Notifications were not allowed.");
    await navigator.serviceWorker.register(`${root}/worker.js`);
    const { pushManager } = await navigator.serviceWorker.ready;
    await (await pushManager.getSubscription())?.unsubscribe(); // it may be dead, or for another key
    const made = await pushManager.subscribe({ userVisibleOnly: true, applicationServerKey: key });
    const { endpoint, keys } = made.toJSON();
    await post("/notifications/devices", { endpoint, p256dh: keys.p256dh, auth: keys.auth });
    return "Notifications are on for this device.";
  },
  async remove({ id }) {
    await post(`/notifications/devices/${id}/remove`);
    if (!obstacle() && id === (await ownId())) await (await subscription()).unsubscribe();
    return "That device gets no more notifications.";
  },
  async channel({ name, action }) {
    return (await post(`/notifications/channels/${name}/${action}`)).message;
  },
};

document.addEventListener("click", async ({ target }) => {
  const button = target.closest("[data-notify]");
  if (!button) return;
  button.disabled = true;
  const said = await actions[button.dataset.notify](button.dataset).catch((error) => error.message);
  button.disabled = false;
  await refresh(said);
});

async function refresh(said) {
  const page = await fetchPart(location.href).catch(() => null);
  if (page) find("#notifications").replaceWith(page.querySelector("#notifications"));
  await markThisDevice();
  say(said);
}

const form = find("#add-channel");

function showFieldsOfType() {
  for (const fields of form.querySelectorAll("fieldset")) fields.disabled = fields.name !== form.elements.type.value;
}

form?.addEventListener("change", showFieldsOfType);
form?.addEventListener("submit", async (event) => {
  event.preventDefault();
  const { name, ...settings } = Object.fromEntries([...new FormData(form)].filter(([, value]) => value));
  try {
    await post(`/api/v1/channels/${encodeURIComponent(name)}`, settings, "PUT");
  } catch (error) {
    return say(error.message);
  }
  form.reset();
  showFieldsOfType();
  await refresh("The channel is added.");
});

markThisDevice();
