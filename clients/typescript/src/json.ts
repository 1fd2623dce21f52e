// Turning values into JSON without changing what they mean.

import { InvalidInput } from "./errors.ts";

export type JsonObject = Record<string, unknown>;

const DEEPEST = 100;

/**
 * A copy of a value as JSON data. It refuses whatever `JSON.stringify` would change silently,
 * because a person must see exactly what will run. `path` names the value in the error.
 */
export function toJson(value: unknown, path: string, depth = 0): unknown {
  const refuse = (why: string) => {
    throw new InvalidInput(`${path.slice(0, 200)}: ${why}.`);
  };
  if (value === null || typeof value === "string" || typeof value === "boolean") return value;
  if (typeof value === "bigint") return value.toString();
  if (typeof value === "number") {
    if (!Number.isFinite(value)) refuse(`${value} has no JSON form`);
    if (Math.abs(value) > Number.MAX_SAFE_INTEGER) {
      refuse("JavaScript rounds a number of 2^53 or more, so give it as a string");
    }
    return value;
  }
  if (typeof value !== "object") return refuse(`${typeof value} has no JSON form`);
  if (depth > DEEPEST) refuse("it contains itself, or is nested too deeply");
  const inner = (item: unknown, step: string) => toJson(item, path + step, depth + 1);
  if (Array.isArray(value)) return Array.from(value, (item, at) => inner(item, `[${at}]`));
  if (isPlain(value)) {
    const given = Object.entries(value).filter(([, item]) => item !== undefined);
    return Object.fromEntries(given.map(([name, item]) => [name, inner(item, `.${name}`)]));
  }
  if (value instanceof Date && Number.isNaN(value.getTime())) refuse("the date is not valid");
  if ("toJSON" in value && typeof value.toJSON === "function") return inner(value.toJSON(), "");
  return refuse(`a ${value.constructor?.name} has no JSON form`);
}

export function toJsonObject(value: unknown, path: string): JsonObject {
  const json = toJson(value, path);
  if (!isPlain(json)) throw new InvalidInput(`${path}: must be an object.`);
  return json;
}

/** Reads the arguments that a model wrote as text. */
export function parse(text: string): unknown {
  try {
    return JSON.parse(text || "{}");
  } catch {
    throw new InvalidInput("arguments: they are not valid JSON.");
  }
}

const MANY_DIGITS = /\d{16}/;
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

/** Like `JSON.parse`, but an integer that it would round becomes a string of its digits. */
export function parseExactly(text: string): unknown {
  if (!MANY_DIGITS.test(text)) return JSON.parse(text);
  const quote = (token: string) =>
    /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token)) ? `"${token}"` : token;
  return JSON.parse(text.replace(STRING_OR_NUMBER, quote));
}

/**
 * Reads a reply about a call. What the tool would be given keeps its types, so that `toJson` refuses
 * a large integer there. A stored result can't be refused any more, so it keeps its digits.
 */
export function parseCall(text: string): unknown {
  const reply = JSON.parse(text);
  if (reply?.result && MANY_DIGITS.test(text)) {
    reply.result = (parseExactly(text) as JsonObject).result;
  }
  return reply;
}

/** A deep copy of the arrays, plain objects and dates in a value. Anything else is shared. */
export function copy<T>(value: T): T {
  if (Array.isArray(value)) return value.map(copy) as T;
  if (value instanceof Date) return new Date(value) as T;
  if (!isPlain(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([name, item]) => [name, copy(item)])) as T;
}

/** Whether two JSON values are equal, whatever the order of their keys. */
export function same(a: unknown, b: unknown): boolean {
  if (Array.isArray(a) && Array.isArray(b)) {
    return a.length === b.length && a.every((item, at) => same(item, b[at]));
  }
  if (!isPlain(a) || !isPlain(b)) return a === b;
  const names = Object.keys(a);
  return names.length === Object.keys(b).length && names.every((name) => same(a[name], b[name]));
}

function isPlain(value: unknown): value is JsonObject {
  if (typeof value !== "object" || value === null) return false;
  // Not compared with `Object.prototype`, which differs in a sandbox such as a test runner's.
  const prototype = Object.getPrototypeOf(value);
  return prototype === null || Object.getPrototypeOf(prototype) === null;
}
