// Posts to the guide's route as `useChat` does, until the tool has a result.

import { setTimeout } from "node:timers/promises";
import { DefaultChatTransport, isToolUIPart, readUIMessageStream, type UIMessage } from "ai";
import { POST } from "./route.ts";

const transport = new DefaultChatTransport({
  fetch: (_, init) => POST(new Request("http://localhost/api/chat", init)),
});
const messages: UIMessage[] = [{ id: "1", role: "user", parts: [{ type: "text", text: "go" }] }];

for (;;) {
  const stream = await transport.sendMessages({
    chatId: "chat-3",
    messages,
    trigger: "submit-message",
    messageId: undefined,
    abortSignal: undefined,
  });
  for await (messages[1] of readUIMessageStream({ message: messages[1], stream }));
  const part = messages[1].parts.find(isToolUIPart);
  if (part?.state !== "approval-requested") {
    console.log(part?.output);
    break;
  }
  await setTimeout(200);
}
