// The adapter for the OpenAI Agents SDK for JavaScript.

import {
  type FunctionTool,
  invokeFunctionTool,
  type RunContext,
  type RunItem,
  type RunToolApprovalItem,
  type Tool as SdkTool,
  tool as sdkTool,
  ToolTimeoutError,
} from "@openai/agents";
import { type AdapterOptions, Bridge, type Intent, providerTool, withNotice } from "./bridge.ts";
import { InvalidInput, OutcomeUnknown, SaysoError } from "./errors.ts";
import type { Gate } from "./gate.ts";
import type { JsonObject } from "./json.ts";
import type { FlaggedTool, ToolOptions } from "./tool.ts";
import type { CallView, Request } from "./wire.ts";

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
  /** Call it after each run if there are hosted MCP tools. It records their requests and results. */
  record(result: { newItems: RunItem[] }): Promise<void>;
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
  const servers = new Set<unknown>();
  for (const tool of tools) {
    if (tool.type === "hosted_tool") {
      if (tool.providerData?.on_approval) {
        throw new InvalidInput("Sayso answers for a hosted MCP server. Remove its onApproval.");
      }
      servers.add(tool.providerData?.server_label);
    } else if (tool.type !== "function") {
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

  function hostedIntent({ rawItem }: RunToolApprovalItem): Intent | undefined {
    const data = rawItem.type === "hosted_tool_call" ? rawItem.providerData : undefined;
    if (!data?.server_label || !servers.has(data.server_label)) return undefined;
    const provider = { server: data.server_label };
    return { tool: providerTool(data.name), given: data.arguments, key: data.id, provider };
  }

  return {
    tools: tools.map((tool) => {
      if (tool.type === "function") return gateTool(bridge, tool as FunctionTool) as typeof tool;
      if (tool.type !== "hosted_tool" || tool.providerData?.type !== "mcp") return tool;
      // Sayso sees only the calls that the provider asks about.
      return { ...tool, providerData: { ...tool.providerData, require_approval: "always" } };
    }),

    async record({ newItems }) {
      for (const item of newItems) {
        const intent = item.type === "tool_approval_item" && hostedIntent(item);
        if (intent) await bridge.hold(intent);
        if (item.type === "tool_call_item" && item.rawItem.type === "hosted_tool_call") {
          const { providerData: data, output } = item.rawItem;
          if (data?.type !== "mcp_call") continue; // the answer to a request has its id too
          const ending = data.error ? { error: hostedError(data.error) } : { value: output };
          await bridge.report(data.approval_request_id, ending);
        }
      }
    },

    async resume(state, { signal } = {}) {
      const pending: Request[] = [];
      const hosted: { item: RunToolApprovalItem; intent: Intent; call: CallView }[] = [];
      const respond = (item: RunToolApprovalItem, message?: string) =>
        message ? state.reject(item, { message }) : state.approve(item);
      const context = (state as unknown as { _context: RunContext })._context;
      for (const item of state.getInterruptions()) {
        const { rawItem } = item;
        const own = rawItem.type === "function_call" && local.get(rawItem.name);
        const found = own
          ? intentOf(bridge, own, context, rawItem.arguments, rawItem.callId)
          : hostedIntent(item);
        if (!found) continue; // a tool that was not given to Sayso
        const intent = { ...found, signal };
        const held = await bridge.hold(intent);
        const call = await bridge.answered(intent, held);
        if (call.state === "pending" && call.request) {
          pending.push(call.request);
        } else if (own) {
          // The SDK would hide why it rejects invalid arguments, so those go on to fail in the tool.
          const goesOn = call.state === "approved" || call.startedAt || call.details.isRejected;
          respond(item, goesOn ? undefined : call.message);
        } else {
          hosted.push({ item, intent, call });
        }
      }
      // A provider's approval is spent by responding, so that waits until all are answered.
      for (const { item, intent, call } of pending.length ? [] : hosted) {
        respond(item, await bridge.forward(intent, call, intent.key));
      }
      return { pending };
    },
  };
}

// Besides a 5xx, these can come after the server has acted. Python's `may_be_lost` has the same.
const LOST = [-32000, -32001, -32603, -32700, 303, 408, 424, 499];

/** The error of a hosted call. It counts as a failure only if it shows that the call failed. */
function hostedError(error: { type?: string; code?: unknown }): Error {
  const { type, code } = error;
  const isRefusal =
    (type === "http_error" || type === "mcp_protocol_error") &&
    typeof code === "number" &&
    !(LOST.includes(code) || (code >= 500 && code < 600));
  const text = typeof error === "string" ? error : JSON.stringify(error);
  return new (isRefusal || type === "mcp_tool_execution_error" ? Error : OutcomeUnknown)(text);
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
