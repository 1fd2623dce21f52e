// A small client for the AI SDK's UI message stream, so that the example needs no build step.
// In React, `useChat` does this.

const ENDED = ["output-available", "output-error", "output-denied"];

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
      return this.#post();
    });
  }

  // Posts the history again if its last reply still has a call that the model has not answered.
  resume() {
    this.#inTurn(() => {
      const last = this.messages.at(-1)?.parts.findLast((part) => part.toolCallId || part.text);
      return last?.toolCallId && this.#post();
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

  async #post() {
    this.error = undefined;
    this.#changed();
    const response = await fetch(this.api, {
      method: "POST",
      headers: { "content-type": "application/json" },
      body: JSON.stringify({ id: this.id, messages: this.messages, tools: this.tools() }),
    });
    if (!response.ok) throw new Error((await response.json()).error.message);
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    let rest = "";
    for (let read; !(read = await reader.read()).done;) {
      const events = (rest + read.value).split("\n\n");
      rest = events.pop();
      for (const event of events)
        if (event.startsWith("data: {")) this.#take(JSON.parse(event.slice(6)));
      this.#changed();
    }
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
