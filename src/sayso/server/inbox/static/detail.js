// The selected request or call, and the draft of an answer to it.

import { mark } from "./list.js";
import { updateTimes } from "./notices.js";
import { fetchPart, view } from "./server.js";

// A key or a tap this soon after a request came into view was meant for the one before.
const TOO_SOON = 400;

const drafts = new Map();
let latest = 0;

export const detail = () => document.querySelector("#detail");
export const within = (selector) => detail().querySelector(selector);

/** Switch the buttons off. Returns what switches them on again. */
export function suspend() {
  const buttons = [...detail().querySelectorAll(".actions button:enabled")];
  for (const button of buttons) button.disabled = true;
  return () => buttons.forEach((button) => (button.disabled = button.matches(".closed *")));
}

const fields = () => [...detail().querySelectorAll("[data-field]")];
const reasons = () => [...detail().querySelectorAll("#reason, #approval-reason")];
const original = (field) => field.defaultValue ?? field.querySelector("[selected]").value;
const isChanged = (field) => field.value !== original(field);

export const changedFields = () => fields().filter(isChanged).map((field) => [Number(field.dataset.field), field.value]);
const hasDraft = () => changedFields().length > 0 || reasons().some((each) => each.value);
const isAtWork = () => hasDraft() || Boolean(within(".editor:not([hidden]), .denial:not([hidden])"));

function show(next) {
  const current = detail();
  if (hasDraft()) drafts.set(current.dataset.id, current);
  current.replaceWith(next);
  mark();
  updateTimes();
}

/** Select another item. `unasked` says that the reader did not choose it. */
export async function open(href, id, { unasked = false } = {}) {
  const turn = ++latest;
  const resume = suspend();
  mark(id);
  try {
    const next = drafts.get(id) ?? (await fetchPart(href, "detail")).querySelector("#detail");
    if (turn !== latest) return;
    show(next);
    if (unasked) setTimeout(suspend(), TOO_SOON);
  } finally {
    resume();
  }
  if (drafts.delete(id)) await refreshDetail();
}

export function discardDraft() {
  fields().forEach(reset);
  for (const reason of reasons()) reason.value = "";
  for (const part of detail().querySelectorAll(".editor, .denial")) part.hidden = true;
}

/** Bring the selected item up to date. A draft stays, with the news above it. */
export async function refreshDetail() {
  const current = detail();
  if (!current.dataset.href) return;
  const url = new URL(current.dataset.href + location.search, location);
  url.searchParams.set("view", view === "attention" ? view : "history");
  const next = (await fetchPart(url, "detail")).querySelector("#detail");
  if (detail() !== current || Number(next.dataset.version) <= Number(current.dataset.version)) return;
  if (isAtWork()) {
    current.dataset.version = next.dataset.version;
    within(".standing").replaceChildren(...next.querySelector(".standing").children);
    within(".context").replaceWith(next.querySelector(".context"));
    if (!next.querySelector(".choices")) {
      current.classList.add("closed");
      suspend();
      within(".standing").scrollIntoView({ block: "nearest" });
    }
    return;
  }
  const { scrollTop } = within(".scroller");
  show(next);
  within(".scroller").scrollTop = scrollTop;
  setTimeout(suspend(), TOO_SOON);
}

export function toggleEditor() {
  const editor = within(".editor");
  if (editor) {
    if (!editor.hidden) fields().forEach(reset);
    within(".as-asked").hidden = editor.hidden;
    editor.hidden = !editor.hidden;
    within('[data-do="edit"] span').textContent = editor.hidden ? "Edit" : "Discard edits";
    within('[data-do="edit"] kbd').hidden = !editor.hidden;
  }
  if (!editor?.hidden) fields()[0]?.focus();
}

export function toggleDenial(isOpen) {
  within(".denial").hidden = !isOpen;
  within(".choices").hidden = isOpen;
  within(isOpen ? "#reason" : '[data-do="refuse"]').focus();
}

export function reset(field) {
  field.value = original(field);
  showChange(field);
}

export function showChange(field) {
  const was = within(`#${field.id}-was`);
  field.classList.toggle("changed", isChanged(field));
  was.hidden = !isChanged(field);
  was.querySelector("del").textContent = field.type === "password" ? "a secret" : original(field) || "empty";
  const edits = within(".editor") ? changedFields().length : 0;
  const approve = within('[data-do="approve"]');
  if (!approve) return;
  approve.querySelector("span").textContent = edits ? `Approve with ${edits} edit${edits > 1 ? "s" : ""}` : approve.dataset.label;
  if (edits) approve.hidden = false; // an edit is a new answer, even from one who has approved
}

export function showProblem(text) {
  const problem = within(".problem");
  problem.hidden = !text;
  problem.textContent = text;
  // An edit can bring in a rule that the request did not show.
  if (text.includes("takes a reason")) {
    within(".approval").hidden = false;
    within("#approval-reason").focus();
  }
}
