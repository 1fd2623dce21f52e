// What a tool declares, and the checks that run in its own process.

import { describe, InvalidInput, wellFormed } from "./errors.ts";
import { copy, type JsonObject, same, toJson, toJsonObject } from "./json.ts";
import type { Ask, ClaimBody, Decision, Inputs, RawPreview } from "./wire.ts";

type Awaitable<T> = T | PromiseLike<T>;
type Issue = { message: string; path?: readonly (PropertyKey | { key: PropertyKey })[] };

/** The part of Standard Schema that Sayso uses. Zod, Valibot and ArkType implement it. */
export interface StandardSchema<In = unknown, Out = In> {
  readonly "~standard": {
    readonly validate: (
      value: unknown,
    ) => Awaitable<{ value: Out; issues?: undefined } | { issues: readonly Issue[] }>;
    readonly types?: { input: In; output: Out };
    readonly jsonSchema?: {
      input(options: { target: string; libraryOptions?: JsonObject }): JsonObject;
    };
  };
}

/** Whose call it is. `context` is the application's facts about it, as JSON. */
export interface Scope {
  tenant?: string;
  user?: string;
  chat?: string;
  context?: JsonObject;
}

/** What `ask`, a guard or a preview is told. `args` is a copy, so changing it has no effect. */
export interface ToolCall<Args = JsonObject> extends Scope {
  name: string;
  args: Args;
  key?: string;
  context: JsonObject;
}

/** What a running tool is told, beside its arguments. */
export interface Context extends Scope {
  /** The same in every attempt, so it serves as another service's idempotency key. */
  callId: string;
  context: JsonObject;
  /** Aborted when the caller gives up, a person cancels the call, or its lease is lost. */
  signal: AbortSignal;
  /** Asks a person, and returns their approval. `payload` is a default that they may change. */
  requestApproval<Payload = unknown>(
    message: string,
    options?: { metadata?: unknown; payload?: Payload },
  ): Promise<Decision & { payload: Payload }>;
}

/** Returns a message or `false` to refuse the call, and nothing or `true` to let it go on. */
// biome-ignore lint/suspicious/noConfusingVoidType: a guard with no `return` must be accepted.
export type Check<Args> = (call: ToolCall<Args>) => Awaitable<string | boolean | undefined | void>;

export interface Guard<Args = JsonObject> {
  name: string;
  check: Check<Args>;
  /** Changing it voids open approvals. */
  version?: string | number;
  /** If false, it runs only just before the tool. */
  beforeAsking?: boolean;
}

/** How a tool is gated. */
export interface ToolOptions<Args = JsonObject> {
  /** Whether a person is asked. It never loosens a rule. An `Ask` also says who decides. */
  ask?: boolean | Ask | ((call: ToolCall<Args>) => Awaitable<boolean | Ask>);
  /** They run before anyone is asked, and again just before the tool. */
  guards?: (Check<Args> | Guard<Args>)[];
  /** What the call would do. If it differs just before the run, people are asked again. */
  preview?: (call: ToolCall<Args>) => Awaitable<string | RawPreview>;
  /** The card's title, such as "Send {amount} to {to}". */
  summary?: string;
  /** The arguments that people and the ledger see only as masks. */
  secret?: string[];
  /** Changing it voids open approvals. */
  version?: string | number;
  /** How many seconds a request stays open. */
  expires?: number;
  editable?: boolean;
  /** Whether it may run again after a run whose outcome is unknown. */
  idempotent?: boolean;
}

export interface Tool<Args = JsonObject, Result = unknown, In = Args> extends ToolOptions<Args> {
  name: string;
  description?: string;
  /** A Standard Schema, which is checked here, or a JSON Schema, which the server checks. */
  input?: StandardSchema<In, Args> | (JsonObject & { "~standard"?: undefined });
  execute(args: Args, context: Context): Awaitable<Result>;
}

/** A tool of a framework. If the framework's own approval `flag` is true, a person is asked. */
export type FlaggedTool = Tool & { flag?: (args: JsonObject) => unknown };

/** Validated arguments: `values` is what the tool gets, and `json` is what people see. */
export interface Bound {
  values: JsonObject;
  json: JsonObject;
}

const OPTIONS = "ask guards preview summary secret version expires editable idempotent".split(" ");

/** Refuses an unknown option, since a misspelt `guards` or `secret` would silently do nothing. */
export function checkOptions(name: string, options: object, ...others: string[]): void {
  const unknown = Object.keys(options).find((key) => ![...OPTIONS, ...others].includes(key));
  if (unknown) throw new InvalidInput(`${name} has the unknown option "${unknown}".`);
}

/** The tool's description for the server, with none of its checks run. */
export function declaration(tool: Tool): ClaimBody {
  const { summary, secret, expires, editable, idempotent } = tool;
  return {
    tool: { version: tool.version?.toString(), summary, secret, expires, editable, idempotent },
    description: tool.description?.slice(0, 2000),
    inputSchema: jsonSchemaOf(tool.input),
    guards: guardsOf(tool).map(({ name, version = 1 }) => ({ name, version: String(version) })),
  };
}

const jsonSchemas = new WeakMap<object, JsonObject | null>();

function jsonSchemaOf(input: Tool["input"]): JsonObject | null {
  if (!input?.["~standard"]) return (input as JsonObject | undefined) ?? null;
  if (!jsonSchemas.has(input)) {
    const options = { target: "draft-2020-12", libraryOptions: { unrepresentable: "any" } };
    let schema = null;
    try {
      schema = input["~standard"].jsonSchema?.input(options) ?? null;
    } catch {
      // The schema has no JSON form. Edits are still validated here, just before the run.
    }
    jsonSchemas.set(input, schema);
  }
  return jsonSchemas.get(input) ?? null;
}

export function guardsOf(tool: Tool): Guard[] {
  return (tool.guards ?? []).map((guard, at) =>
    typeof guard === "function" ? { name: guard.name || `#${at + 1}`, check: guard } : guard,
  );
}

export async function bind(tool: Tool, sent: JsonObject): Promise<Bound> {
  const standard = tool.input?.["~standard"];
  if (!standard) return { values: copy(sent), json: sent };
  let result: Awaited<ReturnType<typeof standard.validate>>;
  try {
    result = await standard.validate(copy(sent));
  } catch (error) {
    throw new InvalidInput(`invalid arguments: ${describe(error)}`);
  }
  if (result.issues) {
    const problems = result.issues.map(({ message, path = [] }) => {
      const names = path.map((step) => String(typeof step === "object" ? step.key : step));
      const isSecret = tool.secret?.includes(names[0] ?? ""); // a message may quote the value
      return `${names.join(".") || "arguments"}: ${isSecret ? "not valid" : message}`;
    });
    throw new InvalidInput(`invalid arguments: ${problems.join("; ")}`);
  }
  return { values: result.value, json: toJsonObject(result.value, "arguments") };
}

/** Validates again. A default such as a new id differs each time, so the approved one is kept. */
export async function rebind(tool: Tool, inputs: Inputs): Promise<Bound> {
  const sent = toJsonObject(inputs.sent, "arguments"); // an edit may hold too large a number
  const fresh = await bind(tool, sent);
  const approved = inputs.arguments;
  const drifted = Object.entries(approved).filter(([name, was]) => !same(fresh.json[name], was));
  if (!drifted.length) return fresh;
  const pinned = await bind(tool, { ...sent, ...Object.fromEntries(drifted) }).catch(() => fresh);
  return same(pinned.json, approved) ? pinned : fresh;
}

/** Runs the guards and `ask`. `early` is true before anyone is asked. */
export async function review(
  tool: FlaggedTool,
  call: ToolCall,
  early: boolean,
): Promise<ClaimBody> {
  for (const guard of guardsOf(tool)) {
    if (early && guard.beforeAsking === false) continue;
    const rejection = await rejectionBy(guard, call);
    if (rejection) return { rejection: describe(rejection) };
  }
  try {
    const ask = typeof tool.ask === "function" ? await tool.ask(copy(call)) : tool.ask;
    // A forgotten `return` must not mean that there is no need to ask.
    if (typeof tool.ask === "function" && !ask && ask !== false) {
      throw new TypeError(`it returned ${ask}, not true, false or an Ask`);
    }
    return { ask: (await tool.flag?.(copy(call.args))) ? ask || true : ask };
  } catch (error) {
    // It might have named approvers, so the call must not be open to all of them.
    const doubt = `the tool's ask failed: ${describe(error)}`;
    return { ask: { approvers: ["group:sayso-admins"] }, doubt };
  }
}

async function rejectionBy(guard: Guard, call: ToolCall): Promise<string | undefined> {
  try {
    const verdict = await guard.check(copy(call));
    if (verdict === undefined || verdict === true) return undefined;
    return (typeof verdict === "string" && verdict) || `guard ${guard.name} rejected it`;
  } catch (error) {
    return `guard ${guard.name} failed: ${describe(error)}`;
  }
}

export async function preview(tool: Tool, call: ToolCall): Promise<ClaimBody> {
  if (!tool.preview) return { preview: null };
  try {
    const shown = await tool.preview(copy(call));
    const raw = typeof shown === "string" ? { text: wellFormed(shown) } : shown;
    return { rawPreview: toJson(raw, "preview") as RawPreview };
  } catch (error) {
    return { preview: null, doubt: `the tool's preview failed: ${describe(error)}` };
  }
}
