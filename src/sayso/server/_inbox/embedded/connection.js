// The element's connection to the server: its token, its requests, and its stream of changes.

const RETRY_AFTER = 2000; // milliseconds
const SIGNED_OUT = "Your access to approvals has ended. Reload the page.";

const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

export class Connection {
  #source;
  #tenant;
  #token;
  #closing = new AbortController();

  /** `source` is a token, or a function that gets a fresh one. */
  constructor(source, tenant) {
    this.#source = source;
    this.#tenant = tenant;
  }

  close() {
    this.#closing.abort();
  }

  async post(path, body) {
    return (await this.#send(path, body)).json();
  }

  /** Call `onChange` whenever the queue may have changed, which includes any gap in the stream. */
  async follow(onChange) {
    const { signal } = this.#closing;
    while (!signal.aborted) {
      let failure;
      try {
        const stream = (await this.#send("events", {}, signal)).body.getReader();
        while (!(await stream.read()).done) onChange();
      } catch (error) {
        failure = error;
      }
      if (signal.aborted) return;
      onChange();
      if (failure?.isRefusal && typeof this.#source === "string") return;
      await pause(failure?.isRefusal ? 15 * RETRY_AFTER : RETRY_AFTER);
    }
  }

  async #send(path, body, signal) {
    const url = new URL(path, import.meta.url);
    if (this.#tenant) url.searchParams.set("tenant", this.#tenant);
    const attempt = async (token) => {
      const headers = { Authorization: `Bearer ${await token}`, "Content-Type": "application/json" };
      return fetch(url, { method: "POST", headers, body: JSON.stringify(body), credentials: "omit", signal }).catch(() => {
        throw new Error("The server can't be reached, so nothing is confirmed. Try again.");
      });
    };
    const used = this.#currentToken();
    let response = await attempt(used);
    // The server did nothing with a post that it refused, so it is safe to send again.
    if (response.status === 401 && typeof this.#source === "function") {
      if (this.#token === used) this.#token = undefined;
      response = await attempt(this.#currentToken());
    }
    if (response.ok) return response;
    const { message = `The server answered ${response.status}.`, field } = (await response.json().catch(() => null))?.error ?? {};
    throw Object.assign(new Error(response.status === 401 ? SIGNED_OUT : message), { field, isRefusal: [401, 403].includes(response.status) });
  }

  #currentToken() {
    return (this.#token ??= Promise.resolve()
      .then(() => (typeof this.#source === "function" ? this.#source() : this.#source))
      .then((token) => {
        // A web framework may return the text as JSON, in quotes.
        const [, bare] = /^\s*"?(\w+)"?\s*$/.exec(token) ?? [];
        if (typeof token !== "string" || !bare) throw new Error("That is not a token.");
        return bare;
      })
      .catch((cause) => {
        this.#token = undefined;
        throw Object.assign(new Error(`This page could not get a token for its approvals. ${cause.message}`, { cause }), { isRefusal: true });
      }));
  }
}
