// A real server for one test file, started with the guide's command.

import assert from "node:assert/strict";
import { type ChildProcess, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, beforeEach } from "node:test";
import { setTimeout } from "node:timers/promises";
import { type Decision, Gate, type GateOptions, type Request } from "@sayso/client";

const python = process.env.PYTHON ?? join(import.meta.dirname, "../../../../.venv/bin/python");
export const folder = mkdtempSync(join(tmpdir(), "sayso-"));
const policy = join(folder, "policy.toml");
const env = { PATH: process.env.PATH, XDG_DATA_HOME: folder, XDG_CONFIG_HOME: folder };

export function setPolicy(text: string) {
  writeFileSync(`${policy}.new`, text);
  renameSync(`${policy}.new`, policy);
}

export const rule = (tool: string, effect: string) =>
  `[[rule]]\nname = "${tool}"\ntool = "${tool}"\neffect = "${effect}"\n`;

let server: ChildProcess;

export async function start(port = "0") {
  const flags = ["--port", port, "--policy", policy, "--agent", "shop"];
  server = spawn(python, ["-m", "sayso", "serve", ...flags], {
    env,
    stdio: ["ignore", "pipe", "inherit"],
  });
  process.once("exit", () => server.kill("SIGKILL"));
  let printed = "";
  server.stdout!.on("data", (text) => {
    printed += text;
  });
  const pattern = /export SAYSO_URL=(\S+)\s+export SAYSO_TOKEN=(\S+)\n/;
  const found = await eventually(() => pattern.exec(printed));
  return { url: found[1]!, token: found[2]! };
}

export async function kill() {
  server.kill("SIGKILL");
  await once(server, "exit");
}

export async function eventually<T>(probe: () => T | Promise<T>) {
  const giveUpAt = Date.now() + 60_000;
  for (;;) {
    const value = await probe();
    if (value) return value;
    assert(Date.now() < giveUpAt, "it never happened");
    await setTimeout(10);
  }
}

setPolicy("");
export const { url, token } = await start();
const command = ["-m", "sayso", "token", "create", "ana", "--role", "admin", "--json"];
export const adminToken: string = JSON.parse(`${execFileSync(python, command, { env })}`).token;

/** Each test has its own user and chat, so that it sees no other's requests or denials. */
export let chat = "";
let count = 0;
beforeEach(() => {
  chat = `chat-${++count}`;
  setPolicy("");
});
after(async () => {
  await kill();
  rmSync(folder, { recursive: true });
});

export const newGate = (options: GateOptions = {}) =>
  new Gate({ url, token, ...options }).scope({ chat, user: `user-of-${chat}` });

export const ana = () => new Gate({ url, token: adminToken }).scope({ chat });

/** The admin's request to the HTTP API. A body that is text is sent as it is. */
export async function api(path: string, body?: object | string): Promise<any> {
  const reply = await fetch(`${url}/api/v1${path}`, {
    method: body ? "POST" : "GET",
    headers: { Authorization: `Bearer ${adminToken}`, "Content-Type": "application/json" },
    body: typeof body === "string" ? body : JSON.stringify(body),
  });
  const text = await reply.text();
  assert(reply.ok, text);
  return text && JSON.parse(text);
}

export const calls = async (): Promise<any[]> => (await api(`/calls?chatId=${chat}`)).reverse();
export const states = async () => (await calls()).map((call) => call.state);
export const asked = () => eventually(async () => (await ana().pending())[0]);

/** Waits for the next request, answers it and returns it. */
export async function answer(verdict: Decision["verdict"], more = {}): Promise<Request> {
  const request = await asked();
  await ana().decide(request.id, { verdict, ...more });
  return request;
}
