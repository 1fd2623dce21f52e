// A scripted model. It calls `transfer` when it is told to send money, and repeats the result.

import { simulateReadableStream } from "ai";
import { MockLanguageModelV3 } from "ai/test";

type Options = Parameters<MockLanguageModelV3["doStream"]>[0];
type Reply = Awaited<ReturnType<MockLanguageModelV3["doStream"]>>;
type Chunk = Reply["stream"] extends ReadableStream<infer Each> ? Each : never;

const NONE = { total: 0, noCache: 0, cacheRead: 0, cacheWrite: 0, text: 0, reasoning: 0 };

function finish(unified: "stop" | "tool-calls"): Chunk {
  const usage = { inputTokens: NONE, outputTokens: NONE };
  return { type: "finish", finishReason: { unified, raw: unified }, usage };
}

function say(delta: string): Chunk[] {
  const id = "text";
  return [
    { type: "text-start", id },
    { type: "text-delta", id, delta },
    { type: "text-end", id },
    finish("stop"),
  ];
}

function reply({ prompt }: Options): Chunk[] {
  const part = prompt.at(-1)?.content.at(-1);
  if (typeof part === "object" && part.type === "tool-result") {
    const { output } = part;
    return say(output.type === "execution-denied" ? `${output.reason}` : `${output.value}`);
  }
  const text = typeof part === "object" && part.type === "text" ? part.text : "";
  const [, amount, to] = /send \$?(\d[\d,]*(?:\.\d+)?) to (\p{L}+)/iu.exec(text) ?? [];
  if (!amount) return say('I only understand requests such as "Send $250 to Bob".');
  const input = JSON.stringify({ amount: Number(amount.replaceAll(",", "")), to });
  return [
    { type: "tool-call", toolCallId: crypto.randomUUID(), toolName: "transfer", input },
    finish("tool-calls"),
  ];
}

export const model = new MockLanguageModelV3({
  doStream: async (options) => ({ stream: simulateReadableStream({ chunks: reply(options) }) }),
});
