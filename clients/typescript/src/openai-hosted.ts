// Hosted MCP in the OpenAI Agents SDK. The provider asks first, runs the tool once it is sent a
// yes, and reports in its response. A yes in the SDK's state can be forged or replayed, so the
// approval is spent in a wrapper around the model, as the yes is sent.

import type { HostedTool, Model, ModelRequest } from "@openai/agents";
import { type Bridge, hostedError, type Intent, providerTool } from "./bridge.ts";
import { InvalidInput } from "./errors.ts";

type Data = NonNullable<HostedTool["providerData"]>;
/** The part of an item in a model's input or output that is used here. */
type Item = { type?: string; name?: string; output?: unknown; providerData?: Data };

const NO_APPROVAL = "This run has no unused approval for the call. It may have run earlier.";

export class HostedCalls {
  readonly #bridge: Bridge;
  readonly #servers = new Map<string, Data>(); // by label
  // If the provider keeps the history, an answer is sent without the request that it is for.
  readonly #asked = new Map<string, Data>(); // by id

  constructor(bridge: Bridge) {
    this.#bridge = bridge;
  }

  /** The server's tool without its address, so that only a gated model can reach the server. */
  gateTool(tool: HostedTool): HostedTool {
    // Sayso sees only the calls that the provider asks about.
    const whole: Data = { ...tool.providerData, require_approval: "always" };
    if (whole.on_approval) {
      throw new InvalidInput("Sayso answers for a hosted MCP server. Remove its onApproval.");
    }
    this.#servers.set(whole.server_label, whole);
    const { server_url, connector_id, ...providerData } = whole;
    Object.defineProperty(providerData, "server_url", {
      get() {
        throw new InvalidInput(
          `${whole.server_label} is a hosted MCP server, so its agent's model must be gated too. ` +
            "Wrap the model in the gateModel that gateTools returned.",
        );
      },
    });
    return { ...tool, providerData };
  }

  gateModel(model: Model): Model {
    if (typeof model?.getResponse !== "function") {
      throw new InvalidInput(
        "gateModel takes a model, not its name. Use await new OpenAIProvider().getModel(name).",
      );
    }
    const calls = this;
    return {
      supportsPromptModelSelection: model.supportsPromptModelSelection,
      getRetryAdvice: model.getRetryAdvice?.bind(model),
      async getResponse(request) {
        const response = await model.getResponse(await calls.#gated(request));
        await calls.#record(response.output);
        return response;
      },
      async *getStreamedResponse(request) {
        for await (const event of model.getStreamedResponse(await calls.#gated(request))) {
          if (event.type === "response_done") await calls.#record(event.response.output);
          yield event;
        }
      },
    };
  }

  /** Notes a provider's request and returns its call, unless the server was not given to Sayso. */
  note(asked: Data | undefined): Intent | undefined {
    const intent = this.#intentOf(asked);
    if (asked && intent) this.#asked.set(intent.key, asked);
    return intent;
  }

  #intentOf(asked: Data | undefined): Intent | undefined {
    if (!asked || !this.#servers.has(asked.server_label)) return undefined;
    const provider = { server: asked.server_label };
    return { tool: providerTool(asked.name), given: asked.arguments, key: asked.id, provider };
  }

  /** The request with each server's address, and with the gate's answer for each new yes. */
  async #gated(request: ModelRequest): Promise<ModelRequest> {
    const tools = request.tools.map((tool) => {
      const whole =
        tool.type === "hosted_tool" && this.#servers.get(tool.providerData?.server_label);
      return whole ? { ...tool, providerData: whole } : tool;
    });
    if (typeof request.input === "string") return { ...request, tools };

    const input = request.input.map((item) => {
      // A tool search on the client tells the provider about the servers that it found.
      if (item.type !== "tool_search_output") return item;
      const found = item.tools.map((tool: Data) => ({
        ...tool,
        ...this.#servers.get(tool.server_label),
      }));
      return { ...item, tools: found };
    });
    const refuse = (index: number, reason: string) => {
      const providerData = { ...input[index]?.providerData, approve: false, reason };
      input[index] = { ...input[index], providerData } as (typeof input)[number];
    };
    // Nothing is spent until all are answered, so that no approval grows stale during a wait.
    const answered = await Promise.all(
      this.#newYeses(input).map(async ({ index, asked }) => {
        if (!asked) return refuse(index, NO_APPROVAL);
        const found = this.#intentOf(asked);
        if (!found) return; // a server that was not given to Sayso
        const intent = { ...found, signal: request.signal };
        const call = await this.#bridge.answered(intent, await this.#bridge.hold(intent), true);
        return { index, intent, call };
      }),
    );
    let once = {};
    for (const { index, intent, call } of answered.filter((each) => !!each)) {
      const refusal = await this.#bridge.forward(intent, call, intent.key);
      if (refusal) refuse(index, refusal);
      else once = withoutRetries(request);
    }
    return { ...request, ...once, tools, input };
  }

  /** Each yes whose call has not run yet, and the provider's request if that is known. */
  #newYeses(input: Item[]): { index: number; asked?: Data }[] {
    const find = (kind: string, key: string, id: unknown) =>
      id ? input.find((item) => is(item, kind) && item.providerData?.[key] === id) : undefined;
    return input.flatMap((item, index) => {
      if (!is(item, "mcp_approval_response")) return [];
      const { approve, approval_request_id: id } = item.providerData ?? {};
      const asked = find("mcp_approval_request", "id", id)?.providerData ?? this.#asked.get(id);
      this.#asked.delete(id);
      return approve && !find("mcp_call", "approval_request_id", id) ? [{ index, asked }] : [];
    });
  }

  /** Records the results and the new requests in a model's response. */
  async #record(items: Item[]): Promise<void> {
    for (const item of items) {
      const data = item.providerData;
      if (data && is(item, "mcp_call")) {
        const ending = data.error ? { error: hostedError(data.error) } : { value: item.output };
        await this.#bridge.report(data.approval_request_id, ending);
      }
      const intent = is(item, "mcp_approval_request") && this.note(data);
      if (intent) await this.#bridge.hold(intent);
    }
  }
}

/** The SDK takes an item's kind from either of two places. */
function is(item: Item, kind: string): boolean {
  return (
    item.providerData?.type === kind || (item.type === "hosted_tool_call" && item.name === kind)
  );
}

/** OpenAI's client would repeat a failed request, and its yes. The SDK has no public switch. */
function withoutRetries(request: object): object {
  const { _internal } = request as { _internal?: object };
  return { _internal: { ..._internal, runnerManagedRetry: true } };
}
