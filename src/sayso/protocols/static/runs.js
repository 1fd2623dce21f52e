// One attempt to run one call in this page. The ledger picks the tab: only one claim can win.

const TRIES = 12;
const FOREVER = new Promise(() => {});

export class SaysoError extends Error {
  name = "SaysoError";

  constructor(message, code = "error", status = undefined) {
    super(message);
    this.code = code;
    this.status = status;
  }
}

export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** Call `send` again, up to `tries` times in all, while the server is away. */
export async function withRetries(send, tries) {
  for (let tried = 1; ; tried++) {
    try {
      return await send();
    } catch (error) {
      if (error.status < 500 || tried === tries) throw error;
      await pause(Math.min(10000, 200 * 2 ** tried));
    }
  }
}

const describe = (error) =>
  error instanceof Error ? `${error.name}: ${error.message}` : String(error);

const BROWSER_ERRORS = [TypeError, SyntaxError, RangeError, ReferenceError, DOMException, Event];

// A tool that throws an error of its own says that it failed. An error from the browser, such as
// a fetch whose reply was lost, says nothing of whether the tool had already acted.
function leavesDoubt(error, depth = 0) {
  if (!error || depth > 8) return false;
  if (error instanceof SaysoError) return error.code === "unknown" || error.status !== undefined;
  const status = error.status ?? error.response?.status;
  const hasNoAnswer = status === 0 || status === 408 || status >= 500;
  const isLostRequest = error.name === "TimeoutError" || (error.request && !error.response);
  const isFromBrowser = BROWSER_ERRORS.some((kind) => error instanceof kind);
  if (hasNoAnswer || isLostRequest || isFromBrowser) return true;
  return leavesDoubt(error.cause, depth + 1);
}

export class Run {
  id = [...crypto.getRandomValues(new Uint32Array(4))].map((n) => n.toString(36)).join("-");
  #tool;
  #post;
  #steps;
  #openSteps = new Set();
  #used = []; // the numbers of the answers that this run was given
  #asking = Promise.resolve();
  #status = { version: 0 };
  #wake = () => {};
  #isPaused = false;
  #stopped; // why the function may not go on
  #left;

  constructor(callId, tool, post) {
    this.callId = callId;
    this.#tool = tool;
    this.#post = post;
  }

  // Resolves to whether the call ended here.
  async go() {
    const asked = Date.now();
    const claim = await this.#claim();
    if (!claim.arguments) return claim.state === "blocked";
    if (Date.now() - asked > claim.lease * 500 && !(await this.#claim()).arguments) {
      await this.#send("finish", {
        outcome: "cancelled",
        reason: "its page stalled before it could start",
      });
      return true;
    }
    this.#steps = new Map(Object.entries(claim.steps));
    const left = new Promise((resolve) => (this.#left = resolve));
    const report = await Promise.race([left, this.#enter(claim.arguments)]);
    if (report) await this.#send("finish", report);
    return Boolean(report);
  }

  update(status) {
    if (status.version < this.#status.version) return;
    this.#status = status;
    this.#wake();
  }

  leave() {
    if (!this.#isPaused) return;
    this.#post(`calls/${this.callId}/leave`, { runId: this.id }, { keepalive: true }).catch(
      () => {},
    );
  }

  async #enter(input) {
    const context = {
      callId: this.callId,
      idempotencyKey: this.callId,
      requestApproval: (question) => {
        const answer = this.#asking.then(() => this.#ask(question));
        this.#asking = answer.catch(() => {});
        return answer;
      },
      once: (name, step) => this.#once(name, step),
    };
    let report;
    try {
      report = { outcome: "succeeded", result: storable(await this.#tool.execute(input, context)) };
    } catch (error) {
      report = { outcome: leavesDoubt(error) ? "unknown" : "failed", reason: describe(error) };
    }
    return this.#stopped?.code === "unknown"
      ? { outcome: "unknown", reason: this.#stopped.message }
      : report;
  }

  async #ask({ message, metadata, payload } = {}) {
    const { resumable } = this.#tool.definition.metadata.sayso;
    if (resumable && this.#openSteps.size)
      throw new SaysoError("A resumable tool can't ask while a ctx.once step runs.");
    for (;;) {
      if (this.#stopped) throw this.#stopped;
      const reply = await this.#send("ask", { message, metadata, payload, used: this.#used });
      if (reply.decision) {
        this.#used.push(reply.answer);
        return { approved: true, ...reply.decision };
      }
      if (resumable) {
        // It never settles, so no catch block can carry on without the answer.
        this.#left();
        return FOREVER;
      }
      await this.#waitInPlace();
    }
  }

  async #waitInPlace() {
    this.#isPaused = true;
    try {
      while (this.#status.state !== "running" || !this.#status.held) {
        const { state, held, message } = this.#status;
        if (!held) throw (this.#stopped = new SaysoError(message, state));
        if (state === "approved") await this.#claim();
        else await new Promise((resolve) => (this.#wake = resolve));
      }
    } finally {
      this.#isPaused = false;
    }
  }

  async #once(name, step) {
    if (this.#stopped) throw this.#stopped;
    if (this.#openSteps.has(name))
      throw new SaysoError(`Step ${name} is already running. Give each step its own name.`);
    if (!this.#steps.has(name)) {
      this.#openSteps.add(name);
      try {
        await this.#send("step", { name });
        let ended;
        try {
          ended = { result: storable(await step()) };
        } catch (error) {
          const cutOff = `step ${name} may have taken effect (${describe(error)})`;
          if (leavesDoubt(error)) throw (this.#stopped = new SaysoError(cutOff, "unknown"));
          ended = { error: describe(error) || "it failed" };
        }
        await this.#send("step", { name, ...ended });
        this.#steps.set(name, { result: JSON.stringify(ended.result), error: ended.error });
      } finally {
        this.#openSteps.delete(name);
      }
    }
    const { result, error } = this.#steps.get(name);
    if (error) throw new SaysoError(`Step ${name} failed: ${error}`, "failed");
    if (!result)
      throw (this.#stopped = new SaysoError(`step ${name} was cut off midway`, "unknown"));
    return JSON.parse(result);
  }

  #claim() {
    return this.#send("claim", { tool: this.#tool.definition });
  }

  // Each command is safe to repeat, so a dropped connection loses no result.
  async #send(command, body) {
    const post = () => this.#post(`calls/${this.callId}/${command}`, { runId: this.id, ...body });
    const status = await withRetries(post, TRIES);
    this.update(status);
    return status;
  }
}

// A result that is not JSON must not keep the ledger from learning that the tool ran.
function storable(value) {
  try {
    return JSON.parse(JSON.stringify(value) ?? "null");
  } catch (error) {
    return `It ran, but its result is not JSON (${describe(error)}).`;
  }
}
