// The adapter for the OpenAI Agents SDK for JavaScript.

import {
  type FunctionTool,
  invokeFunctionTool,
  type Model,
  type RunContext,
  type RunToolApprovalItem,
  type Tool as SdkTool,
  tool as sdkTool,
  ToolTimeoutError,
} from "@openai/agents";
import { type AdapterOptions, Bridge, type Intent, withNotice } from "./bridge.ts";
import { InvalidInput, OutcomeUnknown, SaysoError } from "./errors.ts";
import type { Gate } from "./gate.ts";
import type { JsonObject } from "./json.ts";
import { HostedCalls } from "./openai-hosted.ts";
import type { FlaggedTool, ToolOptions } from "./tool.ts";
import type { Request } from "./wire.ts";

export { contextOf } from "./bridge.ts";

export interface Options extends AdapterOptions {
  /** How each tool is gated, by its name. */
  // biome-ignore lint/suspicious/noExplicitAny: a list of tools does not keep their types by name.
  tools?: Record<string, ToolOptions<any>>;
}

/** The part of the SDK's `RunState` that is used here. */
interface RunState {
  getInterruptions(): RunToolApprovalItem[];
  approve(item: RunToolApprovalItem): void;
  reject(item: RunToolApprovalItem, options?: { message?: string }): void;
}

export interface GatedTools<Context> {
  tools: SdkTool<Context>[];
  /** Wraps the agent's model. An agent with a hosted MCP server can't run without it. */
  gateModel(model: Model): Model;
  /** Answers a state's interruptions as the server says, and returns the requests still open. */
  resume(state: RunState, options?: { signal?: AbortSignal }): Promise<{ pending: Request[] }>;
}

type Details = Parameters<FunctionTool["invoke"]>[2];

// The SDK turns a tool's error into one of these texts before Sayso can see it.
const FAILED = "An error occurred while running the tool. Please try again.";
const TIMED_OUT = /^Tool '.*' timed out after \d+ms\.$/;

/** Gates a list of tools. Give the result's `tools` to an `Agent`. */
export function gateTools<Context>(
  gate: Gate,
  tools: SdkTool<Context>[],
  options: Options = {},
): GatedTools<Context> {
  const local = new Map<string, FunctionTool>();
  for (const tool of tools) {
    if (tool.type === "hosted_tool") continue;
    if (tool.type !== "function") {
      throw new InvalidInput(`Sayso can't hold ${tool.name}, a ${tool.type} tool. Leave it out.`);
    } else if ("on" in tool) {
      throw new InvalidInput(`${tool.name} is an agent. Leave it out, and gate its own tools.`);
    } else if (local.has(tool.name)) {
      throw new InvalidInput(`Two tools are named ${tool.name}, so rules can't tell them apart.`);
    } else {
      local.set(tool.name, tool as FunctionTool);
    }
  }
  const bridge = new Bridge(gate, [...local.keys()], options);
  const hosted = new HostedCalls(bridge);

  return {
    tools: tools.map((tool) => {
      if (tool.type === "function") return gateTool(bridge, tool as FunctionTool) as typeof tool;
      const isMcp = tool.type === "hosted_tool" && tool.providerData?.type === "mcp";
      return isMcp ? hosted.gateTool(tool) : tool;
    }),

    gateModel: (model) => hosted.gateModel(model),

    async resume(state, { signal } = {}) {
      const pending: Request[] = [];
      const context = (state as unknown as { _context: RunContext })._context;
      for (const item of state.getInterruptions()) {
        const { rawItem } = item;
        const own = rawItem.type === "function_call" && local.get(rawItem.name);
        const found = own
          ? intentOf(bridge, own, context, rawItem.arguments, rawItem.callId)
          : rawItem.type === "hosted_tool_call" && hosted.note(rawItem.providerData);
        if (!found) continue; // a tool that was not given to Sayso
        const intent = { ...found, signal };
        const held = await bridge.hold(intent);
        const call = await bridge.answered(intent, held);
        if (call.state === "pending" && call.request) {
          pending.push(call.request);
        } else if (call.state === "approved" || call.startedAt || call.details.isRejected) {
          // This only lets the call reach the gate. The SDK would hide why it rejects invalid
          // arguments, so those go on too, and fail there.
          state.approve(item);
        } else {
          state.reject(item, { message: call.message });
        }
      }
      return { pending };
    },
  };
}

function gateTool(bridge: Bridge, tool: FunctionTool): FunctionTool {
  const isHeld: FunctionTool["needsApproval"] = async (context, args, callId) => {
    if (!callId) return false;
    const call = await bridge.hold(intentOf(bridge, tool, context, args, callId));
    return call.state === "pending";
  };
  const changes: Partial<FunctionTool> = {
    timeoutMs: undefined, // the tool still has its own limit, which must not count the wait
    needsApproval: bridge.pause ? isHeld : neverInterrupts(),
    async invoke(context, input, details) {
      const callId = details?.toolCall?.callId ?? crypto.randomUUID();
      let notice: string | null = null;
      try {
        const outcome = await bridge.run(intentOf(bridge, tool, context, input, callId, details));
        notice = outcome.editNotice;
        return notice ? withNotice(notice, outcome.value) : outcome.value;
      } catch (error) {
        if (error instanceof Swallowed) return notice ? withNotice(notice, FAILED) : FAILED;
        if (!(error instanceof SaysoError)) throw error;
        return error.message;
      }
    },
  };
  // The SDK keeps some of a tool's settings in properties that spreading would drop.
  return Object.defineProperties({} as FunctionTool, {
    ...Object.getOwnPropertyDescriptors(tool),
    ...Object.getOwnPropertyDescriptors(changes),
  });
}

/** The SDK interrupts for broken JSON unless the approval function is one that it made itself. */
function neverInterrupts(): FunctionTool["needsApproval"] {
  return sdkTool({
    name: "never",
    description: "",
    parameters: { type: "object", properties: {}, required: [], additionalProperties: false },
    execute() {},
  }).needsApproval as unknown as FunctionTool["needsApproval"];
}

/** Stands for a tool's error that the SDK has already handled. */
class Swallowed extends Error {}

function intentOf(
  bridge: Bridge,
  tool: FunctionTool,
  context: RunContext,
  given: unknown,
  callId: string,
  details?: Details,
): Intent {
  const gated: FlaggedTool = {
    ...bridge.declared(tool.name),
    flag: (args) => tool.needsApproval(context, args as never, callId),
    name: tool.name,
    description: tool.description,
    input: tool.parameters as JsonObject,
    async execute(args, sayso) {
      const extended = Object.assign(details ?? {}, { signal: sayso.signal, sayso });
      const invocation = {
        tool,
        runContext: context,
        input: JSON.stringify(args),
        details: extended,
      };
      const result = await invokeFunctionTool(invocation).catch((error) => {
        throw error instanceof ToolTimeoutError ? new OutcomeUnknown(error.message) : error;
      });
      if (result === FAILED) throw new Swallowed("the tool threw an error");
      if (typeof result === "string" && TIMED_OUT.test(result)) throw new OutcomeUnknown(result);
      return result;
    },
  };
  return { tool: gated, given, key: callId.slice(0, 150), signal: details?.signal };
}
