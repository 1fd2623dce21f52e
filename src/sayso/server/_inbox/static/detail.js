// The inbox's selected card, and the cards that are kept because an answer was begun on them.

import { Card } from "./card.js";
import { unsettle } from "./guard.js";
import { hasFocus } from "./dom.js";
import { mark } from "./list.js";
import { say } from "./notices.js";
import { sign } from "./passkeys.js";
import { fetchPart, post, view } from "./server.js";

const drafts = new Map();
let ahead; // the card that is likely to be opened next
let onDecided;

function cardOf(node) {
  const route = (action) => `/requests/${node.dataset.id}/${action}`;
  return new Card(node, {
    post: (action, body) => post(route(action), body),
    // The server makes the challenge from this very answer, edits included.
    sign: async (body) => sign(await post(route("challenge"), body)),
    decided: (decided, words) => onDecided(decided, words),
  });
}

export let card = cardOf(document.querySelector("#detail"));
export const detail = () => card.node;
export const whenDecided = (listener) => (onDecided = listener);

/** The cards on which an answer was begun and not sent. */
export const draftedCards = () => [card, ...drafts.values()].filter((each) => each.hasDraft);

const fetchCard = async (href) => (await fetchPart(href, "detail")).querySelector("#detail");

function show(next) {
  const hadFocus = hasFocus(card.node);
  card.node.replaceWith(next.node);
  card = next;
  mark();
  if (hadFocus) card.focus();
}

/** Load a card before it is needed, so that it follows a decision with no wait. */
export async function preload(href, id) {
  if (ahead?.id === id) return;
  const loading = (ahead = { id });
  loading.node = await fetchCard(href).catch(() => undefined);
}

/** Select another item. The old card goes at once, so that it can't pass for the new one. */
export async function open(href, id) {
  if (card.hasDraft) drafts.set(card.id, card);
  const ready = drafts.get(id) ?? (ahead?.id === id && ahead.node && cardOf(ahead.node));
  drafts.delete(id);
  if (ahead?.id === id) ahead = undefined;
  if (ready) {
    show(ready);
    unsettle(ready.node);
    return void refreshDetail().catch(() => {}); // the page says so if the connection is lost
  }
  const node = document.querySelector("#unloaded").content.firstElementChild.cloneNode(true);
  Object.assign(node.dataset, { id, href: id && new URL(href, location).pathname });
  const unloaded = cardOf(node);
  show(unloaded);
  try {
    const next = await fetchCard(href);
    if (card === unloaded) show(cardOf(next));
  } catch (error) {
    if (card === unloaded) card.showProblem(error);
  }
}

/** Bring the selected item up to date. A draft stays while the request is open. */
export async function refreshDetail() {
  const current = card;
  if (!current.node.dataset.href) return;
  const url = new URL(current.node.dataset.href + location.search, location);
  url.searchParams.set("view", view === "attention" ? view : "history");
  const next = await fetchCard(url);
  if (card !== current || card.isSending) return;
  if (card.update(next)) say("This request has closed. The card now shows what was decided, not your draft.");
}
