// The selected request or call, and the draft of an answer to it.

import { changedFields, clearFieldProblems, hasDraft, isChanged, original, showFieldProblem, unsettle } from "./decision.js";
import { mark } from "./list.js";
import { say, updateTimes } from "./notices.js";
import { fetchPart, view } from "./server.js";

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
const isAtWork = () => hasDraft(detail()) || Boolean(within(".editor:not([hidden]), .denial:not([hidden])"));

/** The cards on which an answer was begun and not sent. */
export const draftedCards = () => [detail(), ...drafts.values()].filter((card) => hasDraft(card) && !card.matches(".closed"));

function show(next) {
  detail().replaceWith(next);
  mark();
  updateTimes();
}

/** Select another item. The old card goes at once, so that it can't pass for the new one. */
export async function open(href, id) {
  const turn = ++latest;
  if (draftedCards().includes(detail())) drafts.set(detail().dataset.id, detail());
  const drafted = drafts.get(id);
  drafts.delete(id);
  if (drafted) {
    show(drafted);
    unsettle(drafted);
    return refreshDetail();
  }
  const unloaded = document.querySelector("#unloaded").content.firstElementChild.cloneNode(true);
  Object.assign(unloaded.dataset, { id, href: id && new URL(href, location).pathname });
  show(unloaded);
  try {
    const next = (await fetchPart(href, "detail")).querySelector("#detail");
    if (turn === latest && detail() === unloaded) show(next);
  } catch (error) {
    if (detail() === unloaded) showProblem(error);
  }
}

export function discardDraft(card) {
  if (card !== detail()) return drafts.delete(card.dataset.id);
  if (within(".editor:not([hidden])")) toggleEditor();
  fields().forEach(reset);
  for (const reason of reasons()) reason.value = "";
  if (within(".denial:not([hidden])")) toggleDenial(false);
}

/** Bring the selected item up to date. A draft stays while the request is open. */
export async function refreshDetail() {
  const current = detail();
  if (!current.dataset.href) return;
  const url = new URL(current.dataset.href + location.search, location);
  url.searchParams.set("view", view === "attention" ? view : "history");
  const next = (await fetchPart(url, "detail")).querySelector("#detail");
  if (detail() !== current || Number(next.dataset.version) <= Number(current.dataset.version)) return;
  if (isAtWork() && next.querySelector(".choices")) {
    current.dataset.version = next.dataset.version;
    within(".status").replaceChildren(...next.querySelector(".status").children);
    within(".context").replaceWith(next.querySelector(".context"));
    return unsettle(current);
  }
  if (changedFields(current).length) say("This request has closed. The card now shows what was decided, not your draft.");
  const unsent = within(".denial:not([hidden])");
  const { scrollTop } = within(".scroller");
  show(next);
  if (unsent?.querySelector("textarea").value) keepUnsent(unsent);
  within(".scroller").scrollTop = isAtWork() ? 0 : scrollTop;
}

/** A message that came too late stays below the card, where its writer can copy it. */
function keepUnsent(denial) {
  const actions = Object.assign(document.createElement("div"), { className: "actions" });
  denial.querySelector("label").textContent = "Your message was not sent";
  for (const button of denial.querySelectorAll("button")) button.disabled = true;
  actions.append(denial);
  within(".actions")?.remove();
  detail().append(actions);
  detail().classList.add("closed");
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
  clearFieldProblems(field.parentElement);
  const was = within(`#${field.id}-was`);
  field.classList.toggle("changed", isChanged(field));
  was.hidden = !isChanged(field);
  was.querySelector("del").textContent = field.type === "password" ? "a secret" : original(field) || "empty";
  const edits = within(".editor") ? changedFields(detail()).length : 0;
  const approve = within('[data-do="approve"]');
  if (!approve) return;
  // "Always" is about the call as it was asked, so it is not offered beside an edit.
  for (const part of detail().querySelectorAll('[data-do="always"], #always-reach')) part.hidden = edits > 0;
  approve.querySelector("span").textContent = edits ? `Approve with ${edits} edit${edits > 1 ? "s" : ""}` : approve.dataset.label;
  if (edits) approve.hidden = false; // an edit is a new answer, even from one who has approved
}

/** Show why something failed: at the buttons and, if it is about one field, beside that too. */
export function showProblem({ message, field }) {
  const problem = within(".problem");
  problem.hidden = false;
  problem.textContent = message;
  showFieldProblem(detail(), { message, field });
  // An edit can bring in a rule that the request did not show.
  if (message.includes("takes a reason")) {
    within(".approval").hidden = false;
    within("#approval-reason").focus();
  }
}
