// <sayso-inbox>: the requests that wait for one person, inside another application's page.

import { Card } from "./card.js";
import { Connection } from "./connection.js";
import { guard, unsettle } from "./guard.js";
import { element, fromHTML, hasFocus, updateTimes } from "./dom.js";
import layout from "./layout.js";
import sheet from "./styles.js";

const BURST = 150; // milliseconds in which changes are drawn once

async function fetchToken(url) {
  const response = await fetch(url, { cache: "no-store" });
  if (!response.ok) throw new Error(`${url} answered ${response.status}.`);
  return response.text();
}

// A server that renders the page imports this too, and has no HTMLElement.
class Inbox extends (globalThis.HTMLElement ?? Object) {
  static observedAttributes = ["token", "token-url", "tenant"];
  #token;
  #connection;
  #attached;
  #refresh;
  #expiry;
  #reader;
  #answers = 0;
  #rows = [];
  #html = {}; // of the selected card and the one after it
  #selected;
  #card;
  #wantsFocus = false;
  #drafts = new Map();
  #list = element("ul", { part: "queue", ariaLabel: "Waiting for you" });
  #more = element("p", { className: "hint", hidden: true }, "More are waiting, and appear as you decide these.");
  #pane = element("div", { className: "cards" });
  #empty = element("p", { part: "empty", hidden: true, tabIndex: -1 }, element("slot", { name: "empty" }, "Nothing is waiting for you."));
  #status = element("p", { part: "status", role: "status" });
  #problem = element("p", { part: "problem", className: "notice warn", role: "alert", hidden: true });

  constructor() {
    super();
    const root = this.attachShadow({ mode: "open" });
    root.adoptedStyleSheets = [sheet, layout];
    const panes = element("div", { className: "panes" }, element("div", { className: "queue" }, this.#list, this.#more), this.#pane);
    root.append(element("div", { className: "theme" }, this.#problem, panes, this.#empty, this.#status));
    // A page may have set the property before this module loaded.
    if (Object.hasOwn(this, "token")) {
      this.#token = this.token;
      delete this.token;
    }
  }

  get token() {
    return this.#token;
  }

  set token(token) {
    this.#token = token;
    this.#attach();
  }

  get count() {
    return this.#rows.length;
  }

  connectedCallback() {
    this.#attach();
  }

  disconnectedCallback() {
    this.#attach();
  }

  attributeChangedCallback(name, before, value) {
    if (name === "token") this.#token = value;
    if (before !== value) this.#attach();
  }

  #attach() {
    this.#attached?.abort();
    const { signal } = (this.#attached = new AbortController());
    // Several attributes may change together, and they make one connection.
    queueMicrotask(() => signal.aborted || this.#connect(signal));
  }

  #connect(signal) {
    const url = this.getAttribute("token-url");
    const source = this.#token || (url && (() => fetchToken(url)));
    if (!this.isConnected || !source) return this.#clear();
    const connection = (this.#connection = new Connection(source, this.getAttribute("tenant")));
    const timer = setInterval(() => updateTimes(this.shadowRoot), 10_000);
    signal.addEventListener("abort", () => {
      connection.close();
      clearInterval(timer);
    });
    guard(this.shadowRoot, "[data-guarded]", signal);
    this.#refresh = this.#refresher(connection, signal);
    this.#refresh();
    connection.follow(this.#refresh);
  }

  /** Returns the function that brings the element up to date, with one post at a time. */
  #refresher(connection, signal) {
    let [isRunning, isDue, hasWorked] = [false, false, false];
    return async () => {
      isDue = true;
      if (isRunning) return;
      isRunning = true;
      while (isDue && !signal.aborted) {
        isDue = false;
        const [answers, cards] = [this.#answers, [this.#selected, this.#following()].filter(Boolean)];
        const reply = await connection.post("queue", { cards }).catch((error) => error);
        if (signal.aborted) break;
        if (reply instanceof Error) this.#fail(reply, hasWorked);
        else if (answers === this.#answers) this.#take(reply); // or it lists what was just decided
        hasWorked ||= !(reply instanceof Error);
        await new Promise((resolve) => setTimeout(resolve, BURST));
      }
      isRunning = false;
    };
  }

  /** What is on the screen stays through a lost connection, but only while its token is good. */
  #fail(error, hasWorked) {
    if (error.isRefusal || !hasWorked) this.#clear();
    const textContent = error.isRefusal ? error.message : "Connection lost. Reconnecting…";
    if (this.#problem.textContent !== textContent) this.#problem.textContent = textContent;
    this.#problem.hidden = false;
  }

  #clear() {
    clearTimeout(this.#expiry);
    this.#html = {};
    this.#select(undefined);
    this.#showRows([]);
    this.#empty.hidden = this.#more.hidden = this.#problem.hidden = true;
    this.#status.textContent = "";
  }

  #take({ reader, expiresIn, rows, hasMore, cards }) {
    if (reader !== this.#reader) {
      this.#clear();
      this.#drafts.clear();
      this.#reader = reader;
    }
    clearTimeout(this.#expiry);
    const connection = this.#connection;
    const renew = () => connection.post("queue", {}).then(this.#refresh, (error) => connection === this.#connection && this.#fail(error, false));
    this.#expiry = setTimeout(renew, 1000 * expiresIn);
    this.#problem.hidden = true;
    this.#more.hidden = !hasMore;
    this.#html = cards;
    const arrival = this.#selected && rows.find(({ id }) => !this.#rows.some((row) => row.id === id));
    if (arrival && !hasMore) this.#status.textContent = `New: ${arrival.title}`;
    this.#showRows(rows);
    if (!this.#card) this.#select(this.#selected in cards || rows.some(({ id }) => id === this.#selected) ? this.#selected : rows[0]?.id);
    else if (cards[this.#selected] && !this.#card.isSending) this.#card.update(fromHTML(cards[this.#selected]));
    this.#empty.hidden = Boolean(this.#selected);
  }

  /** A row keeps its node, and so its focus, while it is listed. */
  #showRows(rows) {
    const before = this.count;
    const nodes = new Map([...this.#list.children].map((node) => [node.dataset.id, node]));
    for (const [id, node] of nodes) if (!rows.some((row) => row.id === id)) node.remove();
    rows.forEach((row, at) => nodes.has(row.id) || this.#list.insertBefore(this.#rowOf(row), this.#list.children[at] ?? null));
    this.#rows = rows;
    this.#markSelected();
    if (rows.length !== before) this.dispatchEvent(new CustomEvent("count", { detail: rows.length, bubbles: true }));
  }

  #rowOf({ id, title, from, expiresAt }) {
    const facts = element("span", { className: "quiet" }, `${from} · expires `, element("time", { dateTime: expiresAt }));
    const onclick = () => (id === this.#selected ? this.#card?.focus() : this.#select(id, true));
    const row = element("li", { data: { id } }, element("button", { part: "row", onclick }, element("b", {}, title), facts));
    updateTimes(row);
    return row;
  }

  #markSelected() {
    for (const row of this.#list.children) row.firstChild.ariaCurrent = row.dataset.id === this.#selected ? "true" : null;
  }

  #following() {
    const position = this.#rows.findIndex(({ id }) => id === this.#selected);
    return this.#selected && (this.#rows[position + 1] ?? this.#rows[position - 1])?.id;
  }

  /** The old card goes at once, so that it can't pass for the new one. Its draft is kept. */
  #select(id, takesFocus = this.#wantsFocus) {
    if (this.#card?.hasDraft) this.#drafts.set(this.#card.id, this.#card);
    const html = this.#html[id];
    this.#card = this.#drafts.get(id) ?? (html && new Card(fromHTML(html), this.#hostOf(id)));
    this.#drafts.delete(id);
    this.#selected = id;
    this.#wantsFocus = takesFocus && Boolean(id) && !this.#card;
    this.#pane.replaceChildren(...(this.#card ? [this.#card.node] : []));
    this.#markSelected();
    unsettle(this.#pane);
    if (takesFocus) this.#card?.focus();
    if (id) this.#refresh();
  }

  #hostOf(id) {
    return {
      post: (action, body) => this.#connection.post(`requests/${id}/${action}`, body),
      decided: (card, words) => {
        this.#answers++;
        this.#status.textContent = words;
        this.#drafts.delete(id);
        const [next, hadFocus] = [this.#following(), hasFocus(card.node)];
        this.#showRows(this.#rows.filter((row) => row.id !== id));
        if (card === this.#card) this.#select(next, hadFocus);
        this.#empty.hidden = Boolean(this.#selected);
        if (hadFocus && !this.#selected) this.#empty.focus();
        this.#refresh();
      },
    };
  }
}

if (!globalThis.customElements?.get("sayso-inbox")) globalThis.customElements?.define("sayso-inbox", Inbox);
