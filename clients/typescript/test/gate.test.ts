import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import * as sayso from "@sayso/client";
import { z } from "zod";
import {
  ana,
  answer,
  api,
  asked,
  calls,
  chat,
  eventually,
  folder,
  kill,
  newGate,
  rule,
  setPolicy,
  start,
  states,
  token,
  url,
} from "./support/server.ts";

const input = z.object({ amount: z.number(), to: z.string().default("bob") });
type Args = z.output<typeof input>;

function bank(
  options: Partial<sayso.Tool<Args, unknown, z.input<typeof input>>> = {},
  gate = newGate(),
) {
  const ran: unknown[] = [];
  const execute = (args: Args) => {
    ran.push(args);
    return `sent ${args.amount}`;
  };
  return { gate, ran, pay: gate.tool({ name: "pay", input, execute, ...options }) };
}

/** A `fetch` that notes each request's route, and lets `spoil` break its reply. */
function spy(spoil?: (route: string) => void) {
  const routes: string[] = [];
  const noting: typeof fetch = async (address, init) => {
    const route = `${address}`.replace(/.*\/api\/v1/, "").replace(/calls\/\w{16,}/, "calls/ID");
    routes.push(route);
    const reply = await fetch(address, init);
    spoil?.(route);
    return reply;
  };
  return { routes, fetch: noting };
}

// Asking

test("a held call runs with a person's edit, and has a receipt", async () => {
  const { pay, ran } = bank({ ask: true, summary: "Send {amount} to {to}" });
  const [value, request] = await Promise.all([
    pay({ amount: 50 }),
    answer("approve", { arguments: { amount: 9 } }),
  ]);
  assert.deepEqual(
    [value, ran, request.summary],
    ["sent 9", [{ amount: 9, to: "bob" }], "Send 50 to bob"],
  );
  assert.equal((await api(`/calls/${request.callId}/receipt`)).state, "succeeded");
});

test("an allowed call takes two requests", async () => {
  const { routes, fetch } = spy();
  assert.equal(
    await bank({ ask: false, guards: [() => true] }, newGate({ fetch })).pay({ amount: 1 }),
    "sent 1",
  );
  assert.deepEqual(routes, ["/calls", "/calls/ID/finish"]);
});

test("each ending has its own error", async () => {
  const { pay, ran } = bank();
  const denied = assert.rejects(pay({ amount: 1 }), { name: "Denied", by: "ana", reason: "no" });
  await Promise.all([denied, answer("deny", { reason: "no" })]);
  await assert.rejects(pay({ amount: 2 }, { wait: 0 }), sayso.Pending);
  await assert.rejects(bank({ expires: 0.2 }).pay({ amount: 3 }), sayso.Expired);
  await assert.rejects(pay({ amount: "x" } as never), { name: "Blocked", message: /amount/ });
  await assert.rejects(bank({}, newGate({ token: "wrong" })).pay({ amount: 1 }), sayso.Forbidden);
  assert.match((await newGate().run("missing")).message, /missing did not run: There is no tool/);
  assert.deepEqual(ran, []);
});

test("a call that is sent back is denied, with the server's text for the model", async () => {
  const message = /Revise the call.*Their note: at most 10/;
  const sentBack = assert.rejects(bank().pay({ amount: 90 }), { name: "Denied", message });
  await Promise.all([sentBack, answer("revise", { reason: "at most 10" })]);
});

test("a key finds its call again, and another gate resumes it once", async () => {
  const [here, there] = [bank(), bank()];
  const held = await here.gate.run("pay", '{"amount": 5}', { key: "c1" });
  assert.equal((await here.gate.run("pay", { amount: 5 }, { key: "c1" })).callId, held.callId);
  assert.equal((await there.gate.resume(held.callId)).state, "pending");
  await answer("approve");
  assert.equal((await there.gate.resume(held.callId)).value, "sent 5");
  assert.equal(await here.pay({ amount: 5 }, { key: "c1" }), "sent 5");
  assert.deepEqual([here.ran.length, there.ran.length], [0, 1]);
});

test("a tool's error reaches its caller, and is Failed for a later one", async () => {
  const error = new RangeError("no such account");
  const { pay } = bank({ ask: false, execute: () => Promise.reject(error) });
  await assert.rejects(pay({ amount: 1 }, { key: "k" }), (thrown) => thrown === error);
  await assert.rejects(pay({ amount: 1 }, { key: "k" }), {
    name: "Failed",
    message: /no such account/,
  });
});

test("an unknown outcome runs again only if the tool is idempotent", async () => {
  for (const idempotent of [false, true]) {
    let runs = 0;
    const execute = () => (runs++ ? "sent" : Promise.reject(new sayso.OutcomeUnknown("timeout")));
    const { gate } = bank({ ask: false, idempotent, execute });
    const first = await gate.run("pay", { amount: 1 });
    assert.throws(() => first.value, sayso.OutcomeUnknown);
    assert.equal((await gate.resume(first.callId)).state, idempotent ? "succeeded" : "unknown");
  }
});

test("a scope's tenant and context reach ask, the card and the tool", async () => {
  const ask = ({ args, context }: sayso.ToolCall<Args>) =>
    args.amount > Number(context.limit) && { reason: "Over the limit" };
  const { gate } = bank({ ask, execute: (_, { tenant, context }) => [tenant, context] });
  const acme = gate.scope({ tenant: "acme", context: { limit: 10 } });
  assert.deepEqual((await acme.run("pay", { amount: 1 })).value, ["acme", { limit: 10 }]);
  const { callId, request } = await acme.run("pay", { amount: 11 });
  assert.deepEqual([request?.tenant, request?.background?.context], ["acme", { limit: 10 }]);
  assert.match(request!.reason, /Over the limit/);
  await assert.rejects(gate.scope({ tenant: "other" }).resume(callId), sayso.NotFound);
  await assert.rejects(acme.scope({ user: "eve" }).resume(callId), sayso.NotFound);
  await answer("approve");
  assert.deepEqual((await gate.resume(callId)).value, ["acme", { limit: 10 }]);
});

test("an ask that forgets to return leaves the call to admins", async () => {
  const { request } = await bank({ ask: (() => {}) as never }).gate.run("pay", { amount: 1 });
  assert.match(request!.reason, /ask failed/);
  assert.match(JSON.stringify(request!.requirements), /sayso-admins/);
});

// Checks

test("guards run before asking and before running, and can't change the call", async () => {
  const seen: string[] = [];
  const early = ({ args }: sayso.ToolCall<Args>) => {
    seen.push("early");
    args.amount = 0;
  };
  const late = { name: "late", beforeAsking: false, check: () => void seen.push("late") };
  const { pay } = bank({ guards: [early, late] });
  assert.equal((await Promise.all([pay({ amount: 5 }), answer("approve")]))[0], "sent 5");
  assert.deepEqual(seen, ["early", "early", "late"]);
  const refusing = bank({ ask: false, guards: [{ ...late, check: () => "frozen" }] });
  await assert.rejects(refusing.pay({ amount: 1 }), { name: "Blocked", reason: "frozen" });
  const broken = bank({ guards: [() => Promise.reject(new Error("down"))] });
  await assert.rejects(broken.pay({ amount: 1 }), {
    name: "Blocked",
    message: /failed: Error: down/,
  });
});

test("a new version, schema or preview asks again", async () => {
  const old = { version: 1, preview: () => "100 left" };
  const changes = [
    { version: 2 },
    { input: input.extend({ to: z.string().max(9).default("bob") }) },
    { preview: () => "5 left" },
  ];
  for (const [amount, change] of changes.entries()) {
    const { callId } = await bank(old).gate.run("pay", { amount });
    await answer("approve");
    const { gate, ran } = bank({ ...old, ...change });
    assert.match(
      (await gate.resume(callId)).message,
      /approved again because .*(version|schema|preview) changed/,
    );
    assert.deepEqual(ran, []);
    await answer("approve");
    assert.equal((await gate.resume(callId)).state, "succeeded");
  }
});

test("previews of every kind reach the card without their secrets", async () => {
  const to = "FAKE-1";
  const previews = [
    { text: `to ${to}` },
    { json: { to } },
    { table: { columns: ["to"], rows: [[to]] } },
    { diffs: [{ name: "a", before: "x\n", after: `${to}\n` }] },
  ];
  const kinds = new Set();
  for (const shown of previews) {
    const { pay, ran } = bank({ secret: ["to"], preview: () => shown });
    const [, request] = await Promise.all([pay({ amount: 1, to }), answer("approve")]);
    assert.deepEqual(ran, [{ amount: 1, to }]);
    kinds.add(request.details!.type);
  }
  assert.equal(kinds.size, 4);
  assert(!JSON.stringify(await calls()).includes(to));
  const free = bank({ ask: false, preview: () => assert.fail("nobody would see it") });
  assert.equal(await free.pay({ amount: 1 }), "sent 1");
});

test("a value is converted once, and a random default keeps its approved value", async () => {
  const pay = newGate().tool({
    name: "pay",
    input: z.object({
      cents: z.number().transform((n) => n * 100),
      id: z.string().default(() => crypto.randomUUID()),
    }),
    execute: (args) => args,
  });
  const [value, request] = await Promise.all([pay({ cents: 2 }), answer("approve")]);
  assert.deepEqual(value, { cents: 200, id: request.arguments.id });
});

test("the server checks a JSON Schema", async () => {
  const { pay } = bank({ ask: false, input: { type: "object", required: ["to"] } });
  await assert.rejects(pay({ amount: 1 }), { name: "Blocked", message: /to/ });
  assert.equal(await pay({ amount: 1, to: "eve" }), "sent 1");
});

// While the tool runs

test("a tool asks in mid-run, and gets a payload or a denial", async () => {
  const { pay } = bank({
    ask: false,
    execute: async (_, context) =>
      (await context.requestApproval("How many?", { payload: { days: 1 } })).payload.days,
  });
  const running = pay({ amount: 1 });
  const huge = '{"verdict": "approve", "payload": {"days": 7000000000000000003}}';
  await api(`/requests/${(await asked()).id}/decision`, huge);
  const again = await answer("approve", { payload: { days: 3 } });
  assert.deepEqual([await running, again.message], [3, "How many?"]);
  assert.match(`${again.changes}`, /2\^53/);
  await Promise.all([assert.rejects(pay({ amount: 2 }), sayso.Denied), answer("deny")]);
});

test("a run renews its lease, and its signal tells it of a cancellation", async () => {
  const { routes, fetch } = spy();
  const execute = async (_: Args, { signal }: sayso.Context) => {
    await once(signal, "abort");
    signal.throwIfAborted();
  };
  const running = bank({ ask: false, execute }, newGate({ fetch, lease: 3 })).gate.run("pay", {
    amount: 1,
  });
  await eventually(() => routes.includes("/calls/ID/renew"));
  await ana().cancel((await calls())[0].id);
  assert.equal((await running).state, "unknown");
});

test("aborting withdraws a call, unless it has a key or has started", async () => {
  for (const key of [undefined, "k"]) {
    const stop = new AbortController();
    const running = bank().pay({ amount: 1 }, { key, signal: stop.signal });
    await asked();
    stop.abort();
    await assert.rejects(running, { name: "AbortError" });
  }
  const stop = new AbortController();
  const execute = (_: Args, { signal }: sayso.Context) => {
    stop.abort();
    signal.throwIfAborted();
  };
  await assert.rejects(bank({ ask: false, execute }).pay({ amount: 2 }, { signal: stop.signal }), {
    name: "AbortError",
  });
  assert.deepEqual(await states(), ["cancelled", "pending", "unknown"]);
});

test("a caller that leaves while its call is claimed runs nothing", async () => {
  const stop = new AbortController();
  const { pay, ran } = bank({ ask: false }, newGate(spy(() => stop.abort())));
  await assert.rejects(pay({ amount: 1 }, { signal: stop.signal }), { name: "AbortError" });
  assert.deepEqual([ran, await states()], [[], ["cancelled"]]);
});

test("waiting calls share one stream", async () => {
  const { routes, fetch } = spy();
  const { pay } = bank({}, newGate({ fetch }));
  const running = Promise.all(Array.from({ length: 30 }, (_, amount) => pay({ amount })));
  await eventually(async () => (await ana().pending()).length === 30);
  await eventually(() => routes.filter((route) => route === "/calls/ID").length >= 30);
  assert.equal(routes.filter((route) => route === "/events").length, 1);
  for (const { id } of await ana().pending()) await ana().decide(id, { verdict: "approve" });
  assert.equal(new Set(await running).size, 30);
});

// Bad input

test("a value that JSON would change is refused before the hold", async () => {
  const echo = newGate().tool({ name: "echo", execute: () => assert.fail("it ran") });
  const loop: Record<string, unknown> = {};
  loop.loop = loop;
  const values = [
    NaN,
    Infinity,
    2 ** 53,
    -1e30,
    [undefined],
    new Date(NaN),
    new Map(),
    new Uint8Array(1),
    () => {},
    Symbol(),
    loop,
  ];
  for (const x of values)
    await assert.rejects(echo({ x }), { name: "Blocked", message: /arguments\.x/ });
  for (const args of ['{"x": 9007199254740993}', "{", "[]", null]) {
    await assert.rejects(echo(args as never), sayso.Blocked);
  }
  await assert.rejects(echo({}, { context: { x: NaN } }), sayso.InvalidInput);
  assert.deepEqual(await ana().pending(), []);
});

test("a BigInt keeps every digit, a Date its time, and undefined is left out", async () => {
  const [id, at] = [7000000000000000003n, new Date("2030-01-02T03:04:05Z")];
  const book = newGate().tool({
    name: "book",
    input: z.object({ id: z.coerce.bigint(), at: z.coerce.date(), note: z.string().optional() }),
    execute: (args) => args,
  });
  const [value, request] = await Promise.all([
    book({ id, at, note: undefined }),
    answer("approve"),
  ]);
  const shown = { id: "7000000000000000003", at: at.toISOString() };
  assert.deepEqual(
    [value, request.arguments, (await calls())[0].result],
    [{ id, at }, shown, shown],
  );
});

test("an edit that JavaScript would round is undone, and people are asked again", async () => {
  const { gate, ran } = bank();
  const { callId, request } = await gate.run("pay", { amount: 1 });
  const edit = '{"verdict": "approve", "arguments": {"amount": 7000000000000000003}}';
  await api(`/requests/${request!.id}/decision`, edit);
  const again = await gate.resume(callId);
  assert.deepEqual([again.state, again.arguments.amount, ran], ["pending", 1, []]);
  assert.match(again.message, /2\^53/);
});

test("another language's large integers keep their digits in requests and results", async () => {
  const digits = "7000000000000000003";
  const post = async (path: string, body: string): Promise<any> => {
    const headers = { Authorization: `Bearer ${token}`, "Content-Type": "application/json" };
    return (await fetch(`${url}/api/v1${path}`, { method: "POST", headers, body })).json();
  };
  const args = `{"amount": ${digits}, "rate": 0.1234567890123456, "to": "\\" ${digits}"}`;
  const scope = `"chatId": "${chat}", "user": "user-of-${chat}"`;
  const { id } = await post("/calls", `{"name": "pay", ${scope}, "arguments": ${args}}`);
  const shown = { amount: digits, rate: 0.1234567890123456, to: `" ${digits}` };
  assert.deepEqual((await answer("approve")).arguments, shown);
  await post(`/calls/${id}/claim`, '{"runId": "other-language"}');
  await post(`/calls/${id}/finish`, `{"runId": "other-language", "result": [-${digits}, 1]}`);
  assert.deepEqual((await bank().gate.resume(id)).value, [`-${digits}`, 1]);
});

test("a result that can't be stored still ends its call", async () => {
  const loop: Record<string, unknown> = {};
  loop.loop = loop;
  for (const result of [loop, undefined, "half \ud800 \0", "x".repeat(33 << 20)]) {
    assert((await bank({ ask: false, execute: () => result }).pay({ amount: 1 })) === result);
  }
  assert.deepEqual(await states(), Array(4).fill("succeeded"));
});

test("mistakes in the set-up are refused", async () => {
  assert.throws(() => new sayso.Gate({ url: "sqlite:///x", token }), /sayso serve --agent/);
  const astray = bank({}, newGate({ url: `${url}/api/v1` }));
  await assert.rejects(astray.pay({ amount: 1 }), /Check that .* is the server's address/);
  assert.throws(() => newGate({ lease: NaN }), sayso.InvalidInput);
  assert.throws(() => bank({ secrets: ["to"] } as never), /unknown option "secrets"/);
  assert.throws(() => bank({}, bank().gate), /already has a pay/);
  await assert.rejects(newGate().resume("../tokens"), sayso.InvalidInput);
  await assert.rejects(bank().pay({ amount: 1 }, { wait: NaN }), sayso.InvalidInput);
});

test("settings may end in a line break, as a file's do", async () => {
  const gate = newGate({ url: `${url}/\r\n`, token: `${token}\r\n` });
  assert.equal(await bank({ ask: false }, gate).pay({ amount: 1 }), "sent 1");
});

// Faults

test("lost replies give neither a second call nor a second run", async () => {
  for (const ask of [false, true]) {
    const lost = new Set();
    const { fetch } = spy((route) => {
      if (!lost.has(route) && lost.add(route)) throw new TypeError("the reply was lost");
    });
    const { pay, ran } = bank({ ask }, newGate({ fetch }));
    await Promise.all([pay({ amount: 1 }), ask && answer("approve")]);
    assert.equal(ran.length, 1);
  }
  assert.deepEqual(await states(), ["succeeded", "succeeded"]);
});

test("a broken policy runs nothing and spends no approval", async () => {
  const { gate, ran } = bank();
  const { callId } = await gate.run("pay", { amount: 1 });
  await answer("approve");
  setPolicy("[[rule");
  await assert.rejects(gate.resume(callId), sayso.PolicyError);
  setPolicy(rule("other", "deny"));
  assert.deepEqual([ran.length, (await gate.resume(callId)).state], [0, "succeeded"]);
});

async function agent(lease = 30) {
  const script = join(import.meta.dirname, "support/agent.ts");
  const env = { SAYSO_URL: url, SAYSO_TOKEN: token };
  const child = spawn(process.execPath, [script, join(folder, chat), `${lease}`], { env });
  await once(child.stdout, "data");
  return (callId: string) => {
    child.stdin.end(callId);
    return text(child.stdout);
  };
}

async function approved(to: string) {
  const { gate } = bank({ input: undefined });
  const { callId } = await gate.run("pay", { to });
  await answer("approve");
  return { gate, callId };
}

test("two processes that resume one approval run the tool once", async () => {
  const { callId } = await approved("bob");
  const agents = await Promise.all([agent(), agent()]);
  const said = await Promise.all(agents.map((resume) => resume(callId)));
  assert.deepEqual(said, ["sent to bob\n", "sent to bob\n"]);
  assert.equal(readFileSync(join(folder, chat), "utf8"), "paid bob\n");
});

test("a killed process gives unknown", async () => {
  const { gate, callId } = await approved("crash");
  await (await agent(2))(callId);
  assert.match((await gate.resume(callId, { wait: 60 })).message, /its outcome is unknown/);
  assert.equal(readFileSync(join(folder, chat), "utf8"), "paid crash\n");
});

test("while the server is away nothing runs, and results and waits outlast it", async () => {
  const waiting = bank().pay({ amount: 1 });
  await asked();
  const finishing = bank(
    { ask: false, execute: () => kill().then(() => "sent") },
    newGate({ retry: 0 }),
  );
  assert.equal(await finishing.pay({ amount: 2 }), "sent");

  const { routes, fetch } = spy();
  const refused = bank({ ask: false }, newGate({ fetch, retry: 1 }));
  await assert.rejects(refused.pay({ amount: 3 }), sayso.LedgerError);
  assert(routes.length <= 6, "the retries did not back off");
  assert.deepEqual(refused.ran, []);

  await start(new URL(url).port);
  await finishing.gate.flush();
  await answer("approve");
  assert.equal(await waiting, "sent 1");
  assert.deepEqual(
    (await calls()).map((call) => call.result),
    ["sent 1", "sent"],
  );
});
