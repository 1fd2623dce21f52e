// What the guide's examples for the AI SDK import. The model sends money, and repeats the result.

import { simulateReadableStream, tool } from "ai";
import { MockLanguageModelV3 } from "ai/test";
import { z } from "zod";

export const userOf = (_: Request) => "sam";

export const transfer = tool({
  inputSchema: z.object({ amount: z.number(), to: z.string() }),
  execute: ({ amount, to }) => `Sent ${amount} to ${to}`,
});

const input = '{"amount": 250, "to": "Bob"}';

function reply(prompt: any[]): any {
  const text = prompt.at(-1).content.at(-1).output?.value;
  const call = { type: "tool-call", toolCallId: "c1", toolName: "transfer", input };
  return {
    content: [text ? { type: "text", text } : call],
    finishReason: { unified: text ? "stop" : "tool-calls" },
    usage: { inputTokens: {}, outputTokens: {} },
    warnings: [],
  };
}

export const model = new MockLanguageModelV3({
  doGenerate: async ({ prompt }) => reply(prompt),
  async doStream({ prompt }) {
    const { content, finishReason, usage } = reply(prompt);
    const calls = content.filter((part: any) => part.type === "tool-call");
    const chunks = [...calls, { type: "finish", finishReason, usage }];
    return { stream: simulateReadableStream({ chunks }) };
  },
});
