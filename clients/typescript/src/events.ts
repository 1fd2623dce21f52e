// One event stream that wakes all of a gate's waiting calls.

import { backoff, type Http, sleep } from "./http.ts";

// The server writes at least every 15 seconds, so a stream that is silent for longer is dead.
const LONGEST_SILENCE = 45_000;

/**
 * A wake-up only shortens a wait: the woken call is then read from the server. Every waiter is
 * woken whenever the stream opens or fails, so nothing that happened in a gap is missed.
 */
export class Events {
  readonly #http: Http;
  readonly #waiters = new Map<string, Set<() => void>>();
  #stream: AbortController | undefined;

  constructor(http: Http) {
    this.#http = http;
  }

  /** Calls `wake` whenever the call may have changed. Returns the function that stops this. */
  subscribe(callId: string, wake: () => void): () => void {
    const waiters = this.#waiters.get(callId) ?? new Set();
    this.#waiters.set(callId, waiters.add(wake));
    if (!this.#stream) {
      this.#stream = new AbortController();
      void this.#follow(this.#stream.signal);
    }
    return () => {
      waiters.delete(wake);
      if (!waiters.size) this.#waiters.delete(callId);
      if (this.#waiters.size) return;
      this.#stream?.abort(); // so that the process can exit
      this.#stream = undefined;
    };
  }

  async #follow(closed: AbortSignal): Promise<void> {
    for (let attempt = 0; !closed.aborted; attempt++) {
      const openedAt = Date.now();
      await this.#read(closed).catch(() => {}); // each waiter's own read reports the trouble
      if (Date.now() - openedAt > 5000) attempt = 0;
      if (!closed.aborted) this.#wakeAll();
      await sleep(backoff(attempt), closed);
    }
  }

  async #read(closed: AbortSignal): Promise<void> {
    const stop = new AbortController();
    const abort = () => stop.abort();
    closed.addEventListener("abort", abort);
    let timer = setTimeout(abort, LONGEST_SILENCE);
    try {
      const reply = await this.#http.request("/events", { signal: stop.signal });
      if (!reply.ok || !reply.body) return;
      this.#wakeAll();
      const reader = reply.body.pipeThrough(new TextDecoderStream()).getReader();
      let rest = "";
      for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
        clearTimeout(timer);
        timer = setTimeout(abort, LONGEST_SILENCE);
        const events = (rest + chunk.value).split("\n\n");
        rest = events.pop() ?? "";
        for (const event of events) {
          const data = /^event: call\ndata: ([^\n]*)/m.exec(event)?.[1];
          if (data) for (const wake of this.#waiters.get(JSON.parse(data).id) ?? []) wake();
        }
      }
    } finally {
      clearTimeout(timer);
      closed.removeEventListener("abort", abort);
      abort();
    }
  }

  #wakeAll(): void {
    for (const waiters of this.#waiters.values()) for (const wake of waiters) wake();
  }
}
