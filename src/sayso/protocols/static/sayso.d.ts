export interface Question {
  message: string;
  metadata?: unknown;
  /** Asks for a structured answer of the same shape as this default. */
  payload?: unknown;
}

export interface Approval {
  approved: true;
  by: string;
  reason: string | null;
  payload: unknown;
}

export interface ToolContext {
  readonly callId: string;
  /** The same on every entry into this call, for downstream APIs. */
  readonly idempotencyKey: string;
  /** Resolves only on a yes. Otherwise it rejects or, in a resumable tool, never settles. */
  requestApproval(question: Question): Promise<Approval>;
  /** Runs `step` at most once in this call. Every entry gets its result, as JSON data. */
  once<T>(name: string, step: () => T | Promise<T>): Promise<T>;
}

export interface ToolOptions<Input> {
  name: string;
  description?: string;
  /** A JSON Schema, which the server checks arguments and edits against. */
  inputSchema?: object;
  /** A template for the card's title, such as "Send {amount} to {to}". */
  summary?: string;
  /** Change it when the tool's meaning changes, and open approvals are asked again. */
  version?: string;
  /** With `destructiveHint`, a person is asked before the tool starts. */
  annotations?: { destructiveHint?: boolean };
  /** Left while it waits, and entered again from the top in any tab, so it survives a reload. */
  resumable?: boolean;
  execute(input: Input, ctx: ToolContext): unknown;
}

export interface ToolDefinition {
  name: string;
  description: string;
  parameters: object;
  metadata: Record<string, unknown>;
}

export interface Tool {
  readonly name: string;
  readonly definition: ToolDefinition;
}

/** A value as text: `text` to show, `json` with every digit, and `draft` to start an edit from. */
export interface Field {
  name: string;
  label: string;
  text: string;
  json: string;
  draft: string;
}

export interface ApprovalRequest {
  id: string;
  callId: string;
  toolCallId: string | null;
  name: string;
  server: string | null;
  origin: string;
  summary: string;
  message: string | null;
  arguments: Field[];
  metadata: Field[];
  preview: string | null;
  payload: string | null;
  notes: string[];
  editable: boolean;
  mayDecide: boolean;
  expiresAt: string;
}

export interface ClientEvents {
  /** `requests`, `notices` or `connected` changed. */
  change: CustomEvent<null>;
  /** A request was decided, here or anywhere, or ended otherwise. */
  closed: CustomEvent<{ id: string; state: string; by: string | null; sentBack: boolean }>;
  /** The turn can go on: post the history again. */
  resume: CustomEvent<null>;
  error: CustomEvent<Error>;
}

type Decided = Promise<{ id: string; state: string }>;

export interface Client {
  readonly requests: readonly ApprovalRequest[];
  /** Show these. Each names a call that is paused, or that ended without running. */
  readonly notices: readonly string[];
  readonly connected: boolean;
  /** Send these as `tools` with each chat request. */
  tools(): ToolDefinition[];
  approve(
    id: string,
    answer?: { reason?: string; args?: Record<string, unknown>; payload?: unknown },
  ): Decided;
  deny(id: string, answer?: { reason?: string }): Decided;
  /** Ask the agent to revise the call as `reason` says, and try again. */
  sendBack(id: string, answer: { reason: string }): Decided;
  close(): void;
  addEventListener<K extends keyof ClientEvents>(
    type: K,
    listener: (event: ClientEvents[K]) => void,
    options?: AddEventListenerOptions,
  ): void;
  removeEventListener<K extends keyof ClientEvents>(
    type: K,
    listener: (event: ClientEvents[K]) => void,
  ): void;
}

export interface ConnectOptions {
  /** A chat token, or a function that is called for a new one whenever it has expired. */
  token: string | (() => string | Promise<string>);
  tools?: Tool[];
  /** Where the app is mounted. The default is where this module was loaded from. */
  url?: string | URL;
}

export function defineTool<Input = Record<string, unknown>>(options: ToolOptions<Input>): Tool;
export function connect(options: ConnectOptions): Client;

export class SaysoError extends Error {
  /** A tool throws one with the code "unknown" when it can't tell whether it took effect. */
  constructor(message: string, code?: string);
  /** Such as "denied", "expired", "cancelled", "conflict" or "forbidden". */
  readonly code: string;
  readonly status?: number;
}

export interface ApprovalsElement extends HTMLElement {
  client?: Client;
}

declare global {
  interface HTMLElementTagNameMap {
    "sayso-approvals": ApprovalsElement;
  }
  namespace React.JSX {
    interface IntrinsicElements {
      "sayso-approvals": { client?: Client; token?: string; className?: string; id?: string };
    }
  }
}
