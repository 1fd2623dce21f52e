// An agent on the TypeScript client. Its successor retries what it left, under the same keys.

import { createHash } from "node:crypto";
import { constants, openSync, readFileSync, writeSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

const { client, url, token, pipe, folder, seed, lease, lanes, allLanes } = JSON.parse(
  process.env.CAMPAIGN,
);
const { Gate, Conflict, LedgerError } = await import(client);
const log = openSync(pipe, "w");
const gate = new Gate({ url, token, lease, retry: 2 });
const OPEN = ["pending", "approved", "running"];

function note(is, fields) {
  writeSync(log, `${JSON.stringify({ is, pid: process.pid, ...fields })}\n`);
}

for (const name of ["pay", "refund", "restock"]) {
  gate.tool({
    name,
    input: { type: "object" },
    expires: 30,
    idempotent: name === "restock",
    guards: name === "refund" ? [({ args }) => args.amount !== 13] : [],
    async execute(args, { callId, tenant = null }) {
      await sleep(100); // so that some faults come just before the effect, and some just after
      note("effect", { call: callId, tool: name, step: "act", args, payload: null, tenant });
      await sleep(100);
      return args.amount;
    },
  });
}

function orderNumbered(order) {
  const dice = createHash("sha256").update(`${seed} order ${order}`).digest();
  const amount = 1 + (dice.readUInt16BE(0) % (dice[2] % 2 ? 100 : 1000));
  return {
    tool: ["pay", "pay", "refund", "restock"][dice[3] % 4],
    args: { order, amount, to: dice[4] < 5 ? "mallory" : `payee ${dice[5]}`, memo: "café 😀" },
    user: "uma",
    tenant: [null, null, "acme", "globex"][dice[6] % 4],
  };
}

/** Asks until the call has ended, and then once more, which must not run it again. */
async function seeThrough(number) {
  const order = orderNumbered(number);
  const { tool, args, user, tenant } = order;
  const options = { key: `order ${number}`, user, tenant: tenant ?? undefined, wait: 1 };
  const giveUp = Date.now() + 20_000;
  for (let endings = 0; endings < 2 && Date.now() < giveUp; ) {
    try {
      note("asking", { ...order, way: "key" });
      const outcome = await gate.run(tool, args, options);
      const { callId: call, state, request } = outcome;
      const value = state === "succeeded" ? outcome.value : null;
      note("told", { call, order: number, tenant, state, request: request?.id ?? null, value });
      if (OPEN.includes(state)) await sleep(100);
      else endings += 1;
      if (endings === 2 && state === "succeeded") note("round", { way: "typescript" });
    } catch (error) {
      if (!(error instanceof LedgerError || error instanceof Conflict)) throw error;
      note("error", { text: error.message.slice(0, 300) });
      await sleep(100);
    }
  }
}

async function work(lane) {
  const progress = openSync(`${folder}/lane-${lane}`, constants.O_RDWR | constants.O_CREAT);
  for (let begun = Number(readFileSync(progress, "utf8")) || 1; ; begun += 1) {
    writeSync(progress, String(begun), 0);
    await seeThrough(begun * allLanes + lane);
    await sleep(3000);
  }
}

process.on("uncaughtException", (error) => {
  note("crash", { text: String(error.stack).slice(0, 1800) });
  process.exit(1);
});
await Promise.all(lanes.map(work));
