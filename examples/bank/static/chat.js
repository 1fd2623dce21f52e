// A small client for the AI SDK's UI message stream, so that the example needs no build step.
// In React, `useChat` does this.

const ENDED = ["output-available", "output-error", "output-denied"];
const LONGEST_RETRY = 5000;

class Refused extends Error {}

export class Chat {
  #queue = Promise.resolve();

  constructor(api, options) {
    Object.assign(this, { api, ...options });
    const saved = JSON.parse(sessionStorage.getItem("chat"));
    this.id = saved?.id ?? crypto.randomUUID();
    this.messages = saved?.messages ?? [];
  }

  send(text) {
    this.#inTurn(() => {
      this.messages.push({
        id: crypto.randomUUID(),
        role: "user",
        parts: [{ type: "text", text }],
      });
      return this.#deliver();
    });
  }

  // Posts the history again if its last reply still has a call that the model has not answered,
  // or if a message is still unsent after a reload.
  resume() {
    this.#inTurn(() => {
      const last = this.messages.at(-1)?.parts.findLast((part) => part.toolCallId || part.text);
      return (last?.toolCallId || this.#newMessage()) && this.#deliver();
    });
  }

  #inTurn(work) {
    this.#queue = this.#queue
      .then(work)
      .catch((error) => (this.error = error.message))
      .then(() => {
        this.#changed();
        this.onIdle();
      });
  }

  #newMessage() {
    const last = this.messages.at(-1);
    return last?.role === "user" && !last.isRefused ? last : undefined;
  }

  async #deliver() {
    this.error = undefined;
    for (let failures = 0; ; failures++) {
      this.#changed();
      try {
        return await this.#post();
      } catch (error) {
        const last = this.messages.at(-1);
        if (error instanceof Refused) {
          last.isRefused = true;
          throw error;
        }
        // A reply that was cut off before any call is dropped, as it may stop in mid-sentence.
        if (last.role === "assistant" && !last.parts.some((part) => part.toolCallId))
          this.messages.pop();
      }
      this.error = "The bank can’t be reached. Trying again…";
      this.#changed();
      await new Promise((wake) => setTimeout(wake, Math.min(LONGEST_RETRY, 500 * 2 ** failures)));
    }
  }

  async #post() {
    const response = await fetch(this.api, {
      method: "POST",
      headers: { "content-type": "application/json", "x-new-message": this.#newMessage()?.id ?? "" },
      body: JSON.stringify({ id: this.id, messages: this.messages, tools: this.tools() }),
    });
    if (response.status >= 500) throw new Error(`HTTP ${response.status}`);
    if (!response.ok) {
      const reply = await response.json().catch(() => ({}));
      throw new Refused(reply.error?.message ?? "The bank refused that message.");
    }
    this.error = undefined;
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    let rest = "";
    for (let read; !(read = await reader.read()).done;) {
      const events = (rest + read.value).split("\n\n");
      rest = events.pop();
      for (const event of events)
        if (event.startsWith("data: {")) this.#take(JSON.parse(event.slice(6)));
      if (events.includes("data: [DONE]")) return;
      this.#changed();
    }
    throw new Error("The reply was cut off.");
  }

  #take(chunk) {
    const { type, toolCallId } = chunk;
    if (type === "start" && chunk.messageId)
      this.messages.push({ id: chunk.messageId, role: "assistant", parts: [] });
    const { parts } = this.messages.at(-1);
    const call = parts.find((part) => toolCallId && part.toolCallId === toolCallId);
    const state = type.replace("tool-", "");
    if (type === "start-step") parts.push({ type: "step-start" });
    if (type === "text-start") parts.push({ type: "text", text: "" });
    if (type === "text-delta") parts.at(-1).text += chunk.delta;
    if (type === "tool-input-available")
      this.#showCall(parts, call, chunk);
    if (type === "tool-approval-request")
      Object.assign(call, {
        state: "approval-requested",
        approval: { id: chunk.approvalId, requestReason: chunk.reason },
      });
    if (type === "tool-approval-response") {
      const { approval } = parts.find((part) => part.approval?.id === chunk.approvalId);
      Object.assign(approval, { approved: chunk.approved, reason: chunk.reason });
    }
    if (ENDED.includes(state))
      Object.assign(call, { state, output: chunk.output, errorText: chunk.errorText });
    if (type === "error") this.error = chunk.errorText;
  }

  // A call is sent again when its arguments have changed, such as by an edit.
  #showCall(parts, call, { toolName, toolCallId, input, providerMetadata }) {
    const part = { type: `tool-${toolName}`, toolCallId, state: "input-available", input };
    if (call) Object.assign(call, part);
    else parts.push({ ...part, callProviderMetadata: providerMetadata });
  }

  #changed() {
    sessionStorage.setItem("chat", JSON.stringify({ id: this.id, messages: this.messages }));
    this.onChange();
  }
}
