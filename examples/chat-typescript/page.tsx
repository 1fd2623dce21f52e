// The chat's page, on `useChat`.

import { useChat } from "@ai-sdk/react";
import { isToolUIPart, lastAssistantMessageIsCompleteWithApprovalResponses } from "ai";
import { useEffect, useState } from "react";
import { createRoot } from "react-dom/client";

function Chat() {
  const [text, setText] = useState("Send $250 to Bob");
  const { id, messages, status, error, sendMessage, addToolApprovalResponse } = useChat({
    sendAutomaticallyWhen: lastAssistantMessageIsCompleteWithApprovalResponses,
  });
  const hasCall = (state: string) =>
    messages.at(-1)?.parts.some((part) => isToolUIPart(part) && part.state === state);
  const isUnsent = status === "error" && hasCall("approval-responded"); // an answer's post failed
  const isHeld = isUnsent || hasCall("approval-requested");
  const isBusy = status === "submitted" || status === "streaming";

  // Once the inbox has answered, sending the same messages again makes the chat go on. That
  // also repeats a failed post, and never runs a call twice.
  useEffect(() => {
    if (!isHeld || isBusy) return;
    const stop = new AbortController();
    const timer = setInterval(async () => {
      const pending = await fetch(`/api/chat/${id}/pending`, { signal: stop.signal })
        .then((reply) => reply.json())
        .catch(() => undefined);
      if (pending === 0 || isUnsent) sendMessage();
    }, 1000);
    return () => {
      clearInterval(timer);
      stop.abort();
    };
  }, [id, isHeld, isUnsent, isBusy, sendMessage]);

  return (
    <>
      {messages.map((message) =>
        message.parts.map((part, at) => {
          const key = `${message.id}-${at}`;
          if (part.type === "text") {
            return (
              <p key={key} className={message.role}>
                {part.text}
              </p>
            );
          }
          if (!isToolUIPart(part) || part.state !== "approval-requested") return null;
          const cancel = () => addToolApprovalResponse({ id: part.approval.id, approved: false });
          return (
            <p key={key} className="held">
              This transfer waits for an answer in Sayso's inbox.
              <button type="button" disabled={isBusy} onClick={cancel}>
                Cancel
              </button>
            </p>
          );
        }),
      )}
      {error && <p role="alert">The chat failed: {error.message}</p>}
      <form
        onSubmit={(event) => {
          event.preventDefault();
          sendMessage({ text });
          setText("");
        }}
      >
        <input
          aria-label="Message"
          value={text}
          onChange={(event) => setText(event.target.value)}
        />
        <button type="submit" disabled={isHeld || isBusy || !text.trim()}>
          Send
        </button>
      </form>
    </>
  );
}

createRoot(document.querySelector("#chat") as Element).render(<Chat />);
