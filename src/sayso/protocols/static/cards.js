// <sayso-approvals>: the cards of one chat's pending requests.

import { Card } from "./card.js";
import { guard, unsettle } from "./guard.js";
import { element, fromHTML, hasFocus, updateTimes } from "./dom.js";
import sheet from "./styles.js";

const UNREACHABLE = "The server can't be reached, so nothing is confirmed. Try again.";

export function defineCards(connect) {
  class Approvals extends HTMLElement {
    static observedAttributes = ["token"];
    #given;
    #own;
    #listening;
    #cards = new Map();
    #list = element("div", { part: "list", className: "cards", ariaLive: "polite" });
    #notices = element("div", { part: "notices", className: "trouble", ariaLive: "polite" });
    #status = element("p", { part: "status", role: "status", tabIndex: -1 });

    constructor() {
      super();
      const root = this.attachShadow({ mode: "open" });
      root.adoptedStyleSheets = [sheet];
      root.append(element("div", { className: "theme" }, this.#list, this.#notices, this.#status));
      // A framework may have set the property before this module loaded.
      if (Object.hasOwn(this, "client")) {
        this.#given = this.client;
        delete this.client;
      }
    }

    get client() {
      return this.#given ?? this.#own;
    }

    set client(client) {
      this.#given = client;
      this.#attach();
    }

    connectedCallback() {
      this.#attach();
    }

    disconnectedCallback() {
      this.#attach();
    }

    attributeChangedCallback() {
      this.#attach();
    }

    #attach() {
      this.#listening?.abort();
      this.#own?.close();
      this.#own = undefined;
      // The cards are kept, so that a new token or client loses no edit of a request still open.
      this.#list.replaceChildren();
      this.#notices.replaceChildren();
      this.#status.textContent = "";
      const token = this.getAttribute("token");
      if (!this.isConnected || !(this.#given || token)) return;
      if (!this.#given) this.#own = connect({ token });
      const { signal } = (this.#listening = new AbortController());
      guard(this.shadowRoot, "[data-guarded]", signal);
      const timer = setInterval(() => updateTimes(this.#list), 10_000);
      signal.addEventListener("abort", () => clearInterval(timer));
      const on = (type, listener) => this.client.addEventListener(type, listener, { signal });
      on("change", () => this.#render());
      on("closed", ({ detail }) => this.#tell(detail));
      on("error", ({ detail }) => {
        if (!this.client.connected)
          this.#say(
            detail.status < 500 ? detail.message : "Approvals are offline. Reconnecting…",
            true,
          );
      });
      this.#render();
    }

    #render() {
      const { requests, notices, connected } = this.client;
      this.#notices.replaceChildren(...notices.map((text) => element("p", {}, text)));
      if (notices.length && !this.#status.className) this.#say("");
      if (connected && this.#status.className) this.#say("");
      let hadFocus = false;
      for (const [id, { node }] of this.#cards) {
        if (!connected || requests.some((request) => request.id === id)) continue;
        hadFocus ||= hasFocus(node);
        node.remove();
        this.#cards.delete(id);
        unsettle(this.#list);
      }
      for (const { id } of requests) this.#show(id, fromHTML(this.client._cards[id]));
      if (hadFocus) (this.#cards.values().next().value ?? this.#status).focus();
    }

    #show(id, node) {
      if (!this.#cards.has(id)) {
        this.#cards.set(id, new Card(node, this.#hostOf(id)));
        this.#say("");
      }
      const card = this.#cards.get(id);
      if (!card.node.isConnected) {
        this.#list.append(card.node);
        unsettle(card.node);
      }
      if (Number(node.dataset.version) > Number(card.node.dataset.version)) card.update(node);
    }

    #hostOf(id) {
      const post = (action, body) =>
        this.client[action === "draft" ? "_draft" : "_decide"](id, body).catch((error) => {
          throw error.status ? error : new Error(UNREACHABLE);
        });
      return { post, decided() {} }; // the card goes when the ledger says so, not before
    }

    #tell({ state, by, sentBack }) {
      const text = by
        ? `${state === "approved" ? "Approved" : sentBack ? "Sent back" : "Denied"} by ${by}.`
        : state === "superseded"
          ? "Something changed, so it has to be approved again."
          : `The request ${state === "expired" ? "" : "was "}${state}.`;
      this.#say(text);
      setTimeout(() => this.#status.textContent === text && this.#say(""), 6000);
    }

    #say(text, isProblem = false) {
      this.#status.textContent = text;
      this.#status.className = isProblem ? "trouble" : "";
    }
  }

  customElements.define("sayso-approvals", Approvals);
}
