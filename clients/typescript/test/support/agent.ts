// A process that says "ready", and then resumes the call whose id it is sent.

import { once } from "node:events";
import { appendFileSync } from "node:fs";
import { Gate } from "@sayso/client";

const gate = new Gate({ lease: Number(process.argv[3]) });
gate.tool({
  name: "pay",
  execute({ to }) {
    appendFileSync(process.argv[2]!, `paid ${to}\n`);
    if (to === "crash") process.kill(process.pid, "SIGKILL");
    return `sent to ${to}`;
  },
});
console.log("ready");
const [id] = await once(process.stdin, "data");
console.log((await gate.resume(`${id}`, { wait: 60 })).message);
