// The adapter for the Vercel AI SDK, major versions 6 and 7.

import {
  asSchema,
  createUIMessageStreamResponse,
  type InferToolInput,
  jsonSchema,
  type ModelMessage,
  type ToolApprovalRequest,
  type ToolApprovalResponse,
  type ToolCallPart,
  type ToolModelMessage,
  type ToolSet,
  type UIMessageChunk,
} from "ai";
import { ProviderCalls, providerIntent, withApprovalId } from "./ai-provider.ts";
import {
  type AdapterOptions,
  Bridge,
  type Intent,
  neverAsked,
  refusalOf,
  withNotice,
} from "./bridge.ts";
import { isWaiting } from "./calls.ts";
import { Blocked, CallError, Conflict, describe, InvalidInput, SaysoError } from "./errors.ts";
import type { Gate } from "./gate.ts";
import type { JsonObject } from "./json.ts";
import type { FlaggedTool, ToolOptions } from "./tool.ts";
import type { CallView, Request } from "./wire.ts";

export { contextOf } from "./bridge.ts";

export interface Options<Tools extends ToolSet> extends AdapterOptions {
  /** How each tool is gated, by its name. */
  tools?: { [Name in keyof Tools]?: ToolOptions<InferToolInput<Tools[Name]>> };
  /** A gate with the token of the person in the chat. Without one, their yes approves nothing. */
  decider?: Gate;
}

/** A call that still waits for a person, with the SDK's ids for it. */
export interface Waiting {
  approvalId: string;
  toolCallId: string;
  request: Request;
}

export interface GatedTools<Tools extends ToolSet> {
  tools: Tools;
  /** Wraps the model. Without it, a provider that asks before it runs a tool never gets a yes. */
  gateModel: ProviderCalls["gateModel"];
  /**
   * Records the answers in a history, and replaces them with what the server says. If nothing is
   * `pending`, give `messages` to the SDK.
   */
  resume(
    messages: ModelMessage[],
    options?: { signal?: AbortSignal },
  ): Promise<{ messages: ModelMessage[]; pending: Waiting[] }>;
}

// What both major versions pass to a tool's functions, and the parts of a tool that are used here.
type Execution = { toolCallId: string; messages: ModelMessage[]; abortSignal?: AbortSignal };
type Output = { type: string; value?: unknown };
interface SdkTool {
  type?: string;
  id?: string;
  description?: unknown;
  inputSchema: Parameters<typeof asSchema>[0];
  needsApproval?: boolean | ((input: unknown, execution: Execution) => unknown);
  execute?: (input: unknown, execution: Execution) => unknown;
  toModelOutput?: (result: { toolCallId: string; output: unknown }) => Output | Promise<Output>;
}
type Asked = { request: ToolApprovalRequest; call: ToolCallPart; answer?: ToolApprovalResponse };

const UNGATED = " A provider's requests are recorded only if its model is wrapped in gateModel.";

/** Gates a set of tools, for `generateText`, `streamText` or an agent. */
export function gateTools<Tools extends ToolSet>(
  gate: Gate,
  tools: Tools,
  options: Options<Tools> = {},
): GatedTools<Tools> {
  const all = Object.entries(tools as unknown as Record<string, SdkTool>);
  const local = new Map(all.filter(([, tool]) => tool.execute || tool.type !== "provider"));
  const bridge = new Bridge(gate, [...local.keys()], options);
  const provider = new ProviderCalls(bridge);
  const gated = all.map(([name, tool]) => [
    name,
    local.has(name) ? gateTool(bridge, name, tool) : provider.gateTool(name, tool),
  ]);

  /** Records the chat's answer to a request, and finds its call as it now stands. */
  async function look(asked: Asked, history: ModelMessage[], signal?: AbortSignal) {
    const { request, call: part, answer } = asked;
    const own = local.get(part.toolName);
    const execution = { toolCallId: part.toolCallId, messages: history, abortSignal: signal };
    const intent = part.providerExecuted
      ? { ...providerIntent(request.approvalId, part), signal }
      : own && (await intentOf(bridge, part.toolName, own, part.input, execution, request));
    if (!intent) return { asked }; // a tool that was not given to Sayso
    const runner = bridge.runner(intent);
    let call = await runner.find(intent.given);
    if (call && answer && options.decider && (await decide(options.decider, call, answer))) {
      call = await runner.calls.get(call.id);
    }
    if (call && answer && !answer.approved && isWaiting(call)) {
      const why = answer.reason ? `: ${answer.reason}` : "";
      call = await runner.calls.withdraw(call.id, describe(`the user said no${why}`));
    }
    return { asked, intent, call: call && (await bridge.answered(intent, call)) };
  }

  function respond({ asked, intent, call }: Awaited<ReturnType<typeof look>>) {
    const { request, call: part, answer } = asked;
    // The SDK sends a response with `providerExecuted` to the provider, so only a no may have it.
    if (!intent) return answer && { ...answer, providerExecuted: undefined };
    let refusal: string | undefined;
    if (!call) refusal = neverAsked(part.toolName) + (part.providerExecuted ? UNGATED : "");
    else if (call.state !== "approved" && (part.providerExecuted || !call.startedAt)) {
      refusal = refusalOf(call);
    }
    // `useChat` can't show a yes that became a no. So the yes stays, and the tool itself refuses.
    const approved = !refusal || (!part.providerExecuted && answer?.approved === true);
    const providerExecuted = approved ? undefined : part.providerExecuted;
    const { approvalId } = request;
    const type = "tool-approval-response" as const;
    return { type, approvalId, approved, reason: refusal, providerExecuted };
  }

  return {
    tools: Object.fromEntries(gated),

    gateModel: (model) => provider.gateModel(model),

    async resume(history, { signal } = {}) {
      const open = openRequests(history);
      const found = await Promise.all(open.map((asked) => look(asked, history, signal)));
      const pending = found.flatMap(
        ({
          asked: {
            request: { approvalId, toolCallId },
          },
          call,
        }) =>
          call?.state === "pending" && call.request
            ? [{ approvalId, toolCallId, request: call.request }]
            : [],
      );
      if (pending.length) return { messages: history, pending };
      const responses = found.map(respond).filter((each) => !!each);
      return { messages: withResponses(history, open, responses), pending };
    },
  };
}

/** The reply to `useChat` while calls are pending. It shows their requests again. */
export function pendingResponse(pending: Waiting[]): Response {
  const chunks: UIMessageChunk[] = pending.map(({ approvalId, toolCallId }) => ({
    type: "tool-approval-request",
    approvalId,
    toolCallId,
  }));
  const stream = new ReadableStream<UIMessageChunk>({
    start(controller) {
      for (const chunk of chunks) controller.enqueue(chunk);
      controller.close();
    },
  });
  return createUIMessageStreamResponse({ stream });
}

/** An `onError` for UI streams. It shows why a call did not run, and hides all other errors. */
export function errorText(error: unknown): string {
  return error instanceof CallError ? error.message : "An error occurred.";
}

// From what a schema returned to what the model sent, so that nothing is converted twice.
const sentFor = new WeakMap<object, unknown>();

function gateTool(bridge: Bridge, name: string, tool: SdkTool): SdkTool {
  if (!tool.execute) {
    throw new InvalidInput(
      `${name} has no execute function, so Sayso can't hold it. Leave it out.`,
    );
  }
  const schema = asSchema(tool.inputSchema);
  const notices = new Map<string, string>();

  async function run(input: unknown, execution: Execution, onOutput?: (output: unknown) => void) {
    const request = requestFor(execution);
    const intent = await intentOf(bridge, name, tool, input, execution, request, onOutput);
    let known: CallView | undefined;
    // This call comes from the history, which a client may have written.
    if (request) {
      known = await bridge.runner(intent).find(intent.given);
      if (!known) throw new Blocked(neverAsked(name));
    }
    const outcome = await bridge.run(intent, known);
    if (outcome.editNotice) notices.set(execution.toolCallId, outcome.editNotice);
    else notices.delete(execution.toolCallId);
    return outcome.value;
  }

  const stream = (input: unknown, execution: Execution) =>
    new ReadableStream({
      async start(controller) {
        controller.enqueue(await run(input, execution, (output) => controller.enqueue(output)));
        controller.close();
      },
    });

  return {
    ...tool,
    inputSchema: jsonSchema(() => schema.jsonSchema, {
      async validate(sent) {
        const result = (await schema.validate?.(sent)) ?? { success: true, value: sent };
        if (result.success && Object(result.value) === result.value) {
          sentFor.set(result.value as object, sent);
        }
        return result;
      },
    }),
    async needsApproval(input, execution) {
      if (requestFor(execution)) return true; // version 6 would deny it otherwise
      if (!bridge.pause) return false;
      const call = await bridge.hold(
        await intentOf(bridge, name, tool, input, execution, undefined),
      );
      return call.state === "pending";
    },
    execute: tool.execute.constructor.name === "AsyncGeneratorFunction" ? stream : run,
    async toModelOutput(result) {
      const notice = notices.get(result.toolCallId);
      const value = result.output ?? null;
      const plain = { type: typeof value === "string" ? "text" : "json", value };
      const output = (await tool.toModelOutput?.(result)) ?? plain;
      if (!notice) return output;
      return output.type === "content"
        ? { ...output, value: [{ type: "text", text: notice }, ...(output.value as unknown[])] }
        : { type: "text", value: withNotice(notice, output.value) };
    },
  };
}

async function intentOf(
  bridge: Bridge,
  name: string,
  tool: SdkTool,
  input: unknown,
  execution: Execution,
  request: ToolApprovalRequest | undefined,
  onOutput?: (output: unknown) => void,
): Promise<Intent> {
  const schema = asSchema(tool.inputSchema);
  const json = (await schema.jsonSchema) as JsonObject;
  const validate = async (value: unknown) => {
    const result = (await schema.validate?.(value)) ?? { success: true, value };
    return result.success
      ? { value: result.value as JsonObject }
      : { issues: issuesOf(result.error) };
  };
  const { needsApproval } = tool;
  const gated: FlaggedTool = {
    ...bridge.declared(name),
    flag: (args) =>
      typeof needsApproval === "function" ? needsApproval(args, execution) : needsApproval,
    name,
    description: typeof tool.description === "string" ? tool.description : undefined,
    input: { "~standard": { validate, jsonSchema: { input: () => json } } },
    async execute(args, sayso) {
      const extended = { ...execution, abortSignal: sayso.signal, sayso };
      const result = await tool.execute?.(args, extended);
      if (!(Symbol.asyncIterator in Object(result))) return result;
      let last: unknown;
      for await (last of result as AsyncIterable<unknown>) onOutput?.(last);
      return last;
    },
  };
  const { inputSchemaInput } = (request ?? {}) as { inputSchemaInput?: unknown };
  const given = inputSchemaInput ?? sentFor.get(input as object) ?? input;
  // Some providers use an id again in a later turn, so the key also counts its earlier uses.
  const earlier = partsOf(execution.messages).filter(
    (part) => part.type === "tool-call" && part.toolCallId === execution.toolCallId,
  );
  const key = `${execution.toolCallId.slice(0, 150)}#${earlier.length - (request ? 1 : 0)}`;
  return { tool: gated, given, key, signal: execution.abortSignal };
}

function issuesOf(error: Error): { message: string }[] {
  type Detailed = { issues?: { message: string }[]; cause?: unknown };
  const { issues, cause } = error as Detailed;
  return issues ?? (Array.isArray(cause) ? cause : [{ message: error.message }]);
}

/** Records the answer of the person in the chat. Returns whether the call may have changed. */
async function decide(decider: Gate, call: CallView, answer: ToolApprovalResponse) {
  const { request } = call;
  // The chat shows the model's call. A yes there can't stand for a later question or a change.
  const isAsShown = request && !request.supersedes && !request.message;
  if (call.state !== "pending" || !request || (answer.approved && !isAsShown)) return false;
  const verdict = answer.approved ? "approve" : "deny";
  try {
    await decider.decide(request.id, { verdict, reason: answer.reason || undefined });
  } catch (error) {
    // Someone was first, or this person may not decide. Either way the server's record stands.
    const isRefusal =
      error instanceof SaysoError && ["forbidden", "not_found"].includes(error.code);
    if (!(error instanceof Conflict || isRefusal)) throw error;
  }
  return true;
}

type Part = Exclude<ModelMessage["content"], string>[number];

function partsOf(messages: ModelMessage[]): Part[] {
  return messages.flatMap((message): Part[] =>
    Array.isArray(message.content) ? message.content : [],
  );
}

/** The approval request that the SDK is resuming, if this call comes from the history. */
function requestFor({ toolCallId, messages }: Execution): ToolApprovalRequest | undefined {
  const last = messages.at(-1);
  if (last?.role !== "tool") return undefined;
  const isDone = (part: Part) => part.type === "tool-result" && part.toolCallId === toolCallId;
  if (last.content.some(isDone)) return undefined;
  const answered = last.content.map((part) => "approvalId" in part && part.approvalId);
  return partsOf(messages).findLast(
    (part): part is ToolApprovalRequest =>
      part.type === "tool-approval-request" &&
      part.toolCallId === toolCallId &&
      answered.includes(part.approvalId),
  );
}

/** The requests of the history's last step whose calls have no result yet. */
function openRequests(history: ModelMessage[]): Asked[] {
  const start = history.findLastIndex((message) => message.role !== "tool");
  const parts = history[start]?.role === "assistant" ? partsOf(history.slice(start)) : [];
  const open = new Map<string, Asked>();
  for (const request of parts.filter((part) => part.type === "tool-approval-request")) {
    const own = parts.filter(
      (part) => "toolCallId" in part && part.toolCallId === request.toolCallId,
    );
    const call = own.findLast((part) => part.type === "tool-call");
    const hasRun = own.some((part) => part.type === "tool-result" && !isDenial(part));
    const answer = parts
      .filter((part) => part.type === "tool-approval-response")
      .find((part) => part.approvalId === request.approvalId);
    if (call && !hasRun) open.set(request.toolCallId, { request, call, answer });
  }
  return [...open.values()];
}

function isDenial(part: Part): boolean {
  return part.type === "tool-result" && part.output.type === "execution-denied";
}

/** The history with these responses in place of the client's, in a last message as the SDK needs. */
function withResponses(history: ModelMessage[], open: Asked[], responses: ToolApprovalResponse[]) {
  const isStale = (part: ToolModelMessage["content"][number], isLastStep: boolean) =>
    part.type === "tool-approval-response"
      ? // Only `gateModel` may send a provider a yes.
        (part.providerExecuted && part.approved) ||
        open.some(({ request }) => request.approvalId === part.approvalId)
      : isLastStep &&
        isDenial(part) &&
        open.some(({ call }) => call.toolCallId === part.toolCallId);
  const start = history.findLastIndex((message) => message.role !== "tool");
  const marked = <Each extends Part>(part: Each) => {
    const asked = open.find(({ call }) => call === part && call.providerExecuted);
    return asked ? withApprovalId(asked.call, asked.request.approvalId) : part;
  };
  const kept = history.flatMap((message, at): ModelMessage[] => {
    if (message.role === "assistant" && Array.isArray(message.content)) {
      return [{ ...message, content: message.content.map(marked) }];
    }
    if (message.role !== "tool") return [message];
    const content = message.content.filter((part) => !isStale(part, at > start));
    return content.length ? [{ ...message, content }] : [];
  });
  return responses.length ? [...kept, { role: "tool" as const, content: responses }] : kept;
}
