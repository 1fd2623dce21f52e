// <sayso-approvals>. Everything from a model or a tool is set as text, never as markup.

import {
  changedFields,
  clearFieldProblems,
  decisionOf,
  guard,
  showFieldProblem,
  unsettle,
} from "./decision.js";
import { CSS } from "./styles.js";

const PLACES = {
  browser: "in this page",
  python: "on the server",
  mcp: "on an MCP server",
  provider: "at the model's provider",
};

function element(tag, properties = {}, ...children) {
  const { part, data, ...rest } = properties;
  const node = Object.assign(document.createElement(tag), rest);
  Object.assign(node.dataset, data);
  if (part) node.setAttribute("part", part);
  node.append(...children.filter(Boolean));
  return node;
}

function table(fields, part) {
  const rows = fields.flatMap(({ label, text }) => [
    element("dt", {}, label),
    element("dd", {}, text),
  ]);
  return rows.length > 0 && element("dl", { part }, ...rows);
}

// The server reads what is typed, so that no number passes through JavaScript.
function editor(label, draft, index, isLong = draft.includes("\n")) {
  const input = element(isLong ? "textarea" : "input", {
    part: "input",
    data: { field: index },
    defaultValue: draft,
    spellcheck: false,
  });
  return element("label", {}, element("span", {}, label), input);
}

function card(request, send) {
  const editors = request.arguments.map(({ label, draft }, index) => editor(label, draft, index));
  const shown = table(request.arguments, "arguments");
  const form = element("div", { className: "fields", hidden: true }, ...editors);
  const payload =
    request.payload !== null && editor("Your answer", request.payload, editors.length, true);
  const reason = element("input", {
    part: "input",
    data: { reason: "" },
    placeholder: "Reason (optional)",
    ariaLabel: "Reason",
    maxLength: 4000,
  });
  const problem = element("p", { part: "error", role: "alert" });
  const guarded = { type: "button", data: { guarded: "" } };
  const approve = element("button", { part: "button approve", ...guarded }, "Approve");
  const deny = element("button", { part: "button deny", ...guarded }, "Deny");
  const edit =
    request.editable &&
    editors.length > 0 &&
    element("button", { part: "button edit", type: "button" }, "Edit");
  const controls = element("fieldset", { part: "actions" }, reason, edit, deny, approve);

  const relabel = () => {
    const label = changedFields(form).length ? "Approve as edited" : "Approve";
    if (approve.textContent !== label) approve.textContent = label;
  };
  form.oninput = relabel;
  if (edit) {
    edit.onclick = () => {
      form.hidden = !form.hidden;
      shown.hidden = !form.hidden;
      edit.textContent = form.hidden ? "Edit" : "Undo edits";
      const inputs = form.querySelectorAll("[data-field]");
      for (const input of inputs) input.value = input.defaultValue;
      clearFieldProblems(form);
      if (!form.hidden) inputs[0].focus();
      relabel();
    };
  }
  const decide = async (verdict) => {
    controls.disabled = true;
    problem.textContent = "";
    try {
      // The card goes when the ledger says so, not before.
      await send(decisionOf(node, verdict));
    } catch (error) {
      problem.textContent = error.status
        ? error.message
        : "That did not reach the server. Try again.";
      showFieldProblem(node, error);
      controls.disabled = false;
    }
  };
  approve.onclick = () => decide("approve");
  deny.onclick = () => decide("deny");

  const expiry = new Date(request.expiresAt).toLocaleString([], {
    dateStyle: "medium",
    timeStyle: "short",
  });
  const tool = request.server ? `${request.server} · ${request.name}` : request.name;
  const notes = element("ul", { part: "notes" });
  const elsewhere = element("p", { part: "waiting" }, "Waiting for someone else to decide.");
  const node = element(
    "section",
    { part: "card", ariaLabel: `Approval needed: ${request.summary}` },
    element(
      "header",
      {},
      element("strong", { part: "badge" }, "Approval needed"),
      element("span", {}, `Expires ${expiry}`),
    ),
    element("h3", { part: "title" }, request.message ?? request.summary),
    element(
      "p",
      { part: "tool" },
      element("code", {}, tool),
      ` runs ${PLACES[request.origin] ?? "elsewhere"}`,
    ),
    shown,
    form,
    request.metadata.length > 0 && element("h4", {}, "The tool adds"),
    table(request.metadata, "metadata"),
    request.preview !== null && element("pre", { part: "preview", tabIndex: 0 }, request.preview),
    payload && element("div", { className: "fields" }, payload),
    notes,
    problem,
    controls,
    elsewhere,
  );
  // Only votes change while a request is open, and they must not erase a draft.
  const refresh = (current) => {
    if (notes.textContent !== current.notes.join("")) unsettle(node);
    notes.replaceChildren(...current.notes.map((note) => element("li", {}, note)));
    controls.hidden = !current.mayDecide;
    elsewhere.hidden = current.mayDecide;
  };
  return { node, refresh };
}

export function defineCards(connect) {
  const sheet = new CSSStyleSheet();
  sheet.replaceSync(CSS);

  class Approvals extends HTMLElement {
    static observedAttributes = ["token"];
    #given;
    #own;
    #listening;
    #cards = new Map();
    #list = element("div", { part: "list", ariaLive: "polite" });
    #notices = element("div", { part: "notices", className: "problem", ariaLive: "polite" });
    #status = element("p", { part: "status", role: "status" });

    constructor() {
      super();
      const root = this.attachShadow({ mode: "open" });
      root.adoptedStyleSheets = [sheet];
      root.append(this.#list, this.#notices, this.#status);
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
      for (const [id, { node }] of this.#cards) {
        if (!connected || requests.some((request) => request.id === id)) continue;
        node.remove();
        this.#cards.delete(id);
        unsettle(this.#list);
      }
      for (const request of requests) {
        if (!this.#cards.has(request.id)) {
          const send = (decision) => this.client._decide(request.id, decision);
          this.#cards.set(request.id, card(request, send));
          this.#say("");
        }
        const { node, refresh } = this.#cards.get(request.id);
        if (!node.isConnected) {
          this.#list.append(node);
          unsettle(node);
        }
        refresh(request);
      }
    }

    #tell({ state, by }) {
      const text = by
        ? `${state === "approved" ? "Approved" : "Denied"} by ${by}.`
        : `The request ${state === "expired" ? "" : "was "}${state}.`;
      this.#say(text);
      setTimeout(() => this.#status.textContent === text && this.#say(""), 6000);
    }

    #say(text, isProblem = false) {
      this.#status.textContent = text;
      this.#status.className = isProblem ? "problem" : "";
    }
  }

  customElements.define("sayso-approvals", Approvals);
}
