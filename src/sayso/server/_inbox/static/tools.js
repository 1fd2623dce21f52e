// The forms of the pages for grants, pauses, insights and the policy.

import { clearFieldProblems, markField } from "./dom.js";
import { guard } from "./guard.js";
import { fetchPart, post, postForPart, root } from "./server.js";

function report(form, error) {
  const alert = form.querySelector("[role=alert]") ?? document.querySelector("[role=alert]");
  alert.textContent = error?.message ?? "";
  alert.hidden = !error;
  clearFieldProblems(form);
  const input = form.querySelector(`[data-field="${error?.field}"]`);
  if (input) markField(input, error.message);
}

function onSubmit(form, act) {
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    const button = form.querySelector("button");
    button.disabled = true;
    try {
      await act();
      report(form);
    } catch (error) {
      report(form, error);
    }
    button.disabled = false;
  });
}

const filled = (form) => Object.fromEntries([...new FormData(form)].filter(([, value]) => value));

for (const form of document.querySelectorAll("[data-post]")) {
  onSubmit(form, async () => {
    await post(form.dataset.post, form.dataset.body ? JSON.parse(form.dataset.body) : filled(form));
    if (form.dataset.then) location.assign(root + form.dataset.then);
    else location.reload();
  });
}

for (const form of document.querySelectorAll("[data-show]")) {
  onSubmit(form, async () => {
    const result = form.querySelector("[data-result]");
    const body = { ...Object.fromEntries(new FormData(form)), text: document.getElementById("draft").value };
    result.replaceChildren();
    result.append(await postForPart(form.dataset.show, body));
  });
}

for (const place of document.querySelectorAll("[data-load]")) {
  fetchPart(place.dataset.load).then(
    (part) => place.replaceChildren(part),
    (error) => place.replaceChildren(error.message),
  );
}

/** A grant form as it is filled in, for the server to read and put into words. */
function typedTerms(form) {
  const { expires, uses, scope, when } = form.elements;
  return {
    origin: form.dataset.origin,
    expires: Number(expires.value),
    uses: uses.value,
    scope: scope.value,
    when: when.value,
    arguments: [...form.querySelectorAll("[data-name]")].map((row) => [
      JSON.parse(row.dataset.name),
      row.querySelector("select").value,
      row.querySelector("input")?.value ?? "",
    ]),
  };
}

/** The grant whose reach is on the screen. */
function grantOf(form) {
  const terms = form.querySelector("[data-terms]")?.dataset.terms;
  if (!terms) throw new Error("The grant's reach is not shown yet. Try again.");
  const also = new FormData(form).getAll("also");
  return { origin: form.dataset.origin, terms: JSON.parse(terms), also };
}

/** Only terms whose reach is on the screen can be granted. */
function setUpGrant(form) {
  const reach = form.querySelector("#reach");
  const button = form.querySelector("button");
  let latest = 0;

  async function restate() {
    const turn = ++latest;
    reach.querySelector("[data-terms]")?.removeAttribute("data-terms");
    for (const limit of form.querySelectorAll("[name=limit]")) {
      limit.hidden = ["same", "vary"].includes(limit.closest("[data-name]").querySelector("select").value);
    }
    button.disabled = true;
    reach.setAttribute("aria-busy", "true");
    try {
      const part = await postForPart("/grants/reach", typedTerms(form));
      if (turn !== latest) return;
      const ticked = new FormData(form).getAll("also");
      for (const box of part.querySelectorAll("input")) box.checked = ticked.includes(box.value);
      reach.replaceChildren(part);
      button.disabled = false;
      report(form);
    } catch (error) {
      if (turn !== latest) return;
      reach.replaceChildren();
      report(form, error);
    }
    reach.removeAttribute("aria-busy");
  }

  form.addEventListener("input", (event) => event.target.name === "also" || restate());
  addEventListener("pageshow", restate); // a browser may have restored other values
  onSubmit(form, async () => {
    await post("/api/v1/grants", grantOf(form));
    location.assign(`${root}/`);
  });
}

document.querySelectorAll("#grant").forEach(setUpGrant);
guard(document, "[data-guarded], [data-post] button");
