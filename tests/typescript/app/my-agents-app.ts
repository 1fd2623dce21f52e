// What the guide's example for the OpenAI Agents SDK imports.

import { setTracingDisabled, tool } from "@openai/agents";
import {
  assistantMessage,
  functionCall,
  modelResponder,
  ScriptedModel,
} from "@openai/agents/testing";
import { z } from "zod";

setTracingDisabled(true);

export const transfer = tool({
  name: "transfer",
  description: "Send money.",
  parameters: z.object({ amount: z.number(), to: z.string() }),
  execute: ({ amount, to }) => `Sent ${amount} to ${to}`,
});

export const model = new ScriptedModel([
  modelResponder(() => [
    functionCall("transfer", '{"amount": 250, "to": "Bob"}', { callId: "c1" }),
  ]),
  modelResponder(({ request }) => [assistantMessage((request.input.at(-1) as any).output.text)]),
]);
