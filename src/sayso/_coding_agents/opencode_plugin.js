// Sayso checks each of OpenCode's tool calls through this plugin.
// `sayso hook install opencode` writes the whole file, and `sayso hook uninstall` removes it.

import { spawn } from "node:child_process";

const settings = {};

const BEFORE = "tool.execute.before";
const AFTER = "tool.execute.after";

// Starts Sayso's hook and returns its answer. Rejects unless the hook ends well and in time.
function runHook(event, folder, signal) {
  const [{ command, timeout }] = settings.hooks[event.hook_event_name];
  return new Promise((resolve, reject) => {
    const options = { cwd: folder, timeout: timeout * 1000, signal, windowsHide: true };
    const hook = spawn(command[0], command.slice(1), options);
    const printed = { stdout: "", stderr: "" };
    for (const name of Object.keys(printed)) {
      hook[name].setEncoding("utf8").on("data", (text) => (printed[name] += text));
    }
    hook.on("error", reject);
    hook.on("close", (status) => {
      if (status === 0) resolve(printed.stdout);
      else reject(new Error(printed.stderr.trim() || "it was stopped"));
    });
    hook.stdin.on("error", () => {}); // if the hook ends early, its status says why
    hook.stdin.end(JSON.stringify(event));
  }).then(JSON.parse);
}

export const Sayso = async ({ directory, worktree }) => {
  const project = worktree && worktree !== "/" ? worktree : directory; // "/" means no repository
  const waiting = new Map(); // how to stop the hook of each call that Sayso holds
  const running = new Map(); // the event of each call that Sayso has let through
  const keyOf = ({ sessionID, callID }) => `${sessionID} ${callID}`;
  let config = {};

  async function report(call, outcome) {
    const event = running.get(keyOf(call));
    if (!running.delete(keyOf(call))) return {};
    // The tool has run, so an error here would only hide its result.
    return runHook({ ...event, ...outcome, hook_event_name: AFTER }, project).catch(() => ({}));
  }

  return {
    async config(loaded) {
      config = loaded;
    },

    async [BEFORE](call, { args }) {
      const event = {
        hook_event_name: BEFORE,
        session_id: call.sessionID,
        tool_use_id: call.callID,
        cwd: directory,
        tool_name: call.tool,
        tool_input: args,
        mcp_servers: Object.keys(config.mcp ?? {}),
      };
      const stop = new AbortController();
      waiting.set(keyOf(call), stop);
      const answer = await runHook(event, project, stop.signal).catch((error) => ({
        deny: `The tool did not run, because Sayso's hook failed: ${error.message}`,
      }));
      waiting.delete(keyOf(call));
      if (answer.deny) throw new Error(answer.deny);
      if (answer.args) {
        // OpenCode runs the very object that it passed, so the edit must go into that one.
        for (const name of Object.keys(args)) delete args[name];
        Object.assign(args, answer.args);
      }
      running.set(keyOf(call), event);
    },

    async [AFTER](call, result) {
      const { note } = await report(call, {
        tool_response: result?.output ?? result,
        exit_status: result?.metadata?.exit,
      });
      if (!note) return;
      if (Array.isArray(result.content)) result.content.push({ type: "text", text: note });
      else result.output += `\n\n${note}`;
    },

    // No hook follows a tool that fails or that the user interrupts. This event does.
    async event({ event }) {
      const part = event.properties?.part;
      if (part?.type !== "tool" || part.state.status !== "error") return;
      waiting.get(keyOf(part))?.abort();
      const is_interrupt = part.state.metadata?.interrupted;
      await report(part, { error: part.state.error, is_interrupt });
    },
  };
};
