// The inbox's main page: its buttons, keys, links and live updates.

import { watchBanners } from "./banners.js";
import { guard } from "./guard.js";
import * as item from "./detail.js";
import { updateTimes } from "./dom.js";
import { listUrl, pick, pickAll, pickedIds, refreshList, rows } from "./list.js";
import { say } from "./notices.js";
import { isDeciding, openReview } from "./review.js";
import { follow, post, root, view } from "./server.js";

const { detail } = item;
const selectedId = () => detail().dataset.id;
const isReading = () => document.body.classList.contains("reading");

async function select(row, options = {}) {
  const href = row ? row.querySelector("a").href : listUrl();
  if (!options.quietly) {
    history[options.push ? "pushState" : "replaceState"](null, "", href);
    document.body.classList.toggle("reading", Boolean(row));
  }
  row?.scrollIntoView({ block: "nearest" });
  await item.open(href, row?.dataset.id ?? "");
  if (!options.quietly && selectedId() === (row?.dataset.id ?? "")) {
    if (row) item.card.focus();
    else document.querySelector("#list-title").focus();
  }
  preloadNext();
}

function rowAfter(id) {
  const all = rows();
  const position = all.findIndex((row) => row.dataset.id === id);
  return all[position + 1] ?? all[position - 1];
}

function preloadNext() {
  const row = view === "queue" && rowAfter(selectedId());
  if (row) item.preload(row.querySelector("a").href, row.dataset.id);
}

function move(step) {
  const all = rows();
  const row = all[all.findIndex((each) => each.dataset.id === selectedId()) + step] ?? all.find((each) => each.dataset.id === selectedId()) ?? all[0];
  if (row && row.dataset.id !== selectedId()) return select(row);
}

let following; // the row after the selected one, from before the list was last drawn

/** Go on to the next item at once. The list and its counts catch up afterwards. */
async function moveOn(answered, words) {
  say(words);
  if (item.card === answered && view !== "history") {
    const own = rows().find((row) => row.dataset.id === answered.id);
    const next = (!own && rows().find((row) => row.dataset.id === following)) || rowAfter(answered.id);
    await select(next);
  }
  changed();
}

/** Settle or cancel the selected call. It shows as done only once the server confirms it. */
async function actOnCall(action, body, words) {
  const { card } = item;
  const resume = card.suspend();
  try {
    await post(`/api/v1/calls/${card.node.dataset.call}/${action}`, body);
  } catch (error) {
    return card.showProblem(error);
  } finally {
    resume();
  }
  for (const reason of card.node.querySelectorAll("[data-reason]")) reason.value = "";
  await moveOn(card, words);
}

const settle = (ran) => actOnCall("settle", { ran, reason: item.card.find("#reason").value }, "Settled.");

function decidedSeveral(words) {
  pick(pickedIds(), false);
  say(words);
  changed();
}

const actions = {
  "settle-ran": () => settle(true),
  "settle-not": () => settle(false),
  cancel: () => actOnCall("cancel", { reason: "a person withdrew it" }, "Cancelled."),
  "select-all": pickAll,
  "select-none": () => pick(pickedIds(), false),
  review: () => openReview(pickedIds(), item.draftedCards().map((card) => card.id), decidedSeveral),
  help: () => document.querySelector("#help").showModal(),
  "sign-out": () => post("/signout").then(() => location.assign(`${root}/signin`)),
};

/** The waiting requests that the reader has edited. Leaving the page would drop those edits. */
const editedCards = () =>
  item.draftedCards().filter((card) => card.hasEdits && (card === item.card || rows().some((row) => row.dataset.id === card.id)));

/** A grant approves requests as they were asked, so it has to wait until no edit is open. */
function offerGrant(event) {
  const [edited] = editedCards();
  if (!edited) return;
  event.preventDefault();
  const which = edited === item.card ? "this request" : `“${edited.find("h2").textContent}”`;
  item.card.showProblem({ message: `A grant would drop your edits of ${which}. Approve with your edits first, or discard them.` });
}

/** A key does only what a button on the screen would. */
function press(name) {
  const button = document.querySelector(`[data-do="${name}"]`);
  if (button?.checkVisibility()) button.click();
}

const keys = {
  j: () => move(1),
  k: () => move(-1),
  a: () => item.card.press("approve"),
  w: () => item.card.press("always"),
  e: () => item.card.press("edit"),
  s: () => item.card.press("send-back"),
  d: () => item.card.press("refuse"),
  r: () => press("review"),
  x: () => rows().find((row) => row.dataset.id === selectedId())?.querySelector("input")?.click(),
  "/": () => (view === "history" ? document.querySelector(".search input").focus() : location.assign(`${root}/history`)),
  "?": actions.help,
};

const attempt = async (action) => {
  try {
    await action();
  } catch (error) {
    say(error.message);
  }
};

document.addEventListener("keydown", (event) => {
  if (document.querySelector("dialog[open]") || event.isComposing) return;
  const isModified = event.ctrlKey || event.metaKey || event.altKey;
  if (event.target.matches("input:not([type=checkbox]), textarea, select")) {
    if (event.key === "Escape") detail().contains(event.target) ? item.card.focus() : event.target.blur();
  } else if (Object.hasOwn(keys, event.key) && !isModified && (!event.repeat || "jk".includes(event.key))) {
    event.preventDefault();
    attempt(keys[event.key]);
  }
});

document.addEventListener("click", (event) => {
  const button = event.target.closest("[data-do]");
  const row = event.target.closest("#list li a")?.closest("li");
  if (button) attempt(() => actions[button.dataset.do]?.(button));
  else if (event.target.matches(".offer")) offerGrant(event);
  else if (event.target.matches(".show-all")) event.target.href = `${detail().dataset.href}?full=1`;
  else if (event.target.matches(".back")) {
    event.preventDefault();
    history.pushState(null, "", listUrl());
    document.body.classList.remove("reading");
    (document.querySelector("#list [aria-current]") ?? document.querySelector("#list-title")).focus();
  } else if (row && !(event.ctrlKey || event.metaKey || event.shiftKey)) {
    event.preventDefault();
    if (row.dataset.id !== detail().dataset.id || !isReading() || detail().matches(".unloaded")) attempt(() => select(row, { push: true }));
  }
});

document.addEventListener("auxclick", (event) => event.target.matches(".offer") && offerGrant(event));
addEventListener("beforeunload", (event) => editedCards().length && event.preventDefault());

document.addEventListener("input", ({ target }) => {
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
    if (item.card.isSending || isDeciding) return changed(detail().dataset.call);
    try {
      const before = new Set(rows().map((row) => row.dataset.id));
      if (before.has(selectedId())) following = rowAfter(selectedId())?.dataset.id;
      await refreshList();
      const arrivals = rows().filter((row) => !before.has(row.dataset.id));
      if (view === "queue" && arrivals.length) say(`New: ${arrivals[0].querySelector("b").textContent}`);
      if (!selectedId() && rows().length) await select(rows()[0], { quietly: true });
      preloadNext();
      if (isDetailStale) {
        isDetailStale = false;
        await item.refreshDetail();
      }
    } catch {
      setTimeout(changed, 2000);
    }
  }, 150);
}

item.whenDecided((card, words) => attempt(() => moveOn(card, words)));
guard(document);
watchBanners();
follow(changed, (isConnected) => (document.querySelector("#offline").hidden = isConnected));
updateTimes();
setInterval(updateTimes, 10_000);
