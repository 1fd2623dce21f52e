import { SaysoError, connect, defineTool } from "/sayso/sayso.js";
import { Chat } from "./chat.js";

const dollars = (amount) => amount.toLocaleString("en-US", { style: "currency", currency: "USD" });
const statement = async () => (await fetch("/api/account")).json();

const browserTransfer = defineTool({
  name: "browser_transfer",
  description: "Send dollars from the user's browser.",
  inputSchema: {
    type: "object",
    properties: { amount: { type: "number", minimum: 0.01 }, to: { type: "string" } },
    required: ["amount", "to"],
  },
  resumable: true,
  async execute({ amount, to }, ctx) {
    if (amount > 1000) {
      // Entered again after the answer, it must ask the same question: so the balance is kept.
      const balance = await ctx.once("balance", async () => (await statement()).balance);
      const metadata = { "balance after": dollars(balance - amount) };
      await ctx.requestApproval({ message: `Send ${dollars(amount)} to ${to}?`, metadata });
    }
    const response = await fetch("/api/transfers", {
      method: "POST",
      headers: { "content-type": "application/json" },
      body: JSON.stringify({ amount, to, reference: ctx.idempotencyKey }),
    });
    // After a server's or a proxy's error, the money may have moved all the same.
    if (response.status >= 500) throw new SaysoError(`HTTP ${response.status}`, "unknown");
    if (!response.ok) throw new Error((await response.json()).detail);
    return response.json();
  },
});

const chat = new Chat("/api/chat", {
  tools: () => sayso.tools(),
  onChange: render,
  onIdle: showAccount,
});
const sayso = connect({
  token: async () => (await fetch(`/api/chats/${chat.id}/token`, { method: "POST" })).json(),
  tools: [browserTransfer],
});
document.querySelector("sayso-approvals").client = sayso;
sayso.addEventListener("resume", () => chat.resume());
sayso.addEventListener("change", render);

const STATES = {
  "input-available": "not done yet",
  "approval-requested": "waiting for approval",
  "approval-responded": "not done yet",
  "output-available": "done",
  "output-denied": "not approved",
  "output-error": "no result",
};

// An approved call keeps its state in the chat while it waits for something else, such as a pause.
function stateOf({ state, toolCallId }) {
  const isAsking = sayso.requests.some((request) => request.toolCallId === toolCallId);
  return STATES[state === "approval-requested" && !isAsking ? "approval-responded" : state];
}

function node(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

function render() {
  const shown = chat.messages.flatMap(({ role, parts }) =>
    parts.flatMap((part) => {
      if (part.type === "text") return node("p", role, part.text);
      if (!part.toolCallId) return [];
      return node(
        "p",
        `tool ${part.state}`,
        node("code", "", part.type.slice(5)),
        stateOf(part),
      );
    }),
  );
  if (chat.error) shown.push(node("p", "assistant problem", chat.error));
  document.querySelector("#messages").replaceChildren(...shown);
  scrollDown();
}

function scrollDown() {
  const scroller = document.querySelector("#scroller");
  scroller.scrollTop = scroller.scrollHeight;
}

async function showAccount() {
  const { balance, transfers } = await statement();
  document.querySelector("#balance").textContent = dollars(balance);
  const rows = transfers.map(({ to, via, amount }) =>
    node("li", "", node("span", "", to, node("small", "", via)), `−${dollars(amount)}`),
  );
  document.querySelector("#transfers").replaceChildren(...rows);
}

document.querySelector("form").onsubmit = (event) => {
  event.preventDefault();
  chat.send(event.target.text.value);
  event.target.reset();
};
for (const button of document.querySelectorAll("#examples button")) {
  button.onclick = () => chat.send(button.textContent);
}
render();
showAccount();
chat.resume(); // a request may have been decided while this page was closed
