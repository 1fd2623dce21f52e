// The forms of the pages for grants, pauses, insights and the policy.
import { fetchPart, post, postForPart, root } from "./server.js";

function report(form, error) {
  const alert = form.querySelector("[role=alert]") ?? document.querySelector("[role=alert]");
  alert.textContent = error?.message ?? "";
  alert.hidden = !error;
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

/** Limits stay text, so that no digit is rounded away. */
function termsOf(form) {
  const { expires, uses, scope, when } = form.elements;
  const count = uses.value.trim();
  if (!/^\d*$/.test(count)) throw new Error("Uses must be a whole number, or empty for no limit.");
  const named = { same: [], vary: [], atMost: [], total: [] };
  for (const row of form.querySelectorAll("[data-name]")) {
    const mode = row.querySelector("select").value;
    const limit = row.querySelector("input");
    if (limit) limit.hidden = mode === "same" || mode === "vary";
    named[mode].push([JSON.parse(row.dataset.name), limit?.value.trim()]);
  }
  return {
    expires: Number(expires.value),
    uses: count ? Number(count) : null,
    scope: scope.value,
    when: when.value.trim() || null,
    vary: named.vary.map(([name]) => name),
    atMost: Object.fromEntries(named.atMost),
    total: Object.fromEntries(named.total),
  };
}

/** Only terms whose reach is on the screen can be granted. */
function setUpGrant(form) {
  const { origin } = form.dataset;
  const reach = form.querySelector("#reach");
  const button = form.querySelector("button");
  const ticked = () => new FormData(form).getAll("also");
  let shown = null;
  let latest = 0;

  async function restate() {
    const turn = ++latest;
    shown = null;
    button.disabled = true;
    reach.setAttribute("aria-busy", "true");
    try {
      const terms = termsOf(form);
      const part = await postForPart("/grants/reach", { origin, terms });
      if (turn !== latest) return;
      for (const box of part.querySelectorAll("input")) box.checked = ticked().includes(box.value);
      reach.replaceChildren(part);
      shown = terms;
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
    if (!shown) throw new Error("The grant's reach is not shown yet. Try again.");
    await post("/api/v1/grants", { origin, terms: shown, also: ticked() });
    location.assign(`${root}/`);
  });
}

document.querySelectorAll("#grant").forEach(setUpGrant);
