// A real OpenID Connect provider on loopback. It prints its URL, and ends when its input does.
// PUT /accounts/NAME sets an account's claims. Its `forge` spoils the ID token that it gets.

import { createServer } from "node:http";
import { json, text } from "node:stream/consumers";
import { SignJWT, decodeJwt, decodeProtectedHeader, exportJWK, generateKeyPair } from "jose";
import Provider from "oidc-provider";

const server = createServer();
await new Promise((listening) => server.listen(0, "127.0.0.1", listening));
const issuer = `http://127.0.0.1:${server.address().port}`;
const [own, strangers] = await Promise.all([0, 1].map(async () => (await generateKeyPair("RS256", { extractable: true })).privateKey));
const accounts = new Map();

const provider = new Provider(issuer, {
  clients: [{ client_id: "sayso", client_secret: "hush", redirect_uris: ["http://localhost/"] }],
  jwks: { keys: [await exportJWK(own)] },
  cookies: { keys: ["test"] },
  pkce: { required: () => true },
  claims: { email: ["email", "email_verified"], profile: ["preferred_username", "groups", "org"] },
  features: { devInteractions: { enabled: false } },
  findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ ...accounts.get(sub), sub }) }),
});
// Each test's server has a port of its own.
provider.Client.prototype.redirectUriAllowed = (uri) => /^http:\/\/(localhost|127\.0\.0\.1):\d+\/signin\/oidc\/callback$/.test(uri);

provider.use(async (context, next) => {
  await next();
  const token = context.body?.id_token;
  const forge = token && accounts.get(decodeJwt(token).sub).forge;
  if (!forge) return;
  const { key, ...claims } = forge;
  const forged = new SignJWT({ ...decodeJwt(token), ...claims }).setProtectedHeader(decodeProtectedHeader(token));
  context.body.id_token = await forged.sign(key ? strangers : own);
});

async function signIn(request, response) {
  const { params } = await provider.interactionDetails(request, response);
  if (request.method === "GET") {
    response.setHeader("Content-Type", "text/html");
    return response.end('<form method="post"><label>Account <input name="account"></label><button>Continue</button></form>');
  }
  const accountId = new URLSearchParams(await text(request)).get("account");
  const grant = new provider.Grant({ accountId, clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  await provider.interactionFinished(request, response, { login: { accountId }, consent: { grantId: await grant.save() } });
}

const rest = provider.callback();
server.on("request", async (request, response) => {
  if (request.url.startsWith("/interaction/")) return signIn(request, response);
  if (!request.url.startsWith("/accounts/")) return rest(request, response);
  accounts.set(request.url.slice("/accounts/".length), await json(request));
  response.end();
});

console.log(issuer);
process.stdin.on("end", () => process.exit()).resume();
