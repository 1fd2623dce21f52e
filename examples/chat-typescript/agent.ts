// The chat's route. It keeps nothing between requests, so it could be a serverless function.

import { Gate } from "@sayso/client";
import { errorText, gateTools, pendingResponse } from "@sayso/client/ai";
import { convertToModelMessages, stepCountIs, streamText, tool } from "ai";
import { z } from "zod";
import { model } from "./scripted.ts";

const gate = new Gate();

const transfer = tool({
  description: "Send money to someone.",
  inputSchema: z.object({ amount: z.number().positive(), to: z.string() }),
  execute: ({ amount, to }) => `Sent $${amount} to ${to}.`,
});

/** In a real app, the user comes from your own sign-in. */
export const gateOf = (chat: string) => gate.scope({ chat, user: "sam" });

export async function answer(request: Request): Promise<Response> {
  const body = await request.json();
  const { tools, resume } = gateTools(
    gateOf(body.id),
    { transfer },
    {
      pause: true,
      tools: {
        transfer: { ask: ({ args }) => args.amount > 100, summary: "Send ${amount} to {to}" },
      },
    },
  );
  const { messages, pending } = await resume(await convertToModelMessages(body.messages));
  if (pending.length) return pendingResponse(pending);
  const result = streamText({ model, tools, messages, stopWhen: stepCountIs(5) });
  return result.toUIMessageStreamResponse({ onError: errorText });
}
