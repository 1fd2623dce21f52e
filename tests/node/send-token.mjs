// Loaded before the conformance suite, which has no option for a header.
import { subscribe } from "node:diagnostics_channel";
import http from "node:http";
import { syncBuiltinESMExports } from "node:module";

const bearer = `Bearer ${process.env.SAYSO_MCP_TOKEN}`;
subscribe("undici:request:create", ({ request }) => request.addHeader("authorization", bearer));

const plain = http.request;
http.request = (...given) => plain(...given).setHeader("authorization", bearer);
syncBuiltinESMExports();
