// An official TypeScript client that does what it is told: one JSON command in, one answer out.
import { createInterface } from "node:readline";

const [kind, target] = [process.argv[2], JSON.parse(process.argv[3])];
const isOld = kind === "sdk";
const from = (old, current) => import(`@modelcontextprotocol/${isOld ? old : current}`);
const { Client } = await from("sdk/client/index.js", "client");
const { StdioClientTransport } = await from("sdk/client/stdio.js", "client/stdio");
const { StreamableHTTPClientTransport } = await from("sdk/client/streamableHttp.js", "client");

const client = new Client(
  { name: "test", version: "1" },
  {
    capabilities: { elicitation: { form: {} }, ...(isOld && { tasks: {} }) },
    ...(!isOld && { versionNegotiation: { mode: "auto" } }),
  },
);
const elicit = isOld
  ? (await import("@modelcontextprotocol/sdk/types.js")).ElicitRequestSchema
  : "elicitation/create";
client.setRequestHandler(elicit, () => ({ action: "accept", content: { interpretation: "snake" } }));

const headers = { authorization: `Bearer ${process.env.SAYSO_MCP_TOKEN}` };
await client.connect(
  Array.isArray(target)
    ? new StdioClientTransport({ command: target[0], args: target.slice(1), env: process.env })
    : new StreamableHTTPClientTransport(new URL(target), { requestInit: { headers } }),
);
await client.listTools(); // after which it checks results against each tool's outputSchema

async function run({ name, args, timeout, asTask }) {
  const call = { name, arguments: args };
  if (!asTask) {
    return isOld ? client.callTool(call, undefined, { timeout }) : client.callTool(call, { timeout });
  }
  const seen = [];
  for await (const step of client.experimental.tasks.callToolStream(call)) {
    if (step.type === "error") throw step.error;
    if (step.type === "result") return { ...step.result, seen };
    seen.push(step.task.status);
  }
}

console.log(JSON.stringify({ version: client.getNegotiatedProtocolVersion?.() }));
for await (const line of createInterface({ input: process.stdin })) {
  const answer = await run(JSON.parse(line)).catch((error) => ({ raised: String(error) }));
  console.log(JSON.stringify(answer));
}
await client.close();
