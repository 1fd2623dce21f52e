// Talking to the server. Pages arrive as HTML, so no argument ever passes through JSON.parse here.

export const { root, view } = document.body.dataset;

async function send(url, options) {
  let response;
  try {
    response = await fetch(url, options);
  } catch {
    throw new Error("The server can't be reached, so nothing is confirmed. Try again.");
  }
  if (response.ok) return response;
  const reply = await response.json().catch(() => null);
  const { code, field, message: said } = reply?.error ?? {};
  const message = code === "unauthenticated" ? "You are signed out. Reload the page to sign in." : said;
  throw Object.assign(new Error(message ?? `The server answered ${response.status}.`), { code, field });
}

function sendJSON(path, body, method) {
  const headers = { "Content-Type": "application/json", "X-Sayso-CSRF": document.body.dataset.csrf };
  const url = new URL(root + path, location);
  const tenant = new URLSearchParams(location.search).get("tenant"); // the operator chose one
  if (tenant) url.searchParams.set("tenant", tenant);
  return send(url, { method, headers, body: JSON.stringify(body) });
}

async function partOf(response) {
  const template = document.createElement("template");
  template.innerHTML = await response.text();
  return template.content;
}

export async function post(path, body = {}, method = "POST") {
  const response = await sendJSON(path, body, method);
  return response.status === 204 ? null : response.json();
}

export const get = async (url) => (await send(url)).json();

export async function fetchPart(href, part) {
  const url = new URL(href, location);
  if (part) url.searchParams.set("part", part);
  return partOf(await send(url));
}

export async function postForPart(path, body) {
  return partOf(await sendJSON(path, body, "POST"));
}

/** Calls `onChange` with a call's id when it changes, and with none after any gap. */
export function follow(onChange, onConnection) {
  let cursor = document.body.dataset.cursor;
  const open = () => {
    const source = new EventSource(`${root}/api/v1/events?cursor=${cursor}`);
    source.onopen = () => {
      onConnection(true);
      onChange();
    };
    source.addEventListener("call", (event) => onChange(JSON.parse(event.data).id));
    source.onerror = () => {
      onConnection(false);
      // A browser gives up on a proxy's error page, so reconnecting is done here.
      source.close();
      cursor = "";
      setTimeout(open, 1000 + Math.random() * 1000);
    };
  };
  open();
}
