// Wiring: buttons, keys, links and live updates.

import { changedFields, decisionOf, decisionOnSeveral, guard } from "./decision.js";
import * as item from "./detail.js";
import { listUrl, pick, pickedIds, refreshList, rows } from "./list.js";
import { say, updateTimes } from "./notices.js";
import { sign } from "./passkeys.js";
import { fetchPart, follow, post, root, view } from "./server.js";

const { detail, within } = item;
const review = document.querySelector("#review");
const report = (error) => say(error.message);
const selectedId = () => detail().dataset.id;
const isReading = () => document.body.classList.contains("reading");
let isSending = false;

async function select(row, options = {}) {
  const href = row ? row.querySelector("a").href : listUrl();
  if (!options.quietly) {
    history[options.push ? "pushState" : "replaceState"](null, "", href);
    document.body.classList.toggle("reading", Boolean(row));
  }
  row?.scrollIntoView({ block: "nearest" });
  await item.open(href, row?.dataset.id ?? "");
}

function move(step) {
  const all = rows();
  const row = all[all.findIndex((each) => each.dataset.id === selectedId()) + step] ?? all.find((each) => each.dataset.id === selectedId()) ?? all[0];
  if (row && row.dataset.id !== selectedId()) return select(row);
}

/** Send an answer. It shows as done only once the server confirms it. */
async function answer(path, body, done, send = post) {
  const answered = detail();
  const resume = item.suspend();
  const position = rows().findIndex((row) => row.dataset.id === answered.dataset.id);
  isSending = true;
  try {
    const reply = await send(path, body).catch((error) => {
      if (detail() === answered) item.showProblem(error);
      else report(error);
    });
    if (!reply) return;
    say(reply.state === "pending" ? "Your approval is counted. It needs more." : done);
    item.discardDraft(answered);
    await refreshList();
    if (detail() !== answered) return;
    const others = rows().filter((row) => row.dataset.id !== answered.dataset.id);
    const next = others[Math.max(0, Math.min(position, others.length - 1))];
    if (view === "history") await item.refreshDetail();
    else await select(next);
  } finally {
    resume();
    isSending = false;
    changed();
  }
}

const decide = (body, done, send) => answer(`/requests/${detail().dataset.id}/answer`, body, done, send);

/** The server makes the challenge from this very answer, edits included. */
async function postSigned(path, body) {
  const passkey = await sign(await post(path.replace(/answer$/, "challenge"), body));
  return post(path, { ...body, passkey });
}

function approve(button) {
  const body = { ...decisionOf(detail(), "approve"), always: button.dataset.do === "always" };
  if (!within(".approval").hidden && !body.reason.trim()) return item.showProblem({ message: "Approving this takes a reason. Say why." });
  return decide(body, body.always ? "Approved, now and from now on. See Grants to take it back." : "Approved.", "signs" in button.dataset ? postSigned : post);
}

const settle = (ran) => answer(`/api/v1/calls/${detail().dataset.call}/settle`, { ran, reason: within("#reason").value }, "Settled.");

async function decideSeveral(verdict) {
  const decision = decisionOnSeveral(review, verdict);
  const { decided, problems } = await post("/review", decision);
  review.close();
  pick(pickedIds(), false);
  say([`${verdict === "approve" ? "Approved" : "Denied"} ${decided} of ${decision.ids.length}.`, ...problems].join(" "));
  changed();
}

const actions = {
  approve,
  always: approve,
  deny: () => decide(decisionOf(detail(), "deny"), "Denied."),
  edit: item.toggleEditor,
  refuse: () => item.toggleDenial(true),
  keep: () => item.toggleDenial(false),
  "reset-field": (button) => item.reset(button.closest("div").querySelector("[data-field]")),
  "settle-ran": () => settle(true),
  "settle-not": () => settle(false),
  cancel: () => answer(`/api/v1/calls/${detail().dataset.call}/cancel`, { reason: "a person withdrew it" }, "Cancelled."),
  "select-all": () => pick(rows().map((row) => row.dataset.id), true),
  "select-none": () => pick(pickedIds(), false),
  async review() {
    const drafted = item.draftedCards().map((card) => card.dataset.id);
    const query = pickedIds().flatMap((id) => [["id", id], ...(drafted.includes(id) ? [["drafted", id]] : [])]);
    review.replaceChildren(await fetchPart(`${root}/review?${new URLSearchParams(query)}`));
    review.showModal();
  },
  "approve-several": () => decideSeveral("approve"),
  "deny-several": () => decideSeveral("deny"),
  help: () => document.querySelector("#help").showModal(),
  "sign-out": () => post("/signout").then(() => location.assign(`${root}/signin`)),
};

/** The waiting requests that the reader has edited. Leaving the page would drop those edits. */
const editedCards = () =>
  item.draftedCards().filter((card) => changedFields(card).length && (card === detail() || rows().some((row) => row.dataset.id === card.dataset.id)));

/** A grant approves requests as they were asked, so it has to wait until no edit is open. */
function offerGrant(event) {
  const [edited] = editedCards();
  if (!edited) return;
  event.preventDefault();
  const which = edited === detail() ? "this request" : `“${edited.querySelector("h2").textContent}”`;
  item.showProblem({ message: `A grant would drop your edits of ${which}. Approve with your edits first, or discard them.` });
}

/** A key does only what a button on the screen would. */
function press(name) {
  const button = document.querySelector(`[data-do="${name}"]`);
  if (button?.checkVisibility()) button.click();
}

const keys = {
  j: () => move(1),
  k: () => move(-1),
  a: () => press("approve"),
  w: () => press("always"),
  e: () => (within(".editor[hidden]") ? press("edit") : within("[data-field]")?.focus()),
  d: () => press("refuse"),
  r: () => press("review"),
  x: () => rows().find((row) => row.dataset.id === selectedId())?.querySelector("input")?.click(),
  "/": () => (view === "history" ? document.querySelector(".search input").focus() : location.assign(`${root}/history`)),
  "?": actions.help,
};

const attempt = async (action) => {
  try {
    await action();
  } catch (error) {
    report(error);
  }
};

document.addEventListener("keydown", (event) => {
  if (document.querySelector("dialog[open]") || event.isComposing) return;
  const isModified = event.ctrlKey || event.metaKey || event.altKey;
  if (event.target.matches("input:not([type=checkbox]), textarea, select")) {
    if (event.key === "Escape") event.target.blur();
    if (event.key === "Enter" && isModified && !event.repeat && detail().contains(event.target)) {
      press(event.target.id === "reason" ? "deny" : "approve");
    }
  } else if (Object.hasOwn(keys, event.key) && !isModified && (!event.repeat || "jk".includes(event.key))) {
    event.preventDefault();
    attempt(keys[event.key]);
  }
});

document.addEventListener("click", (event) => {
  const button = event.target.closest("[data-do]");
  const row = event.target.closest("#list li a")?.closest("li");
  if (button) attempt(() => actions[button.dataset.do](button));
  else if (event.target.matches(".offer")) offerGrant(event);
  else if (event.target.matches(".show-all")) event.target.href = `${detail().dataset.href}?full=1`;
  else if (event.target.matches(".back")) {
    event.preventDefault();
    history.pushState(null, "", listUrl());
    document.body.classList.remove("reading");
  } else if (row && !(event.ctrlKey || event.metaKey || event.shiftKey)) {
    event.preventDefault();
    if (row.dataset.id !== detail().dataset.id || !isReading() || detail().matches(".unloaded")) attempt(() => select(row, { push: true }));
  }
});

document.addEventListener("auxclick", (event) => event.target.matches(".offer") && offerGrant(event));
addEventListener("beforeunload", (event) => editedCards().length && event.preventDefault());

document.addEventListener("input", ({ target }) => {
  if (target.matches("[data-field]")) item.showChange(target);
  if (target.matches(".pick input")) pick([target.closest("li").dataset.id], target.checked);
});

addEventListener("popstate", () => {
  const id = location.pathname.match(/\/(?:requests|calls)\/(\w+)$/)?.[1];
  document.body.classList.toggle("reading", Boolean(id));
  if (id && id !== detail().dataset.id) attempt(() => item.open(location.href, id));
});

let isDue = false;
let isDetailStale = false;

/** A burst of events is drawn once. Arrivals never move the selection; they only fill an empty one. */
function changed(callId) {
  isDetailStale ||= !callId || callId === detail().dataset.call || detail().matches(".unloaded");
  if (isDue) return;
  isDue = true;
  setTimeout(async () => {
    isDue = false;
    if (isSending) return;
    try {
      const before = new Set(rows().map((row) => row.dataset.id));
      await refreshList();
      const arrivals = rows().filter((row) => !before.has(row.dataset.id));
      if (view === "queue" && arrivals.length) say(`New: ${arrivals[0].querySelector("b").textContent}`);
      if (!selectedId() && rows().length) await select(rows()[0], { quietly: true });
      if (isDetailStale && !isSending) {
        isDetailStale = false;
        await item.refreshDetail();
      }
    } catch {
      setTimeout(changed, 2000);
    }
  }, 150);
}

guard(document);
follow(changed, (isConnected) => (document.querySelector("#offline").hidden = isConnected));
updateTimes();
setInterval(updateTimes, 10_000);
