// The admin's page. Each change is a call to the HTTP API, after which the page is loaded again.

import { guard } from "./guard.js";
import { updateTimes } from "./dom.js";
import { post } from "./server.js";

const api = (method, path, body) => post(`/api/v1${path}`, body, method);
const secret = document.querySelector("#secret");

function open(dialog, { title, about, values = {} }) {
  const form = dialog.querySelector("form");
  form.reset();
  if (title) dialog.querySelector("h2").textContent = title;
  if (about) dialog.querySelector(".about").textContent = about;
  for (const [name, value] of Object.entries(values)) if (form.elements[name]) form.elements[name].value = value;
  dialog.showModal();
  return form;
}

/** Show a form, and keep it open with the server's words if that refuses it. */
function ask(id, content, action) {
  const dialog = document.querySelector(`#${id}`);
  const form = open(dialog, content);
  const problem = form.querySelector(".problem");
  problem.hidden = true;
  form.onsubmit = async (event) => {
    event.preventDefault();
    event.submitter.disabled = true;
    try {
      await action(Object.fromEntries(new FormData(form)));
      dialog.close();
      if (!secret.open) location.reload();
    } catch (error) {
      problem.textContent = error.message;
      problem.hidden = false;
    } finally {
      event.submitter.disabled = false;
    }
  };
  return form;
}

function reveal(title, about, text) {
  const input = open(secret, { title, about }).querySelector("input");
  input.value = text;
  input.select();
}

const lines = (text) => text.split("\n").map((each) => each.trim()).filter(Boolean);
const shown = ({ role, groups, email, slackId }) => ({ role, groups: lines(groups), email: email || null, slackId: slackId || null });

function editPerson(title, method, values) {
  const form = ask("person", { title, values }, ({ name, groups, ...rest }) => {
    // The server refuses the change if the person is no longer as this page showed them.
    const was = method === "PATCH" ? shown(values) : null;
    return api(method, `/people/${encodeURIComponent(name.trim())}`, { ...rest, groups: lines(groups), was });
  });
  form.elements.name.readOnly = Boolean(values);
}

const actions = {
  "new-person": () => editPerson("Add a person", "PUT"),
  restore: (row) => editPerson(`Add ${row.name} again`, "PUT", row),
  edit: (row) => editPerson(`Edit ${row.name}`, "PATCH", row),
  invite: ({ name }) =>
    ask("confirm", { title: `Invite ${name}?`, about: "Whoever opens the link signs in as them. It replaces any earlier invitation." }, async () => {
      const { token } = await api("POST", "/invitations", { name });
      reveal(`Invitation for ${name}`, "Send it to them alone. It works once, within 7 days.", `${secret.dataset.address}/join?code=${token}`);
    }),
  remove: ({ name }) =>
    ask("confirm", { title: `Remove ${name}?`, about: "They are signed out, and their approvals of calls that have not run stop counting." }, () =>
      api("DELETE", `/people/${encodeURIComponent(name)}`),
    ),
  "remove-passkey": ({ name }, { dataset }) =>
    ask("confirm", { title: `Remove this passkey of ${name}?`, about: "Approvals that it signed stop counting, unless their calls have run." }, () =>
      api("DELETE", `/passkeys/${dataset.id}/${encodeURIComponent(name)}`),
    ),
  "new-token": () =>
    ask("token", {}, async ({ name, role, days }) => {
      const { token } = await api("POST", "/tokens", { name: name.trim(), role, expires: days ? days * 86400 : null });
      reveal(`Token for ${name}`, "It is shown only this once. Use it as SAYSO_TOKEN.", token);
    }),
  revoke({ name, role }, { dataset }) {
    const about = role === "agent" ? "It stops working at once." :
      "It stops working at once, with any sessions that it opened. What was done with it ends too: approvals of calls that have not run, grants, and notifications on devices. Their other tokens and sessions are not affected.";
    ask("confirm", { title: `Revoke this credential of ${name}?`, about }, () => api("DELETE", `/tokens/${dataset.id}`));
  },
  async copy(_, button) {
    const input = secret.querySelector("input");
    input.select();
    await (navigator.clipboard?.writeText(input.value) ?? document.execCommand("copy")); // plain HTTP has no clipboard
    button.textContent = "Copied";
  },
  close: (_, button) => button.closest("dialog").close(),
};

document.addEventListener("click", ({ target }) => {
  const button = target.closest("[data-do]");
  if (button) actions[button.dataset.do](button.closest("tr")?.dataset, button);
});

secret.addEventListener("close", () => location.reload());
guard(document, "#confirm button:not([type=button])");
updateTimes();
