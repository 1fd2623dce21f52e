// WebAuthn in the browser. The server sends and takes bytes as base64url.

const toBytes = (text) => Uint8Array.from(atob(text.replaceAll("-", "+").replaceAll("_", "/")), (letter) => letter.charCodeAt(0));
const toText = (bytes) => btoa(String.fromCharCode(...new Uint8Array(bytes))).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
const withIds = (list = []) => list.map((each) => ({ ...each, id: toBytes(each.id) }));

const PROBLEMS = {
  NotAllowedError: "The passkey was not confirmed, so nothing changed.",
  InvalidStateError: "This device already has a passkey of yours. Use another device or a security key.",
  SecurityError: "Passkeys work only at the inbox's public address. Open it there.",
};

async function ask(method, options) {
  if (!window.PublicKeyCredential) throw new Error("This browser has no passkeys at this address.");
  try {
    return await navigator.credentials[method]({ publicKey: { ...options, challenge: toBytes(options.challenge) } });
  } catch (error) {
    throw new Error(PROBLEMS[error.name] ?? error.message);
  }
}

export async function sign({ at, options }) {
  const { id, response } = await ask("get", { ...options, allowCredentials: withIds(options.allowCredentials) });
  return {
    at,
    credentialId: id,
    clientData: toText(response.clientDataJSON),
    authenticatorData: toText(response.authenticatorData),
    signature: toText(response.signature),
  };
}

export async function create(options) {
  const user = { ...options.user, id: toBytes(options.user.id) };
  const { id, type, response } = await ask("create", { ...options, user, excludeCredentials: withIds(options.excludeCredentials) });
  return { id, rawId: id, type, response: { clientDataJSON: toText(response.clientDataJSON), attestationObject: toText(response.attestationObject) } };
}
