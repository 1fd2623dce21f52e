// Every error that the client throws. They have the names and codes of the Python ones.

import type { CallView, Problem, State } from "./wire.ts";

/** The base of all of Sayso's errors. `code` is stable, and the message is for people. */
export class SaysoError extends Error {
  override name = "SaysoError";
  code = "error";
}

/** The input can't be used. Nothing was changed. */
export class InvalidInput extends SaysoError {
  override name = "InvalidInput";
  override code = "invalid_input";
}

/** There is no such call, request or tool. */
export class NotFound extends SaysoError {
  override name = "NotFound";
  override code = "not_found";
}

/** The token is not valid, or may not do that. */
export class Forbidden extends SaysoError {
  override name = "Forbidden";
  override code = "forbidden";
}

/** The call or request has already changed. */
export class Conflict extends SaysoError {
  override name = "Conflict";
  override code = "conflict";
  /** Who decided first, if someone did. */
  by?: string | null;
  /** The call, if another run holds it. */
  callId?: string | null;
}

/** The server's policy file is broken. Approvals stay valid until it is repaired. */
export class PolicyError extends SaysoError {
  override name = "PolicyError";
  override code = "policy_error";
}

/** The server can't be reached, or can't use its ledger. */
export class LedgerError extends SaysoError {
  override name = "LedgerError";
  override code = "ledger_error";
}

/** A call gave no result. The message is written for the model. */
export class CallError extends SaysoError {
  readonly callId: string;
  readonly reason: string | null;
  readonly by: string | null;

  constructor(message: string, call?: CallView) {
    super(message);
    this.callId = call?.id ?? "";
    this.reason = call?.reason ?? null;
    this.by = call?.details.by ?? null;
  }
}

/** The wait ran out before the call ended. Pass `callId` to `gate.resume` later. */
export class Pending extends CallError {
  override name = "Pending";
  override code = "pending";
}

/** A person said no. `by` is who, and `reason` is their message, if they gave one. */
export class Denied extends CallError {
  override name = "Denied";
  override code = "denied";
}

/** The arguments were invalid, or a guard or the policy refused the call. */
export class Blocked extends CallError {
  override name = "Blocked";
  override code = "blocked";
}

/** The request was not answered, or its approval not used, in time. */
export class Expired extends CallError {
  override name = "Expired";
  override code = "expired";
}

/** The call was cancelled or replaced. */
export class Cancelled extends CallError {
  override name = "Cancelled";
  override code = "cancelled";
}

/** The tool failed in an earlier run, so its own error is not available. */
export class Failed extends CallError {
  override name = "Failed";
  override code = "failed";
}

/** Nobody knows whether the tool took effect. A tool may throw this itself, after a timeout. */
export class OutcomeUnknown extends CallError {
  override name = "OutcomeUnknown";
  override code = "outcome_unknown";
}

/** The error that says why a call has no result. */
export function errorOf(call: CallView): CallError {
  const kinds: Partial<Record<State, typeof CallError>> = {
    blocked: Blocked,
    denied: Denied,
    expired: Expired,
    cancelled: Cancelled,
    failed: Failed,
    unknown: OutcomeUnknown,
  };
  return new (kinds[call.state] ?? Pending)(call.message, call);
}

/** The error for a reply that is not a success. */
export function refusalOf(status: number, problem?: Problem): SaysoError {
  const message = problem?.message ?? `The Sayso server answered with status ${status}.`;
  if (problem?.code === "policy_error") return new PolicyError(message);
  if (status >= 500) return new LedgerError(message);
  if (status === 404) return new NotFound(message);
  if (status === 409) {
    return Object.assign(new Conflict(message), { by: problem?.by, callId: problem?.callId });
  }
  const error = new ([401, 403, 429].includes(status) ? Forbidden : InvalidInput)(message);
  return Object.assign(error, { code: problem?.code ?? error.code });
}

/** Whatever was thrown, as one short text. */
export function describe(error: unknown): string {
  try {
    return wellFormed(String(error).slice(0, 2000));
  } catch {
    return "an error with no text";
  }
}

/** Replaces what the server would refuse in a text: NUL, and half of a surrogate pair. */
export function wellFormed(text: string): string {
  return text.replace(/[\0\p{Surrogate}]/gu, "\uFFFD");
}
