// The dialog that decides many requests in one step, and then shows what became of each.

import { element } from "./dom.js";
import { post, postForPart } from "./server.js";

const OUTCOMES = {
  approved: ["Approved", "good"],
  denied: ["Denied", "bad"],
  "sent back": ["Sent back", "accent"],
  counted: ["Waits for others", "warn"],
  refused: ["Not decided", "warn"],
};

const dialog = document.querySelector("#review");
const all = (selector, root = dialog) => [...root.querySelectorAll(selector)];
const boxOf = (row) => row.querySelector("input");
const number = (count) => count.toLocaleString("en");

export let isDeciding = false;
let onDecided;

/** The rows that a verdict would cover: only what the dialog shows as ticked. */
const rowsFor = (verdict) =>
  all(verdict === "approve" ? "[data-approvable]" : "[data-id]").filter((row) => boxOf(row).checked);

export async function openReview(ids, drafted, whenDecided) {
  onDecided = whenDecided;
  if (!isDeciding) dialog.replaceChildren(await postForPart("/review/tables", { ids, drafted }));
  recount();
  dialog.showModal();
}

function recount() {
  for (const button of all("[data-verdict]")) {
    const count = rowsFor(button.dataset.verdict).length;
    button.textContent = `${button.dataset.label} ${number(count)}`;
    button.disabled = isDeciding || count === 0;
  }
  for (const box of all("[data-all]")) {
    const open = all("[data-id] input:enabled", box.closest("table"));
    const ticked = open.filter((each) => each.checked).length;
    box.checked = ticked > 0;
    box.indeterminate = ticked > 0 && ticked < open.length;
    box.disabled = open.length === 0;
  }
}

function tell(text, tone = "") {
  const status = dialog.querySelector("#review-status");
  Object.assign(status, { textContent: text, className: `notice ${tone}`, hidden: false });
  return status;
}

function showResult(row, { outcome, why }) {
  const [words, tone] = OUTCOMES[outcome];
  const badge = element("span", { className: `badge ${tone}` }, words);
  row.querySelector(".result").replaceChildren(badge, element("small", {}, why));
  row.closest("table").classList.add("answered");
  Object.assign(boxOf(row), { checked: false, disabled: outcome !== "refused" });
}

async function decide(verdict) {
  const reason = dialog.querySelector("#review-reason");
  if (verdict === "revise" && !reason.value.trim()) {
    tell("Say in the message what the agents should change.", "bad");
    return reason.focus();
  }
  const rows = rowsFor(verdict);
  isDeciding = true;
  recount();
  tell(`Deciding ${number(rows.length)}…`).focus();
  try {
    const results = await post("/review", { verdict, reason: reason.value, ids: rows.map((row) => row.dataset.id) });
    for (const row of rows) showResult(row, results[row.dataset.id]);
    const counts = Object.entries(OUTCOMES)
      .map(([outcome, [words]]) => [words, Object.values(results).filter((each) => each.outcome === outcome).length])
      .filter(([, count]) => count);
    const summary = counts.map(([words, count]) => `${words}: ${number(count)}.`).join(" ");
    const isShort = ({ outcome }) => outcome === "counted" || outcome === "refused";
    tell(summary, Object.values(results).some(isShort) ? "warn" : "good");
    rows.find((row) => isShort(results[row.dataset.id]))?.scrollIntoView({ block: "nearest" });
    reason.value = "";
    onDecided(dialog.open ? "" : summary);
  } catch (error) {
    tell(error.message, "bad");
    if (!dialog.open) dialog.showModal();
  } finally {
    isDeciding = false;
    recount();
  }
}

dialog.addEventListener("click", ({ target }) => {
  if (target.dataset.verdict && !isDeciding) decide(target.dataset.verdict);
});

dialog.addEventListener("change", ({ target }) => {
  if (target.type !== "checkbox") return;
  if (target.matches("[data-all]")) {
    for (const box of all("[data-id] input:enabled", target.closest("table"))) box.checked = target.checked;
  }
  recount();
});
