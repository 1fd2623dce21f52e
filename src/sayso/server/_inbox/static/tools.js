// The forms of the pages for grants, pauses, insights and the policy.
import { grantOf, guard, showFieldProblem, typedTerms } from "./decision.js";
import { fetchPart, post, postForPart, root } from "./server.js";

function report(form, error) {
  const alert = form.querySelector("[role=alert]") ?? document.querySelector("[role=alert]");
  alert.textContent = error?.message ?? "";
  alert.hidden = !error;
  showFieldProblem(form, error ?? {});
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
