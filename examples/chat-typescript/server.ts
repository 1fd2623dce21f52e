// Serves the page and the chat's routes.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { serve } from "@hono/node-server";
import { buildSync } from "esbuild";
import { Hono } from "hono";
import { answer, gateOf } from "./agent.ts";

const page = readFileSync(join(import.meta.dirname, "index.html"), "utf8");
const entryPoints = [join(import.meta.dirname, "page.tsx")];
const [script] = buildSync({ entryPoints, bundle: true, minify: true, write: false }).outputFiles;

const app = new Hono()
  .get("/", (c) => c.html(page))
  .get("/page.js", (c) => c.body(script.text, 200, { "Content-Type": "text/javascript" }))
  .post("/api/chat", (c) => answer(c.req.raw))
  .get("/api/chat/:id/pending", async (c) => {
    const requests = await gateOf(c.req.param("id")).pending();
    return c.json(requests.length);
  });

serve({ fetch: app.fetch, hostname: "127.0.0.1", port: Number(process.env.PORT ?? 3000) }, (at) =>
  console.log(`Open http://127.0.0.1:${at.port}`),
);
