// `Gate`: the tools of one agent, and its connection to a Sayso server.

import { Calls, pathOf } from "./calls.ts";
import { InvalidInput, NotFound } from "./errors.ts";
import { Http, queryOf } from "./http.ts";
import { type JsonObject, parseExactly, toJsonObject } from "./json.ts";
import { Outcome } from "./outcome.ts";
import { type CallOptions, Runner, type RunnerOptions } from "./runner.ts";
import { checkOptions, type Scope, type Tool } from "./tool.ts";
import type { DecisionBody, Request } from "./wire.ts";

export interface GateOptions {
  /** The server. Default: `SAYSO_URL`. */
  url?: string;
  /** Default: `SAYSO_TOKEN`. */
  token?: string;
  /** How many seconds a direct call waits for a person. Default: until its request expires. */
  wait?: number;
  /** How many seconds after its process dies a running call becomes unknown. Default: 30. */
  lease?: number;
  /** How many seconds a request is tried again while the server is away. Default: 10. */
  retry?: number;
  fetch?: typeof fetch;
}

/** A gated tool. It returns the tool's result, or throws the error that says why there is none. */
export type Gated<In, Result> = (args: In, options?: CallOptions) => Promise<Result>;

interface Shared {
  calls: Calls;
  tools: Map<string, Tool>;
  wait: number;
  lease: number;
}

/** What the adapters need of a gate. It is not exported from the package. */
export const internals = Symbol("internals");

export class Gate {
  #shared: Shared;
  #scope: Scope = {};
  readonly #options: GateOptions;

  constructor(options: GateOptions = {}) {
    const env = (globalThis as { process?: { env?: Record<string, string> } }).process?.env;
    const url = `${options.url ?? env?.SAYSO_URL ?? ""}`.trim();
    const token = `${options.token ?? env?.SAYSO_TOKEN ?? ""}`.trim();
    const { wait = Infinity, lease = 30, retry = 10 } = options;
    if (!/^https?:\/\/[^@]+$/.test(url) || !/^[!-~]+$/.test(token)) {
      throw new InvalidInput(
        "Set SAYSO_URL to a server's http(s) address, and SAYSO_TOKEN to a token. " +
          "This prints both: sayso serve --agent NAME",
      );
    }
    if (!(wait >= 0 && retry >= 0 && lease > 0 && lease <= 86400)) {
      throw new InvalidInput("wait, retry and lease are seconds. A lease is at most a day.");
    }
    const calls = new Calls(new Http(url, token, retry, options.fetch));
    this.#shared = { calls, tools: new Map(), wait, lease };
    this.#options = { ...options, url, token };
  }

  /** Gates a function. Calling the result waits for a person if one must be asked. */
  tool<Args = JsonObject, Result = unknown, In = Args>(
    tool: Tool<Args, Result, In>,
  ): Gated<In, Awaited<Result>> {
    const { tools, wait } = this.#shared;
    if (!tool.name || typeof tool.execute !== "function") {
      throw new InvalidInput("A tool needs a name and an execute function.");
    }
    checkOptions(tool.name, tool, "name", "description", "input", "execute");
    if (tools.has(tool.name)) throw new InvalidInput(`This gate already has a ${tool.name}.`);
    tools.set(tool.name, tool as unknown as Tool);
    return async (args, options = {}): Promise<Awaited<Result>> => {
      const outcome = await this.run(tool.name, args, { ...options, wait: options.wait ?? wait });
      return outcome.value as Awaited<Result>;
    };
  }

  /** A gate with the same tools and connection, whose calls belong to this tenant, user and chat. */
  scope(scope: Scope): Gate {
    const gate = new Gate(this.#options);
    gate.#shared = this.#shared;
    gate.#scope = this.#within(scope);
    return gate;
  }

  /** Proposes a call, and runs it if it may run. `args` may be JSON text. It waits only if told to. */
  async run(name: string, args: unknown = {}, options: CallOptions = {}): Promise<Outcome> {
    const tool = this.#shared.tools.get(name);
    if (!tool) {
      const { chat: chatId, ...scope } = this.#within(options);
      const body = { ...scope, chatId, name, invalid: `There is no tool "${name}"` };
      return new Outcome(await this.#shared.calls.post("/calls", body));
    }
    const runner = this.#runner(tool, { ...options, withdraws: options.key === undefined });
    return runner.resume(await runner.propose(args, true));
  }

  /** Continues a call from any process that has its tool, and runs it if it is approved. */
  async resume(
    callId: string,
    options: Pick<CallOptions, "wait" | "signal"> = {},
  ): Promise<Outcome> {
    const call = await this.#get(callId, options.signal);
    const tool = this.#shared.tools.get(call.name);
    // A call that someone else is to execute must not run here under the same name.
    if (!tool || call.server || call.origin !== "python") {
      throw new NotFound(`Call ${callId} is for ${call.name}, which this gate does not have.`);
    }
    return this.#runner(tool, options).resume(call);
  }

  /** Cancels a call. If it is running, its outcome is unknown until the run reports. */
  async cancel(callId: string, reason?: string): Promise<Outcome> {
    const { id } = await this.#get(callId);
    return new Outcome(await this.#shared.calls.post(`${pathOf(id)}/cancel`, { reason }));
  }

  /** The pending requests in this gate's tenant and chat, the oldest first. */
  async pending(): Promise<Request[]> {
    const { tenant, chat: chatId, user } = this.#scope;
    const found: Request[] = [];
    const shown = { parse: parseExactly };
    for (;;) {
      const query = queryOf({ tenant, chatId, limit: "500", after: found.at(-1)?.id });
      const page = await this.#shared.calls.http.send<Request[]>(
        `/requests${query}`,
        undefined,
        shown,
      );
      found.push(...page);
      if (page.length < 500) return found.filter((each) => !user || each.user === user);
    }
  }

  /** Answers a request. This gate's token must be a person's, and it says who decided. */
  async decide(requestId: string, decision: DecisionBody): Promise<Request> {
    const query = queryOf({ tenant: this.#scope.tenant });
    const path = `/requests/${encodeURIComponent(requestId)}/decision${query}`;
    return this.#shared.calls.http.send(path, toJsonObject(decision, "decision"), {
      retry: 0,
      parse: parseExactly,
    });
  }

  /** Resolves once every result is recorded. That takes time only if the server was away. */
  flush(): Promise<void> {
    return this.#shared.calls.flush();
  }

  get [internals]() {
    const runner = (tool: Tool, options: RunnerOptions) => this.#runner(tool, options);
    return { runner, scope: this.#scope, wait: this.#shared.wait };
  }

  #runner(tool: Tool, options: RunnerOptions): Runner {
    const { calls, lease } = this.#shared;
    return new Runner(calls, lease, tool, { ...options, ...this.#within(options) });
  }

  async #get(callId: string, signal?: AbortSignal) {
    const { tenant, user } = this.#scope;
    const call = await this.#shared.calls.get(callId, { signal }, tenant);
    if (user && call.user !== user) throw new NotFound(`There is no call ${callId}.`);
    return call;
  }

  #within(scope: Scope): Scope {
    const outer = this.#scope;
    const { tenant = outer.tenant, user = outer.user, chat = outer.chat } = scope;
    return { tenant, user, chat, context: scope.context ?? outer.context };
  }
}
