export {
  Blocked,
  CallError,
  Cancelled,
  Conflict,
  Denied,
  Expired,
  Failed,
  Forbidden,
  InvalidInput,
  LedgerError,
  NotFound,
  OutcomeUnknown,
  Pending,
  PolicyError,
  SaysoError,
} from "./errors.ts";
export { Gate, type Gated, type GateOptions } from "./gate.ts";
export type { Outcome } from "./outcome.ts";
export type { CallOptions } from "./runner.ts";
export type { Context, Guard, Scope, StandardSchema, Tool, ToolCall, ToolOptions } from "./tool.ts";
export type { Ask, Decision, RawPreview, Request, State } from "./wire.ts";
