const $ = (selector) => document.querySelector(selector);
const element = (tag, properties, ...children) => {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
};

const staff = await (await fetch("api/staff")).json();
const person = () => staff.find(({ id }) => id === $("#who").value);
const capitalized = (name) => name[0].toUpperCase() + name.slice(1);
let shown = "";

async function api(path, body) {
  const headers = { "Content-Type": "application/json", "X-Staff": person().id };
  const response = await fetch(`api/${path}`, { method: body ? "POST" : "GET", headers, body: JSON.stringify(body) });
  const reply = await response.json();
  if (!response.ok) throw new Error(typeof reply.detail === "string" ? reply.detail : "That did not work.");
  return reply;
}

async function act(path, body) {
  const problem = await api(path, body).catch((error) => error);
  Object.assign($("#problem"), { hidden: !problem, textContent: problem?.message ?? "" });
  await refresh();
  return !problem;
}

function signIn() {
  $("sayso-inbox").token = () => api("inbox-token");
  return refresh();
}

async function refresh() {
  const asked = person();
  const desk = await api("desk");
  const next = JSON.stringify([asked.id, desk]);
  if (asked !== person() || next === shown) return;
  shown = next;
  $("#chat").hidden = asked.role === "manager";
  $("#approvals").hidden = asked.role !== "manager";
  $("#limit").textContent = `At ${asked.company}, a refund over $${asked.refund_limit} needs a manager.`;
  $("#messages").replaceChildren(...desk.messages.map(({ author, text }) => element("li", { className: author }, text)));
  $("#refunds").replaceChildren(...desk.refunds.map((each) => element("li", {}, `$${each.amount} for order ${each.order_number}`)));
}

$("#who").append(...staff.map(({ id, role, company }) => new Option(`${capitalized(id)}, ${role} at ${company}`, id)));
$("#who").addEventListener("change", signIn);
$("sayso-inbox").addEventListener("count", ({ detail }) => ($("#badge").textContent = detail || ""));
$("form").addEventListener("submit", async (event) => {
  event.preventDefault();
  const input = $("form input");
  const text = input.value;
  input.value = "";
  if (!(await act("messages", { text }))) input.value = text;
});
setInterval(() => refresh().catch(() => {}), 1000); // The app may be restarting.
await signIn();
