// Making and reading the card's nodes.

export function element(tag, properties = {}, ...children) {
  const { part, data, ...rest } = properties;
  const node = Object.assign(document.createElement(tag), rest);
  Object.assign(node.dataset, data);
  if (part) node.setAttribute("part", part);
  node.append(...children.filter(Boolean));
  return node;
}

// Only HTML that Sayso's server rendered comes through here, with all its text escaped.
const asIs = { createHTML: (html) => html };
let policy;

export function fromHTML(html) {
  try {
    policy ??= globalThis.trustedTypes?.createPolicy("sayso", asIs) ?? asIs;
  } catch {
    policy = asIs; // the page names its policies, and may not enforce them
  }
  return element("template", { innerHTML: policy.createHTML(html) }).content.firstElementChild;
}

export const hasFocus = (node) => node.contains(node.getRootNode().activeElement);

export function clearFieldProblems(root) {
  for (const note of root.querySelectorAll(".field-problem")) note.remove();
  for (const input of root.querySelectorAll("[aria-invalid]")) {
    input.ariaInvalid = null;
    input.removeAttribute("aria-errormessage");
  }
}

let notes = 0;

/** Put a message beside an input, where a screen reader finds it too. */
export function markField(input, message) {
  const note = element("p", { className: "field-problem", ariaLive: "assertive", textContent: message, id: `sayso-problem-${++notes}` });
  input.after(note);
  input.ariaInvalid = "true";
  input.setAttribute("aria-errormessage", note.id);
  return input;
}

const UNITS = [["d", 86400], ["h", 3600], ["m", 60]];

/** Show times in the reader's own terms. */
export function updateTimes(root = document) {
  for (const time of root.querySelectorAll("time")) {
    const moment = new Date(time.dateTime);
    const ahead = (moment - Date.now()) / 1000;
    const [unit, size] = UNITS.find(([, size]) => Math.abs(ahead) >= 2 * size) ?? ["s", 1];
    const length = Math.round(Math.abs(ahead) / size) + unit;
    const words = ahead > 0 ? `in ${length}` : `${length} ago`;
    if (time.textContent !== words) time.textContent = words;
    time.onpointerenter ??= () => (time.title = moment.toLocaleString());
  }
}
