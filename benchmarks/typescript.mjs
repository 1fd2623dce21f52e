// The agent's side of typescript.py. It prints its figures as JSON.

import { subscribe } from "node:diagnostics_channel";
import { setTimeout } from "node:timers/promises";
import { Gate } from "../clients/typescript/dist/index.js";

const { SAYSO_URL, SAYSO_TOKEN, APPROVER_TOKEN } = process.env;
const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

async function allowed(rounds) {
  const pay = new Gate().tool({ name: "pay", ask: false, execute: () => "sent" });
  const headers = { Authorization: `Bearer ${SAYSO_TOKEN}`, "Content-Type": "application/json" };
  const post = async (path, body) => {
    const options = { method: "POST", headers, body: JSON.stringify(body) };
    return (await fetch(`${SAYSO_URL}/api/v1${path}`, options)).json();
  };
  const bare = async (args) => {
    const runId = crypto.randomUUID();
    const { id } = await post("/calls", { name: "pay", arguments: args, ask: false, runId });
    return (await post(`/calls/${id}/finish`, { runId, result: "sent" })).result;
  };
  const contenders = [bare, pay].map((call) => ({ call, times: [] }));
  for (let round = -200; round < rounds; round++) {
    for (const { call, times } of round % 2 ? contenders : contenders.toReversed()) {
      const start = performance.now();
      if ((await call({ amount: round })) !== "sent") throw new Error("The call did not run.");
      if (round >= 0) times.push(performance.now() - start);
    }
  }
  return contenders.map(({ times }) => median(times));
}

async function waiting(count) {
  const sockets = [];
  subscribe("undici:client:connected", ({ socket }) => sockets.push(socket));
  let requests = 0;
  subscribe("undici:request:create", () => requests++);

  const pay = new Gate().tool({ name: "pay", ask: true, execute: ({ amount }) => amount });
  const results = Promise.all(Array.from({ length: count }, (_, amount) => pay({ amount })));
  // Node.js keeps a connection for a few seconds after its last request.
  for (let before = -1; before !== requests; await setTimeout(10_000)) before = requests;
  const open = sockets.filter((socket) => !socket.destroyed).length;

  const approver = new Gate({ token: APPROVER_TOKEN });
  const pending = await approver.pending();
  for (const { id } of pending) await approver.decide(id, { verdict: "approve" });
  return [pending.length, open, new Set(await results).size];
}

const [part, size] = process.argv.slice(2);
console.log(JSON.stringify(await { allowed, waiting }[part](Number(size))));
