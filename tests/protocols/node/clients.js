// The real AI SDK and AG-UI clients, driven by one JSON command on each line.

import { createInterface } from "node:readline";
import { HttpAgent } from "@ag-ui/client";
import * as ai6 from "ai6";
import * as ai7 from "ai7";

const MOST_POSTS = 12;
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
let ai, chat, posts, agent;

// Like React's, it keeps copies: the client's state changes only when a chunk is written.
class State {
  status = "ready";
  constructor(messages) {
    this.messages = messages;
  }
  snapshot = structuredClone;
  pushMessage = (message) => (this.messages = [...this.messages, structuredClone(message)]);
  popMessage = () => (this.messages = this.messages.slice(0, -1));
  replaceMessage = (index, message) =>
    (this.messages = this.messages.with(index, structuredClone(message)));
}

async function atRest() {
  for (let quiet = 0; quiet < 3; quiet = ["ready", "error"].includes(chat.status) ? quiet + 1 : 0)
    await pause(10);
  const { messages } = chat;
  const { error } = await ai.safeValidateUIMessages({ messages });
  const tools = messages.flatMap(({ parts }) => parts.filter((part) => part.toolCallId));
  const text = messages
    .at(-1)
    .parts.map((part) => part.text ?? "")
    .join("");
  return {
    messages,
    tools,
    text,
    posts,
    error: chat.error?.message ?? null,
    invalid: error?.message ?? null,
  };
}

const commands = {
  openChat({ major, url, id = "t1", messages = [] }) {
    ai = { 6: ai6, 7: ai7 }[major];
    posts = 0;
    const counted = (...request) =>
      ++posts > MOST_POSTS ? Promise.reject(new Error("loop")) : fetch(...request);
    chat = new (class extends ai.AbstractChat {})({
      id,
      state: new State(messages),
      transport: new ai.DefaultChatTransport({ api: url, fetch: counted }),
      sendAutomaticallyWhen: (options) =>
        ai.lastAssistantMessageIsCompleteWithApprovalResponses(options) ||
        ai.lastAssistantMessageIsCompleteWithToolCalls(options),
    });
    return {};
  },
  async send({ text, body }) {
    await chat.sendMessage(text ? { text } : undefined, { body });
    return atRest();
  },
  async answer(response) {
    await chat.addToolApprovalResponse(response);
    return atRest();
  },
  async modelMessages() {
    return { messages: await ai.convertToModelMessages(chat.messages) };
  },
  openAgent({ url, id = "t1", messages = [] }) {
    agent = new HttpAgent({ url, threadId: id, initialMessages: messages });
    return {};
  },
  async run({ add = [], ...parameters }) {
    agent.addMessages(add.map((message) => ({ id: crypto.randomUUID(), ...message })));
    const events = [];
    await agent.runAgent(parameters, { onEvent: ({ event }) => void events.push(event) });
    return { events, messages: agent.messages, interrupts: agent.pendingInterrupts };
  },
};

for await (const line of createInterface({ input: process.stdin })) {
  const { command, ...options } = JSON.parse(line);
  const reply = await (async () => commands[command](options))().catch((error) => ({
    crash: error.stack,
  }));
  console.log(JSON.stringify(reply));
}
