// Tools that a provider runs, in the Vercel AI SDK. The provider asks first, runs the tool once it
// is sent a yes, and reports in its response. The SDK sends its messages again in each retry and
// each step, so they never hold that yes. A wrapper around the model spends the approval and adds it.

import { type ToolCallPart, wrapLanguageModel } from "ai";
import { type Bridge, hostedError, type Intent, neverAsked, providerTool } from "./bridge.ts";
import { InvalidInput, OutcomeUnknown } from "./errors.ts";

export type Model = ReturnType<typeof wrapLanguageModel>;
type Params = Parameters<Model["doGenerate"]>[0];
type Prompt = Params["prompt"];
type Part = Exclude<Prompt[number]["content"], string>[number];
type Answer = Extract<Part, { type: "tool-approval-response" }>;
type Streamed = Awaited<ReturnType<Model["doStream"]>>["stream"];
type Chunk = Streamed extends ReadableStream<infer Each> ? Each : never;
type Content = Awaited<ReturnType<Model["doGenerate"]>>["content"][number];
type Args = Record<string, unknown>;

const NOT_RESUMED = "This answer was not checked. Pass the messages through Sayso's resume.";

export class ProviderCalls {
  readonly #bridge: Bridge;
  readonly #servers = new Map<string, Args>(); // by the tool's name

  constructor(bridge: Bridge) {
    this.#bridge = bridge;
  }

  /** A hosted MCP server's tool without its settings, so that only a gated model can reach it. */
  gateTool<Tool extends { id?: string; args?: Args }>(name: string, tool: Tool): Tool {
    if (tool.id !== "openai.mcp") return tool;
    // Sayso sees only the calls that the provider asks about.
    this.#servers.set(name, { ...tool.args, requireApproval: "always" });
    const args = Object.defineProperty({}, "serverLabel", {
      get() {
        throw new InvalidInput(
          `${name} is a hosted MCP server, so the model must be gated too. ` +
            "Wrap the model in the gateModel that gateTools returned.",
        );
      },
    });
    return { ...tool, args };
  }

  gateModel(model: Parameters<typeof wrapLanguageModel>[0]["model"]): Model {
    if (typeof model?.doGenerate !== "function") {
      throw new InvalidInput("gateModel takes a model, not its name. Use gateway(name).");
    }
    return wrapLanguageModel({
      model,
      middleware: {
        specificationVersion: "v3", // version 6 needs it, and version 7 ignores it
        transformParams: ({ params }) => this.#gated(params),
        wrapGenerate: async ({ doGenerate }) => {
          const result = await doGenerate();
          const record = this.#recorder();
          for (const part of result.content) await record(part);
          return result;
        },
        wrapStream: async ({ doStream }) => {
          const result = await doStream();
          const record = this.#recorder();
          const recording = new TransformStream<Chunk, Chunk>({
            async transform(chunk, controller) {
              await record(chunk);
              controller.enqueue(chunk);
            },
          });
          return { ...result, stream: result.stream.pipeThrough(recording) };
        },
      },
    });
  }

  /** The request with each server's settings, and with no yes but those that it spends now. */
  async #gated(params: Params): Promise<Params> {
    const tools = params.tools?.map((tool) => {
      const args = tool.type === "provider" && this.#servers.get(tool.name);
      return args ? { ...tool, args } : tool;
    });
    const prompt = params.prompt.flatMap((message): Prompt => {
      if (message.role !== "tool") return [message];
      const content = message.content.filter((part) => !(isAnswer(part) && part.approved));
      return content.length ? [{ ...message, content }] : [];
    });
    const content = await this.#answers(params);
    return {
      ...params,
      tools,
      prompt: content.length ? [...prompt, { role: "tool", content }] : prompt,
    };
  }

  /** The gate's answers for the prompt's last step. A provider's earlier requests are over. */
  async #answers({ prompt, abortSignal: signal }: Params): Promise<Answer[]> {
    const start = prompt.findLastIndex((message) => message.role !== "tool");
    const parts = prompt
      .slice(start)
      .flatMap((message): Part[] => (Array.isArray(message.content) ? message.content : []));
    const given = parts.filter(isAnswer);
    const intents = new Map<string, Intent & { toolCallId: string }>(); // by approval id
    for (const part of parts.filter((part) => part.type === "tool-call")) {
      const id = part.providerOptions?.sayso?.approvalId;
      if (typeof id !== "string" || given.some((each) => each.approvalId === id)) continue;
      intents.set(id, { ...providerIntent(id, part), signal, toolCallId: part.toolCallId });
    }
    // Nothing is spent until all are checked, so that no approval is lost to another's error.
    const checked = await Promise.all(
      [...intents.values()].map(async (intent) => {
        const call = await this.#bridge.runner(intent).find(intent.given);
        if (call?.startedAt) {
          // The model would take a no to mean that the tool did not run.
          const message = `${call.name} was already sent to the provider, and may have run. It was not sent again.`;
          throw new OutcomeUnknown(message, call);
        }
        return { intent, call: call && (await this.#bridge.answered(intent, call, true)) };
      }),
    );
    const answers = given
      .filter((each) => each.approved)
      .map((each) => answer(each.approvalId, NOT_RESUMED));
    for (const { intent, call } of checked) {
      const refusal = call
        ? await this.#bridge.forward(intent, call, intent.toolCallId)
        : neverAsked(intent.tool.name);
      answers.push(answer(intent.key, refusal));
    }
    return answers;
  }

  /** A function that records the requests and the results among the parts of one response. */
  #recorder(): (part: Content | Chunk) => Promise<void> {
    const calls = new Map<string, { toolName: string; input: string }>();
    return async (part) => {
      if (part.type === "tool-call") {
        calls.set(part.toolCallId, { toolName: part.toolName, input: part.input.trim() || "{}" });
      } else if (part.type === "tool-approval-request") {
        const call = calls.get(part.toolCallId);
        if (call) await this.#bridge.hold(providerIntent(part.approvalId, call));
      } else if (part.type === "tool-result" && !part.preliminary) {
        // OpenAI's provider puts a hosted call's error inside an ordinary result.
        const error = part.isError ? part.result : Object(part.result).error;
        const ending = error ? { error: hostedError(error) } : { value: part.result };
        await this.#bridge.report(part.toolCallId, ending);
      }
    };
  }
}

export function providerIntent(
  approvalId: string,
  call: { toolName: string; input: unknown },
): Intent {
  return { tool: providerTool(call.toolName), given: call.input, key: approvalId, provider: {} };
}

/** The call with its approval's id, which the SDK would not pass on to a model. It approves nothing. */
export function withApprovalId(call: ToolCallPart, approvalId: string): ToolCallPart {
  // Without `approvalRequestId`, OpenAI's provider gives the result another id than the call has.
  const openai = { ...call.providerOptions?.openai, approvalRequestId: approvalId };
  return { ...call, providerOptions: { ...call.providerOptions, openai, sayso: { approvalId } } };
}

function isAnswer(part: Part): part is Answer {
  return part.type === "tool-approval-response";
}

function answer(approvalId: string, refusal: string | undefined): Answer {
  return { type: "tool-approval-response", approvalId, approved: !refusal, reason: refusal };
}
