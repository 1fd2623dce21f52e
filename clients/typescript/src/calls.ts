// The server's routes for one call, and waiting for a call to change.

import { Conflict, describe, InvalidInput, LedgerError } from "./errors.ts";
import { Events } from "./events.ts";
import { type Http, queryOf, type Sending, sleep } from "./http.ts";
import type { CallView, FinishBody } from "./wire.ts";

// How many seconds to keep trying to record a result.
const REPORT_WITHIN = 3600;
const LONGEST_SLEEP = 300_000;

export class Calls {
  readonly http: Http;
  readonly #events: Events;
  readonly #reports = new Set<Promise<unknown>>();
  #hasHinted = false;

  constructor(http: Http) {
    this.http = http;
    this.#events = new Events(http);
  }

  get(id: string, sending?: Sending, tenant?: string): Promise<CallView> {
    return this.http.send(pathOf(id) + queryOf({ tenant }), undefined, sending);
  }

  /** Sends a command and returns the call, even if another run turns out to hold it. */
  async post(path: string, body: object, sending?: Sending): Promise<CallView> {
    try {
      return await this.http.send(path, body, sending);
    } catch (error) {
      if (error instanceof Conflict && error.callId) return this.get(error.callId, sending);
      throw error;
    }
  }

  /** Cancels a call unless it has started or ended. */
  async withdraw(id: string, reason: string): Promise<CallView> {
    const call = await this.get(id, { retry: 3 });
    return isWaiting(call) ? this.post(`${pathOf(id)}/cancel`, { reason }, { retry: 3 }) : call;
  }

  /** Waits until the call changes, the time `leaveAt` comes, or the signal is aborted. */
  async nextChange(call: CallView, leaveAt: number, signal?: AbortSignal): Promise<CallView> {
    if (call.state === "pending") this.#hint();
    let woken = new AbortController();
    const unsubscribe = this.#events.subscribe(call.id, () => woken.abort());
    try {
      for (;;) {
        woken = new AbortController();
        let pause = 5000;
        try {
          const latest = await this.get(call.id, { retry: 0 });
          if (latest.version !== call.version || Date.now() >= leaveAt) return latest;
          pause = untilDeadline(latest);
        } catch (error) {
          if (!(error instanceof LedgerError) || Date.now() >= leaveAt) throw error;
        }
        await sleep(Math.min(pause, leaveAt - Date.now()), woken.signal, signal);
        signal?.throwIfAborted();
      }
    } finally {
      unsubscribe();
    }
  }

  /**
   * Records how a run ended. If the server stays away, this returns nothing after the usual
   * retries, and goes on trying in the background.
   */
  async report(id: string, body: FinishBody): Promise<CallView | undefined> {
    const send = (report: FinishBody) =>
      this.post(`${pathOf(id)}/finish`, report, { retry: REPORT_WITHIN, urgent: true });
    const sent = send(body)
      .catch((error) => {
        if (!(error instanceof InvalidInput)) throw error;
        // The result can't be stored, perhaps for its size, but the ending still must be.
        return send({ runId: body.runId, outcome: body.outcome, reason: describe(error) });
      })
      .catch((error) => void console.warn(`Sayso could not record how ${id} ended: ${error}`))
      .finally(() => this.#reports.delete(sent));
    this.#reports.add(sent);
    let timer: ReturnType<typeof setTimeout> | undefined;
    const patience = new Promise<undefined>((leave) => {
      timer = setTimeout(
        () => leave(undefined),
        1000 * Math.min(Math.max(this.http.retry, 1), REPORT_WITHIN),
      );
    });
    return Promise.race([sent, patience]).finally(() => clearTimeout(timer));
  }

  async flush(): Promise<void> {
    await Promise.all(this.#reports);
  }

  /** Tells someone at a terminal, once, why the program seems to hang. */
  #hint(): void {
    const { process } = globalThis as { process?: { stderr?: { isTTY?: boolean } } };
    if (this.#hasHinted || !process?.stderr?.isTTY) return;
    this.#hasHinted = true;
    console.warn(`Waiting for approval. The inbox is at ${this.http.url}`);
  }
}

export function pathOf(id: string): string {
  if (!/^[\w-]+$/.test(id ?? "")) throw new InvalidInput("That is not a call's id.");
  return `/calls/${id}`;
}

export function isWaiting(call: CallView): boolean {
  return call.state === "pending" || call.state === "approved";
}

/** The server notices a deadline only when the call is read, so a waiter must read it then. */
function untilDeadline(call: CallView): number {
  const deadlines = [call.details.leaseUntil, isWaiting(call) && call.details.expiresAt];
  const left = deadlines.map((at) => (at ? Date.parse(at) - Date.now() : Infinity));
  const soonest = Math.min(...left, LONGEST_SLEEP);
  return soonest > 0 ? soonest + 10 : 500; // this machine's clock may be ahead of the server's
}
