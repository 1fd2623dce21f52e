// Written from the code. Do not edit: run `uv run --group dev python -m docgen`.

/** What one simple command of a command line does. */
export type Action = {
  text: string;
  does: "irreversible" | "network" | "read" | "run" | "unknown" | "write";
  why: string;
  kinds?: Array<Kind>;
  writes?: Array<string>;
  asks?: boolean;
};

/** What a tool's `ask` returns to hold a call and say who decides it. `reason` is shown on the card. The other fields mean what they do in a rule. An `Ask` adds to what the policy requires, and never loosens it. */
export type Ask = {
  approvers?: string | Array<string>;
  quorum?: number | Record<string, number>;
  selfApprove?: boolean;
  requireReason?: boolean;
  requirePasskey?: boolean;
  remindAfter?: unknown;
  escalate?: unknown;
  reason?: string | null;
};

export type AskBody = {
  runId: string;
  question: Record<string, unknown>;
  refusal?: string | null;
};

/** A passkey's signature, with everything needed to verify it. Bytes are in base64url. */
export type Assertion = {
  statement: string;
  credentialId: string;
  publicKey: string;
  rpId: string;
  origin: string;
  clientData: string;
  authenticatorData: string;
  signature: string;
};

/** `context` is the application's facts about a call. `modelSaid` is what the model wrote just before it, which nobody has checked. Both are fixed when the call is proposed. */
export type Background = {
  context?: Record<string, unknown>;
  modelSaid?: string | null;
};

/** What a client needs to check, resume or explain a call. A field at its default is left out. `sealed` names the masks of the secrets that `/inputs` reveals. Only the agent gets `steps`. */
export type CallDetails = {
  definition: Definition;
  schemaHash: string;
  ruling: Ruling;
  guards?: Array<GuardVersion>;
  previewHash?: string | null;
  targets?: Targets | null;
  sent?: Record<string, unknown> | null;
  originalArguments?: Record<string, unknown> | null;
  originalTargets?: Targets | null;
  sealed?: Array<string>;
  toolAsks?: boolean | null;
  isRejected?: boolean;
  shadow?: Shadow | null;
  aliases?: Array<string>;
  place?: string | null;
  waiter?: string | null;
  collected?: boolean;
  trace?: string | null;
  background?: Background | null;
  by?: string | null;
  expiresAt?: string | null;
  revalidation?: Revalidation | null;
  wasPaused?: boolean;
  leaseUntil?: string | null;
  answers?: Array<ReplayedAnswer>;
  steps?: Array<Step>;
  rerunnable?: boolean;
  isResultKept?: boolean;
  resultHash?: string | null;
  maskedHash?: string | null;
  settlement?: Settlement | null;
  erasure?: string | null;
};

/** For a card: which parts of a command ask, and what "always" would let pass. Either `always` says what would pass from now on, or `once` says why nothing would. */
export type CallExplanation = {
  parts?: Array<Action>;
  kinds?: Array<Kind>;
  always?: string | null;
  once?: string | null;
};

/** One intended execution of a tool. `message` is the text to give the model. If a person changed the arguments, `editNotice` is the part of it that says so. */
export type CallView = {
  id: string;
  state: State;
  version: number;
  toolCallId: string | null;
  chatId: string | null;
  agent: string;
  agentPath: Array<string>;
  tenant?: string | null;
  user: string | null;
  name: string;
  server: string | null;
  origin: "browser" | "hook" | "mcp" | "provider" | "python" | "shell";
  submitted: boolean;
  waitingForWorker: boolean;
  pause: Pause | null;
  arguments: Record<string, unknown>;
  inputHash: string;
  summary: string;
  message: string;
  editNotice?: string | null;
  reason: string | null;
  request: Request | null;
  decisions: Array<Decision>;
  runId: string | null;
  result: unknown;
  createdAt: string;
  startedAt: string | null;
  endedAt: string | null;
  details: CallDetails;
};

export type ClaimBody = {
  tool?: ToolBody;
  inputSchema?: Record<string, unknown> | null;
  description?: string | null;
  guards?: Array<GuardVersion>;
  preview?: Record<string, unknown> | null;
  rawPreview?: RawPreview | null;
  targets?: Targets | null;
  ask?: boolean | Array<Ask> | Ask | null;
  invalid?: string | null;
  rejection?: string | null;
  doubt?: string | null;
  runId?: string | null;
  lease?: number;
  forward?: boolean;
  waiter?: string | null;
  arguments?: Record<string, unknown>;
  version?: number | null;
  /** Start nothing: a call that passes stays `approved`. */
  checkOnly?: boolean;
};

/** One person's answer to a request. */
export type Decision = {
  requestId: string | null;
  by: string;
  verdict: "approve" | "deny" | "revise";
  decidedAt: string;
  authentication: string;
  inputHash: string;
  reason?: string | null;
  edited?: Array<string>;
  payload?: unknown;
  grant?: string | null;
  groups?: Array<string>;
  passkey?: Assertion | null;
  credential?: string | null;
};

export type DecisionBody = {
  /** `revise` sends it back, and needs a `reason`. */
  verdict: "approve" | "deny" | "revise";
  reason?: string | null;
  arguments?: Record<string, unknown> | null;
  payload?: unknown;
  /** Also let pass what the request's `explanation.always` says. */
  always?: boolean;
  /** If given, it must be the token's name. */
  by?: string | null;
};

/** A tool as its author declared it, apart from its schema. */
export type Definition = {
  version?: string | null;
  code?: string | null;
  summary?: string | null;
  secret?: Array<string>;
  expires?: number | null;
  editable?: boolean;
  idempotent?: boolean;
  resumable?: boolean;
};

/** One text turning into another. `before` is null if it is new, and `after` if deleted. */
export type DiffBody = {
  name?: string;
  before: string | null;
  after: string | null;
};

/** A call like this one that is pending, was denied, or has an unknown outcome. */
export type EarlierCall = {
  callId: string;
  state: State;
  createdAt: string;
  by?: string | null;
  reason?: string | null;
  summary?: string | null;
};

export type ErrorReply = {
  error: Problem;
};

/** After a request has waited `after` seconds, these people and groups may also decide. */
export type Escalation = {
  after: number;
  to: Array<string>;
};

/** Give the result as a value, as JSON text, or as a hash alone. With no `outcome` the run succeeded, and there can be no `reason`. */
export type FinishBody = {
  runId: string;
  outcome?: "cancelled" | "failed" | "paused" | "succeeded" | "unknown" | null;
  result?: unknown;
  resultText?: string | null;
  resultHash?: string | null;
  reason?: string | null;
};

export type GuardVersion = {
  name: string;
  version: string;
};

/** A call's arguments with their secrets revealed, for the process that runs it. */
export type Inputs = {
  sent: Record<string, unknown>;
  arguments: Record<string, unknown>;
  secrets?: Array<unknown>;
  steps?: Array<Step>;
};

/** A class of calls that a person can say "always" to, such as `npm test` in one project. */
export type Kind = {
  key: string;
  words: string;
};

/** A call to propose. With `runId`, one that needs no approval is claimed at once. */
export type NewCall = {
  tool?: ToolBody;
  inputSchema?: Record<string, unknown> | null;
  description?: string | null;
  guards?: Array<GuardVersion>;
  preview?: Record<string, unknown> | null;
  rawPreview?: RawPreview | null;
  targets?: Targets | null;
  ask?: boolean | Array<Ask> | Ask | null;
  invalid?: string | null;
  rejection?: string | null;
  doubt?: string | null;
  runId?: string | null;
  lease?: number;
  forward?: boolean;
  waiter?: string | null;
  name: string;
  arguments?: Record<string, unknown>;
  sent?: Record<string, unknown> | null;
  key?: string | null;
  chatId?: string | null;
  /** Default: the token's. */
  tenant?: string | null;
  user?: string | null;
  server?: string | null;
  origin?: "browser" | "hook" | "mcp" | "provider" | "python" | "shell";
  agentPath?: Array<string>;
  /** The application's facts, up to 64 kB. */
  context?: Record<string, unknown> | null;
  /** What the model wrote just before the call. */
  modelSaid?: string | null;
  place?: string | null;
  /** Default: the traceparent header. */
  trace?: string | null;
  /** Leave it for a worker to run. */
  submitted?: boolean;
};

/** Keeps calls from starting. `agent` and `tool` are globs, and null means all. */
export type Pause = {
  agent?: string | null;
  tool?: string | null;
  tenant?: string | null;
  allTenants?: boolean;
  by: string;
  reason?: string | null;
  createdAt: string;
};

export type Problem = {
  code: string;
  message: string;
  by?: string | null;
  field?: number | string | null;
  callId?: string | null;
};

/** What a call would do, for the server to make a `preview` of. Give exactly one field. */
export type RawPreview = {
  text?: string;
  json?: unknown;
  table?: TableBody;
  diffs?: Array<DiffBody>;
};

/** An approval of a question, kept so that a resumed tool is not asked the question again. */
export type ReplayedAnswer = {
  question: string;
  decision: Decision;
};

/** One question to people about a call. What it shows never changes. */
export type Request = {
  id: string;
  callId: string;
  toolCallId: string | null;
  chatId: string | null;
  agent: string;
  agentPath?: Array<string>;
  tenant?: string | null;
  user: string | null;
  name: string;
  server: string | null;
  origin: "browser" | "hook" | "mcp" | "provider" | "python" | "shell";
  description: string | null;
  arguments: Record<string, unknown>;
  inputHash: string;
  inputSchema: Record<string, unknown> | null;
  summary: string;
  details: Record<string, unknown> | null;
  background?: Background | null;
  reason: string;
  explanation?: CallExplanation | null;
  requirements: Array<Requirement>;
  editable: boolean;
  manualApproval?: boolean;
  message?: string | null;
  metadata?: unknown;
  payload?: unknown;
  payloadSchema?: Record<string, unknown> | null;
  hasDefault?: boolean;
  supersedes?: string | null;
  changes?: Array<string>;
  previousArguments?: Record<string, unknown> | null;
  previousDetails?: Record<string, unknown> | null;
  firstAskedAt?: string | null;
  earlier?: Array<EarlierCall>;
  similar?: Array<EarlierCall>;
  sentBack?: SentBack | null;
  state?: RequestState;
  decisions?: Array<Decision>;
  createdAt: string;
  expiresAt: string;
};

export type RequestState = "approved" | "cancelled" | "denied" | "expired" | "pending" | "superseded";

/** `quorum` different people must approve: any of `approvers`, or anyone if it is empty. */
export type Requirement = {
  approvers?: Array<string>;
  quorum?: number;
  perGroup?: Array<Seats>;
  excluded?: Array<string>;
  needsReason?: boolean;
  needsPasskey?: boolean;
  escalations?: Array<Escalation>;
  reminders?: Array<number>;
};

export type Revalidation = {
  result: "blocked" | "changed" | "passed";
  checkedAt: string;
  changes?: Array<string>;
};

/** What the policy and the tool's own `ask` decided about one call. */
export type Ruling = {
  effect: "allow" | "ask" | "deny";
  reason: string;
  rules?: Array<string>;
  doubts?: Array<string>;
  requirements?: Array<Requirement>;
  forbidsGrants?: boolean;
  isBudgeted?: boolean;
  exceeded?: Array<string>;
  expires: number;
  policyVersion?: string | null;
  explanation?: CallExplanation | null;
};

/** A group's share of a quorum. */
export type Seats = {
  group: string;
  count: number;
};

/** The earlier attempt at a call, which a person sent back with a note. `reason` and `changed` are null if this request's approvers may not see that attempt. */
export type SentBack = {
  callId: string;
  by: string;
  decidedAt: string;
  reason?: string | null;
  changed?: Array<string> | null;
  arguments?: Record<string, unknown>;
};

/** What a person found out about a call whose outcome was unknown. */
export type Settlement = {
  by: string;
  ran: boolean;
  settledAt: string;
  authentication: string;
  reason?: string | null;
};

/** What a draft policy would have decided. `effect` is null if the draft was broken. */
export type Shadow = {
  version: string | null;
  effect: "allow" | "ask" | "deny" | null;
  reason: string;
};

/** Where a call is in its life. */
export type State = "approved" | "blocked" | "cancelled" | "denied" | "expired" | "failed" | "forwarded" | "pending" | "proposed" | "running" | "succeeded" | "unknown";

/** A `ctx.once` step. With neither a result nor an error, it began and never ended. */
export type Step = {
  name: string;
  result?: string | null;
  error?: string | null;
};

export type TableBody = {
  columns: Array<string>;
  rows: Array<Array<unknown>>;
};

/** The files that a call touches. The agent's process finds them, because the policy may be evaluated on another machine. */
export type Targets = {
  basis?: string;
  touches?: Array<Touch>;
  actions?: Array<Action>;
  links?: Record<string, string>;
  projects?: Array<string>;
  home?: string;
  own?: Array<string>;
  isPatch?: boolean;
  isElsewhere?: boolean;
  isPosix?: boolean;
  isPowershell?: boolean;
  readOn?: string | null;
};

/** A tool's definition. A change to it voids open approvals. */
export type ToolBody = {
  version?: string | null;
  /** A hash of the tool's code. */
  code?: string | null;
  summary?: string | null;
  secret?: Array<string>;
  expires?: number | null;
  editable?: boolean;
  idempotent?: boolean;
  resumable?: boolean;
};

/** The files of one command in a chain, or of one argument. Every path is absolute. */
export type Touch = {
  paths?: Array<string>;
  also?: Array<string>;
  folders?: Array<string>;
  trees?: Array<string>;
  credentials?: Array<string>;
  doubt?: string | null;
};
