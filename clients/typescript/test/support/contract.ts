// Runs the adapters' contract, which the Python adapters also run, and the cases that need no data.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { describe, test } from "node:test";
import type { Gate, ToolOptions } from "@sayso/client";
import {
  ana,
  answer,
  api,
  asked,
  calls,
  eventually,
  newGate,
  rule,
  setPolicy,
  states,
} from "./server.ts";

export type Use = { name: string; arguments: object | string; id: string };

/** One agent with the tools `pay`, `note` and `wipe`. `wipe` has the framework's approval flag. */
export class Job {
  gate: Gate = newGate();
  turns: Use[][];
  pause: boolean;
  pay: ToolOptions<any> = {};
  signal?: AbortSignal;
  effects: string[] = [];
  /** The tool results, as the model last saw them. */
  told = "";
  /** The state of the run when it last paused. */
  saved = "";

  constructor(turns: Use[][], pause: boolean) {
    this.turns = turns;
    this.pause = pause;
  }

  act(effect: string) {
    this.effects.push(effect);
    if (effect.endsWith("nobody")) throw new Error("no such account");
    return `did ${effect}`;
  }
}

/** Builds the agent afresh, and runs or resumes it. */
export type Driver = (job: Job, resuming: boolean) => Promise<"paused" | "done">;

export const pay = (amount: number, id = "c0", to = "bob"): Use => ({
  name: "pay",
  arguments: { amount, to },
  id,
});
export const textOf = (use: Use) =>
  typeof use.arguments === "string" ? use.arguments : JSON.stringify(use.arguments);

const file = new URL("../../../../tests/adapters/contract.json", import.meta.url);
const shared = JSON.parse(readFileSync(file, "utf8"));

async function checkEnding(example: any, job: Job) {
  assert.deepEqual(job.effects, example.effects);
  for (const text of example.told) {
    assert(job.told.toLowerCase().includes(text.toLowerCase()), job.told);
  }
  for (const text of example.toldOnce ?? []) assert.equal(job.told.split(text).length, 2, job.told);
  const all = await calls();
  const ofPay = all.filter((call) => call.name === "pay").map((call) => call.state);
  if (example.states) assert.deepEqual(ofPay, example.states);
  for (const text of example.hidden ?? []) assert(!JSON.stringify(all).includes(text));
}

export function contract(name: string, drive: Driver) {
  describe(name, () => {
    for (const example of shared.answered) {
      for (const pause of [false, true]) {
        test(`${example.name}, ${pause ? "pausing" : "waiting"}`, async () => {
          setPolicy(example.policy ?? "");
          const job = new Job(example.turns, pause);
          job.pay = { secret: example.secret };
          let running = drive(job, false);
          for (const { verdict, ...more } of example.answers) {
            if (pause) assert.equal(await running, "paused");
            await answer(verdict, more);
            if (pause) running = drive(job, true);
          }
          assert.equal(await running, "done");
          await checkEnding(example, job);
        });
      }
    }

    for (const example of shared.paused) {
      test(example.name, async () => {
        setPolicy(example.policy ?? "");
        const job = new Job(example.turns, true);
        for (const step of example.steps) {
          if (step.ends) {
            const { version, verdict } = step.guard ?? {};
            job.pay = { guards: version ? [{ name: "limit", version, check: () => verdict }] : [] };
            assert.equal(await drive(job, step.do === "resume"), step.ends);
            continue;
          }
          const request = await asked();
          assert.deepEqual([request.changes, job.effects], [step.changes ?? [], []]);
          if (step.do === "approve") await answer("approve");
          else await job.gate.cancel(request.callId, step.reason);
        }
        await checkEnding(example, job);
      });
    }

    test("parallel calls are answered apart and in any order", async () => {
      const job = new Job([[pay(1, "a"), pay(2, "b"), pay(3, "c")]], true);
      assert.equal(await drive(job, false), "paused");
      const requests = await ana().pending();
      const id = (amount: number) => requests.find((each) => each.arguments.amount === amount)!.id;
      await ana().decide(id(3), { verdict: "approve" });
      await ana().decide(id(1), { verdict: "deny", reason: "too small" });
      assert.equal(await drive(job, true), "paused");
      await ana().decide(id(2), { verdict: "approve" });
      assert.equal(await drive(job, true), "done");
      assert.deepEqual(job.effects.toSorted(), ["pay 2 bob", "pay 3 bob"]);
      for (const text of ["too small", "did pay 2", "did pay 3"]) assert(job.told.includes(text));
    });

    test("two resumes at once run the tool once, and both get its result", async () => {
      const [first, second] = [new Job([[pay(9)]], true), new Job([[pay(9)]], true)];
      await drive(first, false);
      await answer("approve");
      second.saved = first.saved;
      await Promise.all([drive(first, true), drive(second, true)]);
      assert.deepEqual([...first.effects, ...second.effects], ["pay 9 bob"]);
      for (const job of [first, second]) assert.match(job.told, /did pay 9 bob/);
    });

    test("two waiting runs that send the same id are two calls", async () => {
      for (const verdict of ["approve", "deny"] as const) {
        await Promise.all([drive(new Job([[pay(9)]], false), false), answer(verdict)]);
      }
      assert.deepEqual(await states(), ["succeeded", "denied"]);
    });

    test("a wait that runs out withdraws the request", async () => {
      const job = new Job([[pay(9)]], false);
      job.gate = newGate({ wait: 0.05 });
      await drive(job, false);
      assert.deepEqual([job.effects, await states()], [[], ["cancelled"]]);
      assert.match(job.told, /pay did not run/);
    });

    test("aborting a run leaves no live card", async () => {
      const [job, stop] = [new Job([[pay(9)]], false), new AbortController()];
      job.signal = stop.signal;
      const running = drive(job, false).catch(() => {});
      await asked();
      stop.abort();
      await running;
      await eventually(async () => (await states())[0] === "cancelled");
      assert.deepEqual(job.effects, []);
    });

    test("the framework's own flag asks about a tool that the policy allows", async () => {
      setPolicy(rule("wipe", "allow"));
      const job = new Job([[{ name: "wipe", arguments: { table: "logs" }, id: "c0" }]], false);
      await Promise.all([drive(job, false), answer("deny")]);
      assert.deepEqual(job.effects, []);
    });

    test("a tool that throws is recorded as failed", async () => {
      setPolicy(rule("pay", "allow"));
      await drive(new Job([[pay(9, "c0", "nobody")]], false), false);
      assert.deepEqual(await states(), ["failed"]);
    });

    test("an integer that JavaScript would round is refused before anyone is asked", async () => {
      const use = { name: "pay", arguments: '{"amount":7000000000000000003,"to":"bob"}', id: "c0" };
      for (const job of [new Job([[use]], false), new Job([[use]], true)]) {
        assert.equal(await drive(job, false), "done");
        assert.deepEqual(job.effects, []);
        assert.match(job.told, /2\^53/);
      }
    });

    test("the stop switch holds a resumed run in place", async () => {
      const job = new Job([[pay(9)]], true);
      await drive(job, false);
      await answer("approve");
      await api("/pauses", {});
      const running = drive(job, true);
      await eventually(async () => (await calls())[0].pause);
      assert.deepEqual(job.effects, []);
      await api("/pauses/lift", {});
      assert.deepEqual([await running, job.effects], ["done", ["pay 9 bob"]]);
    });
  });
}
