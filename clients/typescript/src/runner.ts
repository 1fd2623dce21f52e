// `Runner` takes one call from proposal to outcome: propose, wait, check again, claim and run.

import { type Calls, isWaiting, pathOf } from "./calls.ts";
import { describe, errorOf, InvalidInput, OutcomeUnknown } from "./errors.ts";
import { type JsonObject, parse, toJson, toJsonObject } from "./json.ts";
import { type Ending, Outcome } from "./outcome.ts";
import {
  type Bound,
  bind,
  type Context,
  declaration,
  guardsOf,
  preview,
  rebind,
  review,
  type Scope,
  type Tool,
  type ToolCall,
} from "./tool.ts";
import type { CallView, ClaimBody, Decision, FinishBody, Inputs, NewCall } from "./wire.ts";

export interface CallOptions extends Scope {
  /** Names the call within its chat. The same key and arguments give the same call. */
  key?: string;
  /** How many seconds to wait for a person. */
  wait?: number;
  signal?: AbortSignal;
}

export interface RunnerOptions extends CallOptions {
  /** Whether to cancel the request if the signal is aborted, as nobody will come back for it. */
  withdraws?: boolean;
  /** Set if a model's provider runs the tool. `server` is the provider's name for its host. */
  provider?: { server?: string };
}

// How many seconds a provider has to report a result.
const PROVIDER_LEASE = 600;

export class Runner {
  readonly calls: Calls;
  readonly #tool: Tool;
  readonly #options: RunnerOptions;
  readonly #run: { runId: string; lease: number; forward: boolean };
  readonly #leaveAt: number;
  #values: JsonObject = {};
  #claimedAt = 0;

  constructor(calls: Calls, lease: number, tool: Tool, options: RunnerOptions) {
    const { wait = 0, provider } = options;
    if (!(typeof wait === "number" && wait >= 0)) {
      throw new InvalidInput("wait must be a number of seconds.");
    }
    this.calls = calls;
    this.#tool = tool;
    this.#options = options;
    this.#leaveAt = Date.now() + 1000 * wait;
    const runId = crypto.randomUUID();
    this.#run = { runId, lease: provider ? PROVIDER_LEASE : lease, forward: Boolean(provider) };
  }

  /** The call that was made with this key and these arguments, if any. Nothing is recorded. */
  async find(given: unknown): Promise<CallView | undefined> {
    return this.#find((await this.#proposal(given)).body);
  }

  /** Records the call, even if it is invalid. With `claims`, an allowed one starts at once. */
  async propose(given: unknown, claims: boolean): Promise<CallView> {
    const [tool, { signal, key }] = [this.#tool, this.#options];
    signal?.throwIfAborted();
    const { body, bound } = await this.#proposal(given);
    if (bound) {
      const hasChecks = tool.guards?.length || tool.preview || typeof tool.ask === "function";
      const known = key !== undefined && hasChecks && (await this.#find(body));
      if (known) return known;
      const { tenant, user, chat, context = {} } = this.#options;
      const call = { name: tool.name, args: bound.values, tenant, user, chat, key, context };
      Object.assign(body, await review(tool, call, true));
      if (tool.preview && !body.rejection && !(await this.#isAllowed(body))) {
        Object.assign(body, await preview(tool, call));
      }
      if (claims && guardsOf(tool).every((guard) => guard.beforeAsking !== false)) {
        Object.assign(body, this.#run);
        this.#values = bound.values;
      }
    }
    this.#claimedAt = Date.now();
    const headers = { "Idempotency-Key": crypto.randomUUID() };
    return this.calls.post("/calls", body, { signal, headers });
  }

  /** Waits for the call to be approved, claims it and runs it. Returns early if the wait ends. */
  async resume(call: CallView): Promise<Outcome> {
    const claimed = await this.claim(call);
    return this.holds(claimed) ? this.execute(claimed) : new Outcome(claimed);
  }

  /** Waits and claims until this run holds the call, the call ends, or the wait is over. */
  async claim(start: CallView, leaveAt = this.#leaveAt): Promise<CallView> {
    const { signal, withdraws } = this.#options;
    let call = start;
    let mayRerun = !this.#run.forward && call.runId !== this.#run.runId;
    try {
      while (!this.holds(call)) {
        signal?.throwIfAborted();
        const isRerun = mayRerun && call.state === "unknown" && call.details.rerunnable;
        if (isRerun) mayRerun = false;
        if (isRerun || this.#mayClaim(call)) call = await this.#claimOnce(call, false);
        else if (!isOpen(call) || Date.now() >= leaveAt) break;
        else call = await this.calls.nextChange(call, leaveAt, signal);
      }
      return call;
    } catch (error) {
      if (withdraws)
        await this.calls.withdraw(call.id, "its caller stopped waiting").catch(() => {});
      throw error;
    }
  }

  /** Checks an approved call as a claim would, which may block it or ask again. Nothing starts. */
  async check(call: CallView): Promise<CallView> {
    return this.#mayClaim(call) ? this.#claimOnce(call, true) : call;
  }

  /** Waits, within this runner's limit, until a person has answered. */
  async answered(start: CallView): Promise<CallView> {
    let call = await this.check(start);
    while (call.state === "pending" && Date.now() < this.#leaveAt) {
      call = await this.calls.nextChange(call, this.#leaveAt, this.#options.signal);
      call = await this.check(call);
    }
    return call;
  }

  holds(call: CallView): boolean {
    const state = this.#run.forward ? "forwarded" : "running";
    return call.state === state && call.runId === this.#run.runId;
  }

  /** Runs a claimed call's tool while renewing its lease, and records how that ended. */
  async execute(call: CallView): Promise<Outcome> {
    const { runId, lease } = this.#run;
    const renew = (retry: number) =>
      this.calls.post(`${pathOf(call.id)}/renew`, { runId, lease }, { retry, urgent: true });
    // If this process stalled after the claim, a person may be settling the call by now.
    const isStale = Date.now() - this.#claimedAt > 500 * lease;
    const caller = this.#options.signal;
    if ((isStale && !this.holds(await renew(lease))) || caller?.aborted) {
      const reason = "its caller left or stalled just as it was to start";
      const outcome = await this.#report(call, { runId, outcome: "cancelled", reason });
      caller?.throwIfAborted();
      return outcome;
    }

    const lost = new AbortController();
    const stopIfLost = (latest: CallView) => {
      if (latest.runId !== runId || !latest.details.leaseUntil) lost.abort(errorOf(latest));
    };
    const timer = setInterval(() => renew(lease / 3).then(stopIfLost, () => {}), lease * 333);
    const signal = caller ? AbortSignal.any([caller, lost.signal]) : lost.signal;
    let ending: Ending;
    try {
      ending = { value: await this.#tool.execute(this.#values, this.#context(call, signal)) };
    } catch (error) {
      ending = { error };
    }
    // The lease is kept until the ending is recorded, so that a slow report does not lose it.
    const report = this.#report(call, reportOf(runId, ending, signal), ending);
    const outcome = await report.finally(() => clearInterval(timer));
    if ("error" in ending) caller?.throwIfAborted();
    return outcome;
  }

  /** Records how a forwarded call ended. */
  async finish(call: CallView, ending: Ending): Promise<void> {
    await this.#report(call, reportOf(this.#run.runId, ending));
  }

  async #proposal(given: unknown): Promise<{ body: NewCall; bound?: Bound }> {
    const { key, chat, user, tenant, context, provider } = this.#options;
    const body: NewCall = {
      ...declaration(this.#tool),
      ...(provider && { origin: "provider", server: provider.server }),
      name: this.#tool.name,
      key,
      chatId: chat,
      user,
      tenant,
      context: context && toJsonObject(context, "context"),
    };
    try {
      const sent = toJsonObject(typeof given === "string" ? parse(given) : given, "arguments");
      body.arguments = sent;
      const bound = await bind(this.#tool, sent);
      return { body: { ...body, sent, arguments: bound.json }, bound };
    } catch (error) {
      return { body: { ...body, invalid: problemOf(error) } };
    }
  }

  async #find(body: NewCall): Promise<CallView | undefined> {
    const { signal } = this.#options;
    return (await this.calls.http.send<CallView[]>("/calls/find", body, { signal }))[0];
  }

  async #isAllowed(body: NewCall): Promise<boolean> {
    const { signal } = this.#options;
    return (await this.calls.http.send<{ allowed: boolean }>("/calls/judge", body, { signal }))
      .allowed;
  }

  #mayClaim(call: CallView): boolean {
    // A tool that waits for an answer in mid-run keeps its lease, so only that run may go on.
    const isFree = !call.details.leaseUntil || call.runId === this.#run.runId;
    return call.state === "approved" && isFree && !call.pause && !call.submitted;
  }

  async #claimOnce(call: CallView, checkOnly: boolean): Promise<CallView> {
    const [tool, path, { signal }] = [this.#tool, pathOf(call.id), this.#options];
    const inputs: Inputs = call.details.sealed?.length
      ? await this.calls.http.send(`${path}/inputs`, undefined, { signal })
      : { sent: call.details.sent ?? call.arguments, arguments: call.arguments };
    const body: ClaimBody = {
      ...declaration(tool),
      ...this.#run,
      version: call.version,
      checkOnly,
    };
    const bound = await rebind(tool, inputs).catch((error) => {
      body.invalid = problemOf(error);
    });
    if (bound) {
      const view = { ...viewOf(call), args: bound.values };
      Object.assign(body, { arguments: bound.json }, await review(tool, view, false));
      const mayBeShown = call.request || call.details.ruling.effect !== "allow";
      if (mayBeShown && !body.rejection) Object.assign(body, await preview(tool, view));
      this.#values = bound.values;
    }
    this.#claimedAt = Date.now();
    return this.calls.post(`${path}/claim`, body, { signal });
  }

  #context(call: CallView, signal: AbortSignal): Context {
    const { tenant, user, chat, context } = viewOf(call);
    let asking: Promise<unknown> = Promise.resolve();
    const requestApproval = (message: string, options: object = {}) => {
      const question = toJsonObject({ ...options, message }, "question");
      // A call has one open request at a time, and after a refusal it asks nothing more.
      asking = asking.then(() => this.#ask(call, question));
      return asking;
    };
    return { callId: call.id, tenant, user, chat, context, signal, requestApproval } as Context;
  }

  async #ask(call: CallView, question: JsonObject, refusal?: string): Promise<Decision> {
    const body = { runId: this.#run.runId, question, refusal };
    const asked = await this.calls.post(`${pathOf(call.id)}/ask`, body);
    const answered = await this.claim(asked, Infinity);
    const decision = answered.decisions.at(-1);
    if (!this.holds(answered) || !decision) throw errorOf(answered);
    try {
      toJson(decision.payload ?? null, "payload");
    } catch (error) {
      return this.#ask(call, question, `the payload was refused: ${problemOf(error)}`);
    }
    return decision;
  }

  async #report(call: CallView, body: FinishBody, ending?: Ending): Promise<Outcome> {
    const recorded = await this.calls.report(call.id, body);
    if (recorded) return new Outcome(recorded, recorded.runId === body.runId ? ending : undefined);
    // The server is away, so the message for the model has to be written here.
    const state = body.outcome as CallView["state"];
    const result = typeof body.result === "string" ? body.result : JSON.stringify(body.result);
    const said = result ?? `${call.name} ended as ${state}: ${body.reason}`;
    const message = call.editNotice ? `${call.editNotice}\n\n${said}` : said;
    return new Outcome({ ...call, state, message, reason: body.reason ?? null }, ending);
  }
}

function isOpen(call: CallView): boolean {
  return isWaiting(call) || call.state === "running";
}

function problemOf(error: unknown): string {
  return describe(error instanceof InvalidInput ? error.message.replace(/\.$/, "") : error);
}

function viewOf(call: CallView): Omit<ToolCall, "args"> {
  return {
    name: call.name,
    tenant: call.tenant ?? undefined,
    user: call.user ?? undefined,
    chat: call.chatId ?? undefined,
    key: call.toolCallId ?? undefined,
    context: call.details.background?.context ?? {},
  };
}

function reportOf(runId: string, ending: Ending, signal?: AbortSignal): FinishBody {
  if ("error" in ending) {
    const { error } = ending;
    if (error instanceof OutcomeUnknown) {
      return { runId, outcome: "unknown", reason: describe(error.message) };
    }
    return signal?.aborted
      ? { runId, outcome: "unknown", reason: "it was interrupted while it ran" }
      : { runId, outcome: "failed", reason: describe(error) };
  }
  try {
    const digits = (_: string, value: unknown) => (typeof value === "bigint" ? `${value}` : value);
    const result = JSON.parse(JSON.stringify(ending.value, digits) ?? "null");
    return { runId, outcome: "succeeded", result };
  } catch (error) {
    return { runId, outcome: "succeeded", reason: `it is not JSON (${describe(error)})` };
  }
}
