import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { type TestContext, test } from "node:test";
import {
  Agent,
  hostedMcpTool,
  OpenAIProvider,
  Runner,
  RunState,
  setTracingDisabled,
  tool,
  toolSearchTool,
} from "@openai/agents";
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

/**
 * A Responses API with a hosted MCP server, and an agent that uses it. It asks about each call of
 * `endings`, and runs each that gets a new yes. `heard` has those answers.
 */
async function hosting(
  t: TestContext,
  stream: boolean,
  endings: Record<string, object> = { mcpr_1: { output: "refunded" } },
  gate = newGate(),
  search?: Parameters<typeof toolSearchTool>[0],
) {
  const provider = { heard: [] as boolean[], tools: [] as any[], found: [] as any[], status: 200 };
  const call = (id: string) => ({
    server_label: "shop",
    name: "refund",
    arguments: `{"id":"${id}"}`,
  });
  const server = createServer(async (request, reply) => {
    const { input, tools }: any = await json(request);
    const answers = input.filter(
      ({ type, approval_request_id: id }: any) =>
        type === "mcp_approval_response" && !input.some((each: any) => each.id === `ran_${id}`),
    );
    provider.tools = tools;
    provider.found = input.flatMap((each: any) => each.tools ?? []);
    provider.heard.push(...answers.map((each: any) => each.approve));
    const ran = answers
      .filter((each: any) => each.approve)
      .map(({ approval_request_id: id }: any) => {
        return {
          type: "mcp_call",
          id: `ran_${id}`,
          approval_request_id: id,
          ...call(id),
          ...endings[id],
        };
      });
    const done = {
      type: "message",
      status: "completed",
      role: "assistant",
      content: [{ type: "output_text", text: "done" }],
    };
    const output = input.some((each: any) => each.type === "mcp_approval_response")
      ? [...ran, done]
      : Object.keys(endings).map((id) => ({ type: "mcp_approval_request", id, ...call(id) }));
    const searching = {
      type: "tool_search_call",
      id: "ts_1",
      call_id: "call_1",
      execution: "client",
      arguments: { paths: ["shop"] },
    };
    const isLoaded = !search || provider.found.length;
    const response = { id: "resp_1", status: "completed", output: isLoaded ? output : [searching] };
    const event = `data: ${JSON.stringify({ type: "response.completed", response })}\n\n`;
    reply.writeHead(provider.status, { "Content-Type": "application/json", "Retry-After-Ms": 1 });
    reply.end(stream ? event : JSON.stringify(response));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close());
  const baseURL = `http://127.0.0.1:${(server.address() as any).port}`;
  const model = await new OpenAIProvider({ baseURL, apiKey: "test" }).getModel("gpt");
  const own = search
    ? [hostedMcpTool({ ...shop, deferLoading: true }), toolSearchTool(search)]
    : [hostedMcpTool(shop)];
  const { tools, gateModel, resume } = gateTools(gate, own, { pause: true });
  const agent = new Agent({ name: "main", model: gateModel(model), tools });
  const run = async (input: any, options = {}) => {
    const result: any = await runner.run(agent, input, { stream, ...options } as any);
    await result.completed;
    return result;
  };
  const load = (state: object) => RunState.fromString(agent, `${state}`);
  return Object.assign(provider, { model, agent, run, load, resume });
}

test("only Sayso answers for a hosted MCP server", () => {
  const onApproval = async () => ({ approve: true });
  const answering = hostedMcpTool({ ...shop, requireApproval: "always", onApproval });
  assert.throws(() => gateTools(newGate(), [answering]), /Remove its onApproval/);
  assert.throws(() => gateTools(newGate(), []).gateModel("gpt" as never), /not its name/);
});

for (const stream of [false, true]) {
  const kind = stream ? "streamed" : "plain";

  test(`${kind}: a hosted MCP server is refused with a model that is not gated`, async (t) => {
    const provider = await hosting(t, stream);
    provider.agent.model = provider.model;
    await assert.rejects(provider.run("go"), /gateModel/);
    assert.deepEqual(provider.tools, []);
  });

  for (const verdict of ["approve", "deny"] as const) {
    // With a conversation, the provider keeps the history, and is sent only the answer.
    for (const conversationId of [undefined, "conv_1"]) {
      const where = conversationId ? " in a conversation" : "";
      test(`${kind}: a hosted call${where} is told to ${verdict}, and gets no second yes`, async (t) => {
        const provider = await hosting(t, stream);
        const { run, load, resume } = provider;
        const { state } = await run("go", { conversationId });
        const [{ server_url, require_approval }] = provider.tools;
        assert.deepEqual([server_url, require_approval], [shop.serverUrl, "always"]);
        const request = await answer(verdict);
        assert.deepEqual(
          [request.server, request.arguments, request.editable],
          ["shop", { id: "mcpr_1" }, false],
        );
        await resume(state);
        for (const copy of [await load(state), await load(state)]) await run(copy);
        assert.deepEqual(provider.heard, [verdict === "approve", false]);
        assert.equal((await calls())[0].result, verdict === "approve" ? "refunded" : null);
      });
    }
  }

  test(`${kind}: approving in the SDK's state sends the provider no yes`, async (t) => {
    const { run, heard } = await hosting(t, stream, undefined, newGate({ wait: 0 }));
    const { state, interruptions } = await run("go");
    state.approve(interruptions[0]);
    await run(state);
    assert.deepEqual([heard, await states()], [[false], ["cancelled"]]);
  });

  test(`${kind}: after the SDK's approve, a hosted call waits in place`, async (t) => {
    const { run, heard } = await hosting(t, stream);
    const { state, interruptions } = await run("go");
    state.approve(interruptions[0]);
    const [{ history }] = await Promise.all([run(state), answer("approve")]);
    await run([...history, { role: "user", content: "thanks" }]);
    assert.deepEqual([heard, await states()], [[true], ["succeeded"]]);
  });

  test(`${kind}: a request that failed is not repeated with its yes`, async (t) => {
    const provider = await hosting(t, stream);
    const { state } = await provider.run("go");
    await answer("approve");
    await provider.resume(state);
    provider.status = 504;
    await assert.rejects(provider.run(state), /504/);
    assert.deepEqual(provider.heard, [true]);
  });
}

for (const execute of [undefined, ({ loadDefault }: any) => loadDefault(["shop"])]) {
  test(`${execute ? "a custom" : "the SDK's"} tool search loads a deferred hosted MCP server`, async (t) => {
    const provider = await hosting(t, false, undefined, undefined, {
      execution: "client",
      execute,
    });
    const paused = await provider.run("go");
    await answer("approve");
    const state = await provider.load(paused.state);
    await provider.resume(state);
    await provider.run(state);
    const [{ server_url, require_approval }] = provider.found;
    assert.deepEqual([server_url, require_approval], [shop.serverUrl, "always"]);
    assert.deepEqual([provider.heard, await states()], [[true], ["succeeded"]]);
  });
}

test("hosted calls that are answered apart each get their yes, and their own ending", async (t) => {
  const { run, load, resume, heard } = await hosting(t, false, {
    mcpr_1: { error: { type: "http_error", code: 504 } },
    mcpr_2: { error: { type: "mcp_tool_execution_error", content: "no such order" } },
  });
  const paused = await run("go");
  for (const left of [1, 0]) {
    await answer("approve");
    const state = await load(paused.state);
    assert.equal((await resume(state)).pending.length, left);
    if (!left) await run(state);
  }
  assert.deepEqual(heard, [true, true]);
  assert.deepEqual(await states(), ["unknown", "failed"]);
});
