import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";
import { Agent, hostedMcpTool, Runner, RunState, setTracingDisabled, tool } from "@openai/agents";
import {
  assistantMessage,
  functionCall,
  modelResponder,
  ScriptedModel,
} from "@openai/agents/testing";
import { contextOf, gateTools } from "@sayso/client/openai-agents";
import { z } from "zod";
import { contract, type Driver, Job, pay, textOf } from "./support/contract.ts";
import { answer, calls, newGate, states } from "./support/server.ts";

setTracingDisabled(true);
const runner = new Runner({ tracingDisabled: true });

function scripted(script: (input: any[]) => any[]) {
  const step = modelResponder(({ request }) => script([request.input].flat()));
  return new ScriptedModel(Array(9).fill(step));
}

function modelOf(job: Job) {
  return scripted((input) => {
    const results = input.filter((item) => item.type === "function_call_result");
    job.told = JSON.stringify(results.map((item) => item.output));
    const turn = job.turns.find(([use]) => !results.some((item) => item.callId === use!.id));
    const uses = turn?.map((use) => functionCall(use.name, textOf(use), { callId: use.id }));
    return uses ?? [assistantMessage("done")];
  });
}

function gatedOf(job: Job) {
  const define = (name: string, shape: z.ZodRawShape, needsApproval = false) => {
    const execute = (args: any) =>
      job.act([name, ...Object.keys(shape).map((key) => args[key])].join(" "));
    return tool({ name, description: name, parameters: z.object(shape), needsApproval, execute });
  };
  const tools = [
    define("pay", { amount: z.number(), to: z.string() }),
    define("note", { text: z.string() }),
    define("wipe", { table: z.string() }, true),
  ];
  return gateTools(job.gate, tools, { pause: job.pause, tools: { pay: job.pay } });
}

function driver(stream: boolean): Driver {
  return async (job, resuming) => {
    const { tools, resume } = gatedOf(job);
    const agent = new Agent({ name: "main", model: modelOf(job), tools });
    const state = resuming ? await RunState.fromString(agent, job.saved) : undefined;
    if (state) await resume(state);
    for (let input = state ?? "go"; ; ) {
      const result: any = await runner.run(agent, input, { stream, signal: job.signal } as any);
      await result.completed;
      if (!result.interruptions.length) return "done";
      job.saved = result.state.toString();
      if ((await resume(result.state)).pending.length) return "paused";
      input = result.state;
    }
  };
}

contract("run", driver(false));
contract("a streamed run", driver(true));

test("approving in the SDK's state approves nothing", async () => {
  const job = new Job([[pay(9)]], true);
  job.gate = newGate({ wait: 0 });
  const agent = new Agent({ name: "main", model: modelOf(job), tools: gatedOf(job).tools });
  const { state, interruptions } = await runner.run(agent, "go");
  state.approve(interruptions[0]!, { alwaysApprove: true });
  await runner.run(agent, state);
  assert.deepEqual([job.effects, await states()], [[], ["cancelled"]]);
});

test("a nested agent's tool pauses the outer run", async () => {
  const job = new Job([[pay(9)]], true);
  const { tools, resume } = gatedOf(job);
  const helper = new Agent({ name: "helper", model: modelOf(job), tools }).asTool({
    toolDescription: "Pays",
  });
  assert.throws(() => gateTools(job.gate, [helper]), /gate its own tools/);
  const outer = new Job([[{ name: "helper", arguments: { input: "go" }, id: "h0" }]], true);
  const agent = new Agent({ name: "main", model: modelOf(outer), tools: [helper] });
  const state = await RunState.fromString(agent, `${(await runner.run(agent, "go")).state}`);
  await answer("approve", { arguments: { amount: 5 } });
  assert.deepEqual(await resume(state), { pending: [] });
  assert.deepEqual(
    [(await runner.run(agent, state)).finalOutput, job.effects],
    ["done", ["pay 5 bob"]],
  );
});

test("a tool's timeout starts after the wait, and gives unknown", async () => {
  const slow = tool({
    name: "pay",
    description: "Pays",
    parameters: z.object({ amount: z.number(), to: z.string() }),
    timeoutMs: 1,
    execute: (_, __, details) =>
      once(details!.signal!, "abort").then(() => details!.signal!.throwIfAborted()),
  });
  const job = new Job([[pay(9)]], false);
  const agent = new Agent({
    name: "main",
    model: modelOf(job),
    tools: gateTools(job.gate, [slow]).tools,
  });
  await Promise.all([runner.run(agent, "go"), answer("approve")]);
  assert.deepEqual(await states(), ["unknown"]);
  assert.match(job.told, /Do not call it again/);
});

test("a tool asks in mid-run", async () => {
  const asking = tool({
    name: "pay",
    description: "Pays",
    parameters: z.object({ amount: z.number(), to: z.string() }),
    execute: async ({ to }, _, details) =>
      (await contextOf(details).requestApproval("To whom?", { payload: to })).payload,
  });
  const job = new Job([[pay(9)]], false);
  const { tools } = gateTools(job.gate, [asking], { tools: { pay: { ask: false } } });
  const agent = new Agent({ name: "main", model: modelOf(job), tools });
  await Promise.all([runner.run(agent, "go"), answer("approve", { payload: "eve" })]);
  assert.match(job.told, /eve/);
});

const shop = { serverLabel: "shop", serverUrl: "https://shop.invalid" };

function item(type: string, data: { id?: string; [name: string]: unknown }, output?: string) {
  const providerData = { type, server_label: "shop", name: "refund", ...data };
  return { type: "hosted_tool_call", id: data.id ?? type, name: type, output, providerData };
}

test("a hosted MCP server must ask about every tool, and only Sayso answers", () => {
  const { tools } = gateTools(newGate(), [hostedMcpTool(shop)]);
  assert.equal((tools[0] as any).providerData.require_approval, "always");
  const onApproval = async () => ({ approve: true });
  const answering = hostedMcpTool({ ...shop, requireApproval: "always", onApproval });
  assert.throws(() => gateTools(newGate(), [answering]), /Remove its onApproval/);
});

for (const verdict of ["approve", "deny"] as const) {
  test(`a hosted MCP tool is told to ${verdict}, and gets no second yes`, async () => {
    const heard: boolean[] = [];
    const model = scripted((input) => {
      const reply = input.find((each) => each.name === "mcp_approval_response")?.providerData;
      if (!reply) return [item("mcp_approval_request", { id: "mcpr_1", arguments: '{"order":7}' })];
      heard.push(reply.approve);
      const ran = item("mcp_call", { approval_request_id: "mcpr_1" }, "refunded");
      return [...(reply.approve ? [ran] : []), assistantMessage("done")];
    });
    const { tools, record, resume } = gateTools(newGate(), [hostedMcpTool(shop)], { pause: true });
    const agent = new Agent({ name: "main", model, tools });
    const paused = await runner.run(agent, "go");
    await record(paused);
    const request = await answer(verdict);
    assert.deepEqual(
      [request.server, request.arguments, request.editable],
      ["shop", { order: 7 }, false],
    );
    for (const saved of Array(2).fill(`${paused.state}`)) {
      const state = await RunState.fromString(agent, saved);
      await resume(state);
      await record(await runner.run(agent, state));
    }
    assert.deepEqual(heard, [verdict === "approve", false]);
    assert.equal((await calls())[0].result, verdict === "approve" ? "refunded" : null);
  });
}

test("hosted calls that are answered apart each get their yes, and their own ending", async () => {
  const errors = {
    mcpr_1: { type: "http_error", code: 504 },
    mcpr_2: { type: "mcp_tool_execution_error", content: "no such order" },
  };
  const heard: boolean[] = [];
  const model = scripted((input) => {
    const replies = input.filter((each) => each.name === "mcp_approval_response");
    heard.push(...replies.map((each) => each.providerData.approve));
    const items = Object.entries(errors).map(([id, error]) =>
      replies.length
        ? item("mcp_call", { id: `ran_${id}`, approval_request_id: id, error })
        : item("mcp_approval_request", { id, arguments: JSON.stringify({ id }) }),
    );
    return replies.length ? [...items, assistantMessage("done")] : items;
  });
  const { tools, record, resume } = gateTools(newGate(), [hostedMcpTool(shop)], { pause: true });
  const agent = new Agent({ name: "main", model, tools });
  const paused = await runner.run(agent, "go");
  await record(paused);
  for (const left of [1, 0]) {
    await answer("approve");
    const state = await RunState.fromString(agent, `${paused.state}`);
    assert.equal((await resume(state)).pending.length, left);
    if (!left) await record(await runner.run(agent, state));
  }
  assert.deepEqual(heard, [true, true]);
  assert.deepEqual(await states(), ["unknown", "failed"]);
});
