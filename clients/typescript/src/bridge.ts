// The part that the adapters share: taking a model's tool call through the gate.

import { isWaiting } from "./calls.ts";
import { InvalidInput, OutcomeUnknown, SaysoError } from "./errors.ts";
import { type Gate, internals } from "./gate.ts";
import { type Ending, Outcome } from "./outcome.ts";
import type { Runner, RunnerOptions } from "./runner.ts";
import { type Context, checkOptions, type Tool, type ToolOptions } from "./tool.ts";
import type { CallView } from "./wire.ts";

export interface AdapterOptions {
  /** End the run when a person must be asked, to resume it later. The gate's scope needs a chat. */
  pause?: boolean;
}

/** A tool call as the model made it. `key` names it within its chat. */
export interface Intent {
  tool: Tool;
  given: unknown;
  key: string;
  signal?: AbortSignal;
  provider?: RunnerOptions["provider"];
}

export class Bridge {
  readonly pause: boolean;
  readonly #gate: Gate[typeof internals];
  readonly #declared: Map<string, ToolOptions | undefined>;
  readonly #forwarded = new Map<string, { runner: Runner; call: CallView }>();

  constructor(gate: Gate, names: string[], options: AdapterOptions & { tools?: object }) {
    this.#gate = gate[internals];
    this.pause = options.pause ?? false;
    this.#declared = new Map(Object.entries(options.tools ?? {}));
    if (this.pause && !this.#gate.scope.chat) {
      throw new InvalidInput("To pause, pass gate.scope({ chat }), so that calls are found again.");
    }
    for (const [name, declared] of this.#declared) {
      if (!names.includes(name)) throw new InvalidInput(`There is no tool "${name}" to gate.`);
      checkOptions(name, declared ?? {});
    }
  }

  declared(name: string): ToolOptions | undefined {
    return this.#declared.get(name);
  }

  /** Records the call and runs nothing. It comes back `pending` if the run should pause for it. */
  hold(intent: Intent): Promise<CallView> {
    return this.runner(intent).propose(intent.given, false);
  }

  /**
   * Runs the call if it may run, waiting in place if it must. The model gets one result for each
   * call, so no request stays open after this. Pass `known` for a call that is already recorded.
   */
  async run(intent: Intent, known?: CallView): Promise<Outcome> {
    return this.#run(intent, known).catch((error) => {
      if (error instanceof SaysoError) {
        error.message = `${intent.tool.name} did not run: ${error.message}`;
      }
      throw error;
    });
  }

  async #run(intent: Intent, known?: CallView): Promise<Outcome> {
    // Providers reuse ids, and a run that does not pause never needs to find its call again.
    const key = this.pause ? intent.key : `${intent.key}@${crypto.randomUUID()}`;
    const runner = this.runner({ ...intent, key }, this.#gate.wait, !this.pause);
    const proposed = known ?? (await runner.propose(intent.given, true));
    const call = await this.#claim(runner, intent, proposed);
    return runner.holds(call) ? runner.execute(call) : new Outcome(call);
  }

  /** Waits in place until the runner holds the call or the call is over, or else withdraws it. */
  async #claim(runner: Runner, intent: Intent, start: CallView): Promise<CallView> {
    let call = await runner.claim(start);
    // If another process is running it, its result is this one's too.
    while (!runner.holds(call) && call.details.leaseUntil && call.state !== "forwarded") {
      call = await runner.claim(await runner.calls.nextChange(call, Infinity, intent.signal));
    }
    const reason = "it was not approved while the agent waited";
    return isWaiting(call) ? runner.calls.withdraw(call.id, reason) : call;
  }

  /** The call once it is answered and checked again. It may stay `pending` if it can't wait. */
  answered(intent: Intent, call: CallView, waits = !this.pause): Promise<CallView> {
    return this.runner(intent, waits ? this.#gate.wait : 0).answered(call);
  }

  /**
   * Spends an answered call's approval for a provider to run it, which succeeds only once. Returns
   * the reason if the provider must be told no. `id` is what `report` will be given.
   */
  async forward(intent: Intent, answered: CallView, id: string): Promise<string | undefined> {
    // A call that is still pending has had its wait.
    const runner = this.runner(intent, answered.state === "pending" ? 0 : this.#gate.wait);
    const call = await this.#claim(runner, intent, answered);
    if (!runner.holds(call)) return refusalOf(call);
    this.#forwarded.set(id, { runner, call });
    return undefined;
  }

  /** Records a provider's result, if it is for a call that `forward` let through. */
  async report(id: string, ending: Ending): Promise<void> {
    const forwarded = this.#forwarded.get(id);
    this.#forwarded.delete(id);
    await forwarded?.runner.finish(forwarded.call, ending);
  }

  runner({ tool, key, signal, provider }: Intent, wait = 0, withdraws = false): Runner {
    return this.#gate.runner(tool, { key, signal, provider, wait, withdraws });
  }
}

/** A tool that a model's provider runs. It has its own copy of the arguments, so none can be edited. */
export function providerTool(name: string): Tool {
  const execute = () => {
    throw new InvalidInput(`${name} is run by the model's provider.`);
  };
  return { name, ask: true, editable: false, execute };
}

/** Why a provider is told no for a call that can't be forwarded. */
export function refusalOf(call: CallView): string {
  return call.startedAt ? `${call.name} was already sent, and was not sent again.` : call.message;
}

// Besides a 5xx, these can come after the server has acted. Python's `may_be_lost` has the same.
const LOST = [-32000, -32001, -32603, -32700, 303, 408, 424, 499];

/** The error of a hosted call. It counts as a failure only if it shows that the call failed. */
export function hostedError(error: { type?: string; code?: unknown }): Error {
  const { type, code } = error;
  const isRefusal =
    (type === "http_error" || type === "mcp_protocol_error") &&
    typeof code === "number" &&
    !(LOST.includes(code) || (code >= 500 && code < 600));
  const text = typeof error === "string" ? error : JSON.stringify(error);
  return new (isRefusal || type === "mcp_tool_execution_error" ? Error : OutcomeUnknown)(text);
}

export function neverAsked(name: string): string {
  return `${name} did not run: nobody was asked about a call with these arguments in this chat.`;
}

/** A result as text, after the sentence that says how a person changed the arguments. */
export function withNotice(notice: string, value: unknown): string {
  return `${notice}\n\n${typeof value === "string" ? value : JSON.stringify(value)}`;
}

/** Sayso's context for a gated tool, from the last argument that the framework gave `execute`. */
export function contextOf(options: object | undefined): Context {
  const context = (options as { sayso?: Context } | undefined)?.sayso;
  if (!context) throw new InvalidInput("This tool is not running through gateTools.");
  return context;
}
