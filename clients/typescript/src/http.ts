// Requests to the server: retries, errors, and a limit on how many are open at once.

import { describe, LedgerError, refusalOf } from "./errors.ts";
import { parseCall } from "./json.ts";
import type { ErrorReply } from "./wire.ts";

const MOST_AT_ONCE = 16;
const REPLY_WITHIN = 30_000;

export interface Sending {
  /** How many seconds to keep trying while the server is away. */
  retry?: number;
  /** Stops the retries. A request that is under way finishes, so that its reply is not lost. */
  signal?: AbortSignal;
  headers?: Record<string, string>;
  /** Goes ahead of the queue, as a lease depends on it. */
  urgent?: boolean;
  /** Reads the reply. Default: `parseCall`. */
  parse?: (text: string) => unknown;
}

export class Http {
  readonly url: string;
  readonly #token: string;
  readonly #fetch: typeof fetch | undefined;
  readonly #queue: (() => void)[] = [];
  #open = 0;
  readonly retry: number;

  constructor(url: string, token: string, retry: number, customFetch?: typeof fetch) {
    this.url = url.replace(/\/+$/, "");
    this.#token = token;
    this.#fetch = customFetch;
    this.retry = retry;
  }

  /** A POST if there is a body, and otherwise a GET. The request must be safe to repeat. */
  async send<T>(path: string, body?: object, sending: Sending = {}): Promise<T> {
    const text = body && JSON.stringify(body);
    const giveUpAt = Date.now() + 1000 * (sending.retry ?? this.retry);
    for (let attempt = 0; ; attempt++) {
      try {
        return await this.#once(path, text, sending);
      } catch (error) {
        if (!(error instanceof LedgerError) || Date.now() >= giveUpAt) throw error;
        await sleep(Math.min(backoff(attempt), giveUpAt - Date.now()), sending.signal);
        sending.signal?.throwIfAborted();
      }
    }
  }

  request(path: string, init: RequestInit): Promise<Response> {
    const headers = { Authorization: `Bearer ${this.#token}`, ...init.headers };
    // A redirect would turn a POST into a GET, whose reply could be mistaken for the POST's.
    const options: RequestInit = { ...init, headers, redirect: "manual" };
    return (this.#fetch ?? fetch)(`${this.url}/api/v1${path}`, options);
  }

  async #once<T>(path: string, body: string | undefined, sending: Sending): Promise<T> {
    if (this.#open < MOST_AT_ONCE || sending.urgent) this.#open++;
    else await new Promise<void>((start) => this.#queue.push(start));
    const limit = new AbortController();
    const timer = setTimeout(() => limit.abort(), REPLY_WITHIN);
    let reply: Response;
    let data: unknown;
    try {
      const headers = { "Content-Type": "application/json", ...sending.headers };
      const method = body ? "POST" : "GET";
      reply = await this.request(path, { method, body, headers, signal: limit.signal });
      data = reply.ok
        ? (sending.parse ?? parseCall)(await reply.text())
        : await reply.json().catch(() => undefined);
    } catch (cause) {
      const why = describe((cause as Error).cause ?? cause);
      throw new LedgerError(`The Sayso server at ${this.url} did not answer: ${why}`, { cause });
    } finally {
      clearTimeout(timer);
      const next = this.#open <= MOST_AT_ONCE && this.#queue.shift();
      if (next) next();
      else this.#open--;
    }
    if (reply.ok) return data as T;
    const refusal = refusalOf(reply.status, (data as ErrorReply | undefined)?.error);
    // Every Sayso server has this route, and never redirects it.
    if (path === "/calls" && [301, 302, 307, 308, 404, 405].includes(reply.status)) {
      refusal.message += ` Check that ${this.url} is the server's address.`;
    }
    throw refusal;
  }
}

export function queryOf(values: Record<string, string | undefined>): string {
  const given = Object.entries(values).filter(([, value]) => value !== undefined);
  return given.length ? `?${new URLSearchParams(given as string[][])}` : "";
}

/** The milliseconds before another try. They are spread, so that clients don't return together. */
export function backoff(attempt: number): number {
  return Math.min(100 * 2 ** attempt, 5000) * (0.75 + Math.random() / 4);
}

/** Resolves after some milliseconds, or as soon as any of the signals is aborted. */
export function sleep(ms: number, ...signals: (AbortSignal | undefined)[]): Promise<void> {
  // One signal may stop a thousand waits, and this way adds no listener to it.
  const any = AbortSignal.any(signals.filter((signal) => signal !== undefined));
  return new Promise((resolve) => {
    if (any.aborted) return resolve();
    const wake = () => {
      clearTimeout(timer);
      any.removeEventListener("abort", wake);
      resolve();
    };
    const timer = setTimeout(wake, Math.min(ms, 2 ** 31 - 1));
    any.addEventListener("abort", wake);
  });
}
