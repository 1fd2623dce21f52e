// The list and its counts. A refresh keeps the selection, the ticks, the focus and the scroll.

import { updateTimes } from "./dom.js";
import { fetchPart, get, root, view } from "./server.js";

const picked = new Set();
const PATHS = { queue: "/", attention: "/attention", history: "/history" };

export const rows = () => [...document.querySelectorAll("#list li")];
export const pickedIds = () => [...picked];

export function listUrl() {
  const url = new URL(root + PATHS[view] + location.search, location);
  url.searchParams.delete("view");
  url.searchParams.delete("full");
  return url;
}

export function mark() {
  const selectedId = document.querySelector("#detail").dataset.id;
  for (const row of rows()) {
    row.querySelector("a").ariaCurrent = row.dataset.id === selectedId ? "true" : null;
    const box = row.querySelector("input");
    if (box) box.checked = picked.has(row.dataset.id);
  }
  document.querySelector(".bulk").hidden = picked.size === 0;
  document.querySelector("#bulk-count").textContent = `${picked.size.toLocaleString("en")} selected`;
}

export function pick(ids, isPicked) {
  for (const id of ids) {
    if (isPicked) picked.add(id);
    else picked.delete(id);
  }
  mark();
}

export async function pickAll() {
  pick(rows().map((row) => row.dataset.id), true);
  if (!document.querySelector("#list .more")) return;
  const review = document.querySelector("[data-do=review]");
  review.disabled = true;
  try {
    const ids = await get(`${root}/queue/ids${listUrl().search}`);
    picked.clear();
    pick(ids, true);
  } finally {
    review.disabled = false;
  }
}

let latest = 0;

export async function refreshList() {
  const turn = ++latest;
  const fresh = await fetchPart(listUrl(), "lists");
  if (turn !== latest) return;
  const wasListed = rows().map((row) => row.dataset.id);
  const focused = document.activeElement;
  const focusedRow = focused.closest("#list li")?.dataset.id;
  const focusedView = focused.closest("#navigation a")?.href;
  for (const part of [document.querySelector("#navigation"), document.querySelector("#list")]) {
    const next = fresh.querySelector(`#${part.id}`);
    part.replaceChildren(...next.children);
    Object.assign(part.dataset, next.dataset);
  }
  const listed = new Set(rows().map((row) => row.dataset.id));
  for (const id of wasListed) if (!listed.has(id)) picked.delete(id);
  rows().find((row) => row.dataset.id === focusedRow)?.querySelector(focused.localName)?.focus({ preventScroll: true });
  [...document.querySelectorAll("#navigation a")].find((link) => link.href === focusedView)?.focus();

  const { pending } = document.querySelector("#navigation").dataset;
  document.title = pending === "0" ? "Sayso" : `(${pending}) Sayso`;
  mark();
  updateTimes();
}
