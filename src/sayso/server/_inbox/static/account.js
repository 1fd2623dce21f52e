// Adding and removing one's own passkeys.

import { guard } from "./guard.js";
import { updateTimes } from "./dom.js";
import { create, sign } from "./passkeys.js";
import { post } from "./server.js";

const problem = document.querySelector(".problem");

async function attempt(action) {
  try {
    await action();
    location.reload();
  } catch (error) {
    problem.textContent = error.message;
    problem.hidden = false;
  }
}

async function enrol(label) {
  const { at, options, vouch } = await post("/account/passkeys/challenge");
  const signed = vouch && (await sign(vouch));
  await post("/account/passkeys", { at, label, vouch: signed, credential: await create(options) });
}

document.querySelector("#enrol")?.addEventListener("submit", (event) => {
  event.preventDefault();
  attempt(() => enrol(event.target.elements.label.value.trim() || "Passkey"));
});

document.addEventListener("click", ({ target: { dataset } }) => {
  if (dataset.remove) attempt(() => post(`/account/passkeys/${dataset.remove}`, {}, "DELETE"));
});

guard(document, "[data-remove]");
updateTimes();
