// Sayso in a page: tools that run here, and the approval cards of one chat.

import { defineCards } from "./cards.js";
import { Run, SaysoError, pause, withRetries } from "./runs.js";

export { SaysoError };

const LONGEST_RETRY = 5000;
// About three seconds. After that the person is told, and chooses whether to answer again.
const DECISION_TRIES = 4;

export function defineTool(options) {
  const { name, description = "", inputSchema, summary, version, execute } = options ?? {};
  if (typeof name !== "string" || !name) throw new TypeError("defineTool needs a name.");
  if (typeof execute !== "function") throw new TypeError(`${name} needs an execute function.`);
  const known = [
    "name",
    "description",
    "inputSchema",
    "summary",
    "version",
    "annotations",
    "resumable",
    "execute",
  ];
  // A misspelt or misplaced destructiveHint would otherwise mean "never ask".
  const stray = Object.keys(options).find((key) => !known.includes(key));
  if (stray) {
    const hint =
      stray === "destructiveHint" ? "Put it in annotations." : `Use: ${known.join(", ")}.`;
    throw new TypeError(`defineTool has no option ${stray}. ${hint}`);
  }
  const { destructiveHint = false } = options.annotations ?? {};
  const sayso = { destructiveHint, resumable: options.resumable ?? false, summary, version };
  const parameters = inputSchema ?? { type: "object", properties: {} };
  return Object.freeze({
    name,
    execute,
    definition: { name, description, parameters, metadata: { sayso } },
  });
}

export function connect(options) {
  return new Client(options);
}

class Client extends EventTarget {
  requests = [];
  notices = [];
  connected = false;
  _cards = {}; // the HTML of each request's card
  #approved = []; // the calls that wait to run on the server
  #paused = [];
  #dropped = []; // the calls that ended without running
  #hasSynced = false;
  #url;
  #source;
  #token;
  #tools;
  #runs = new Map(); // by call
  #closing = new AbortController();

  constructor({ token, tools = [], url = new URL(".", import.meta.url) } = {}) {
    super();
    if (!token) throw new TypeError("connect needs a token, or a function that fetches one.");
    this.#url = String(url).replace(/\/?$/, "/");
    this.#source = token;
    this.#tools = new Map(tools.map((tool) => [tool.name, tool]));
    const { signal } = this.#closing;
    globalThis.addEventListener?.("pagehide", () => this.#leave(), { signal });
    this.#watch();
  }

  tools() {
    return [...this.#tools.values()].map((tool) => tool.definition);
  }

  approve(id, { reason, args, payload } = {}) {
    const edits =
      args && Object.entries(args).map(([name, value]) => [name, JSON.stringify(value)]);
    const answer = {
      reason,
      arguments: edits && Object.fromEntries(edits),
      payload: JSON.stringify(payload),
    };
    return this._decide(id, { verdict: "approve", ...answer });
  }

  deny(id, { reason } = {}) {
    return this._decide(id, { verdict: "deny", reason });
  }

  sendBack(id, { reason } = {}) {
    return this._decide(id, { verdict: "revise", reason });
  }

  close() {
    this.#leave();
    this.#closing.abort();
  }

  // Values are JSON text here, so that a card's large integers keep every digit. A repeat is safe,
  // since it names one request, on which the ledger counts each person once.
  _decide(id, answer) {
    const post = () => this.#post(`requests/${encodeURIComponent(id)}/decision`, answer);
    return withRetries(post, DECISION_TRIES);
  }

  _draft(id, typed) {
    return this.#post(`requests/${encodeURIComponent(id)}/draft`, typed);
  }

  #leave() {
    for (const run of this.#runs.values()) run.leave();
  }

  async #watch() {
    const { signal } = this.#closing;
    let seen;
    let failures = 0;
    // A run that has begun keeps its lease to the end, even after close().
    while (!signal.aborted || this.#runs.size) {
      const runs = [...this.#runs.values()].map((run) => ({ callId: run.callId, runId: run.id }));
      const shown = this.requests.map(({ id }) => ({ id }));
      try {
        const view = await this.#post(
          "sync",
          { seen, runs, shown },
          signal.aborted ? {} : { signal },
        );
        this.#take(view);
        [seen, failures] = [view.seen, 0];
      } catch (error) {
        if (error.name === "AbortError") continue;
        this.connected = false;
        seen = undefined;
        this.#emit("change");
        this.#emit("error", error);
        await pause(Math.min(LONGEST_RETRY, 250 * 2 ** failures++));
      }
    }
  }

  #take({ cards, requests, notices, ready, approved, paused, dropped, runs, closed }) {
    const known = JSON.stringify([this.requests, this.notices]);
    const isNews = !this.connected || JSON.stringify([requests, notices]) !== known;
    // After a gap, the post that should have run an approved call may have failed.
    const canGoOn = this.connected
      ? approved.join() !== this.#approved.join()
      : approved.length + this.#approved.length > 0;
    const isLifted = this.#paused.some((id) => !paused.includes(id));
    // The first view fires no event, since a page that has just loaded resumes by itself.
    const isDropped = this.#hasSynced && dropped.some((id) => !this.#dropped.includes(id));
    [this.#approved, this.#paused, this.#dropped] = [approved, paused, dropped];
    this.#hasSynced = true;
    this.connected = true;
    this._cards = cards ?? this._cards;
    if (isNews) Object.assign(this, { requests, notices });
    for (const [callId, status] of Object.entries(runs)) this.#runs.get(callId)?.update(status);
    for (const call of this.#closing.signal.aborted ? [] : ready) this.#start(call);
    for (const request of closed) this.#emit("closed", request);
    if (isNews) this.#emit("change");
    const isAnswered = closed.some(({ state }) => state !== "cancelled");
    if (canGoOn || isLifted || isDropped || isAnswered) this.#emit("resume");
  }

  async #start(call) {
    const tool = this.#tools.get(call.name);
    if (!tool) return;
    const earlier = this.#runs.get(call.id);
    // An answer can arrive before the resumable run that asked has ended.
    if (earlier) return void (earlier.next = call);
    const run = new Run(call.id, tool, (path, body, init) => this.#post(path, body, init));
    this.#runs.set(call.id, run);
    try {
      if (await run.go()) this.#emit("resume");
    } catch (error) {
      this.#emit("error", error);
    } finally {
      this.#runs.delete(call.id);
    }
    if (run.next && run.next.version !== call.version) this.#start(run.next);
  }

  async #post(path, body, init = {}) {
    for (let isFresh = false; ; isFresh = true) {
      const token = (this.#token ??= this.#fetchToken());
      const response = await fetch(this.#url + path, {
        method: "POST",
        headers: { authorization: `Bearer ${await token}`, "content-type": "application/json" },
        body: JSON.stringify(body),
        credentials: "omit",
        ...init,
      });
      if (response.ok) return response.json();
      if (response.status === 401 && this.#token === token) this.#token = undefined;
      if (response.status === 401 && !isFresh) continue;
      const { error } = await response.json().catch(() => ({}));
      const message = error?.message ?? `The server answered ${response.status}.`;
      const refusal = new SaysoError(message, error?.code, response.status);
      throw Object.assign(refusal, { field: error?.field });
    }
  }

  #fetchToken() {
    const fetching = Promise.resolve().then(() =>
      typeof this.#source === "function" ? this.#source() : this.#source,
    );
    fetching.catch(() => (this.#token = undefined));
    return fetching;
  }

  #emit(type, detail) {
    this.dispatchEvent(new CustomEvent(type, { detail }));
  }
}

if (globalThis.customElements && !customElements.get("sayso-approvals")) defineCards(connect);
