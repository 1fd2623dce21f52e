import { errorOf } from "./errors.ts";
import type { CallView, Request, State } from "./wire.ts";

/** How a tool that ran in this process ended. */
export type Ending = { value: unknown } | { error: unknown };

/** The state of a call, whatever happened to it. */
export class Outcome<Result = unknown> {
  readonly callId: string;
  readonly state: State;
  /** The call's latest request, if anyone was asked. */
  readonly request: Request | null;
  /** What ran or would run, after any edit, with secrets masked. */
  readonly arguments: Record<string, unknown>;
  /** The text to give the model as the tool's output. */
  readonly message: string;
  /** If a person changed the arguments, the part of `message` that says so. */
  readonly editNotice: string | null;
  readonly #call: CallView;
  readonly #ending: Ending | undefined;

  constructor(call: CallView, ending?: Ending) {
    this.callId = call.id;
    this.state = call.state;
    this.request = call.request;
    this.arguments = call.arguments;
    this.message = call.message;
    this.editNotice = call.editNotice ?? null;
    this.#call = call;
    this.#ending = ending;
  }

  /** The tool's result. Unless the call succeeded, this throws the error that says why. */
  get value(): Result {
    const [call, ending] = [this.#call, this.#ending];
    if (call.state === "failed" && ending && "error" in ending) throw ending.error;
    if (call.state !== "succeeded") throw errorOf(call);
    if (ending && "value" in ending) return ending.value as Result;
    return (call.details.isResultKept ? call.result : call.message) as Result;
  }
}
