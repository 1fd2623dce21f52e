// A card's form, drawn from the fields that the server describes. Every value stays text, so no
// digit is rounded here. answers.py says what a change looks like.
//
// Each editor has a `node`, the `control` that takes focus and errors, and `change()`, which is
// undefined while nothing has changed. A group and a list also have `child(position)`.

import { element } from "./dom.js";

const ROWS_AT_ONCE = 50;
const SEARCH_FROM = 10;
const INPUT_TYPES = { secret: "password", date: "date", "date-time": "datetime-local", time: "time" };

let made = 0;
const newId = () => `sayso-field-${++made}`;
const announce = (node) => node.dispatchEvent(new Event("input", { bubbles: true }));

function plainButton(text, label, onclick) {
  return element("button", { type: "button", className: "plain", ariaLabel: label, onclick }, text);
}

function controlFor({ widget, text = "", choices, nullable }) {
  if (widget === "switch") return element("input", { type: "checkbox", role: "switch", checked: text === "true" });
  if (widget === "choice") {
    const options = text ? choices : [["", "Choose…"], ...choices];
    return element("select", {}, ...options.map(([value, label]) => new Option(label, value, false, value === text)));
  }
  const placeholder = widget === "secret" ? "Secret. Type here to replace it." : nullable ? "None" : "";
  const common = { value: text, placeholder, spellcheck: false, autocapitalize: "off", autocomplete: "off" };
  if (widget === "number") return element("input", { inputMode: "decimal", ...common });
  if (widget in INPUT_TYPES) {
    const hasSeconds = /\d\d:\d\d:(?!00)/.test(text);
    return element("input", { type: INPUT_TYPES[widget], step: hasSeconds ? "1" : "", ...common });
  }
  const box = element("textarea", { rows: 1, className: widget, ...common });
  // A stray Enter must not put a line break into an address. Shift and Enter still does.
  if (widget === "line") box.onkeydown = (event) => void (event.key === "Enter" && !event.shiftKey && !event.isComposing && event.preventDefault());
  if (!CSS.supports("field-sizing", "content")) {
    const grow = () => (box.rows = box.value.split("\n").reduce((rows, line) => rows + 1 + Math.floor(line.length / 50), 0));
    box.addEventListener("input", grow);
    grow();
  }
  return box;
}

function inputEditor(field, label) {
  const control = Object.assign(controlFor(field), { id: newId(), ariaLabel: label, ariaRequired: field.required ? "true" : null });
  control.setAttribute("part", "input");
  control.dataset.field = "";
  const key = field.widget === "switch" ? "checked" : "value";
  const first = control[key];
  const before = { secret: "a secret", switch: first ? "Yes" : "No", choice: first && control.selectedOptions?.[0].text }[field.widget] ?? first;
  const reset = plainButton("Reset", `Reset ${label}`, () => {
    control[key] = first;
    announce(control);
    control.focus();
  });
  const was = element("p", { className: "was", hidden: true }, "was ", element("del", {}, before.length > 300 ? `${before.slice(0, 300)}…` : before || "empty"), " ", reset);
  const zone = field.zone && `The time is in UTC${field.zone.replace("Z", "")}.`;
  const words = [field.hint, zone, field.widget === "json" && "Write this one as JSON."].filter(Boolean).join(" ");
  const hint = words && element("p", { className: "hint", id: newId() }, words);
  if (hint) control.setAttribute("aria-describedby", hint.id);
  // A half-typed date has no value, and must not pass for one that was left as it was.
  const change = () => (control.validity.badInput ? "?" : control[key] === first ? undefined : String(control[key]));
  control.addEventListener("input", () => {
    const isChanged = control.classList.toggle("changed", change() !== undefined);
    was.hidden = !isChanged || Boolean(field.empty && field.required);
  });
  const currency = field.currency && element("span", { className: "currency" }, field.currency);
  return { node: element("div", { className: "input" }, currency, control, hint, was), control, change };
}

function groupEditor({ members }, label) {
  const editors = members.map((field) => editorFor(field, field.name));
  const rows = editors.map(({ node, control }, index) => {
    const { name, required, empty } = members[index];
    const caption = control.id ? element("label", { htmlFor: control.id }) : element("span", { className: "label" });
    caption.append(name, required && empty ? element("small", {}, "required") : "");
    return element("div", {}, caption, node);
  });
  const node = element("div", { className: "members", role: "group", ariaLabel: label, tabIndex: -1 }, ...rows);
  function change() {
    const changes = editors.map((each, index) => [index, each.change()]).filter(([, each]) => each !== undefined);
    return changes.length ? { members: changes } : undefined;
  }
  return { node, control: node, change, child: (position) => editors[position] };
}

const textOf = (field) => [field.text, ...(field.members ?? []).map(textOf)].join(" ").toLowerCase();

/** A row is drawn only once it is in view, so a list can be of any length. */
function listEditor({ members = [], blank, hint }, label) {
  const rows = members.map((field, index) => ({ field, index, number: index + 1 }));
  const kept = () => rows.filter((row) => !row.isRemoved);
  const list = element("ol");
  const count = element("span", { className: "quiet", role: "status" });
  const search = element("input", { type: "search", placeholder: "Find in the list", ariaLabel: `Find in ${label}`, hidden: rows.length < SEARCH_FROM });
  let limit = ROWS_AT_ONCE;

  function draw(row) {
    if (row.node) return row.node;
    const name = `${label} ${row.number}`;
    row.editor = editorFor(row.field, name);
    const remove = plainButton("Remove", `Remove ${name}`, () => {
      if (row.index === null) {
        rows.splice(rows.indexOf(row), 1);
        add.focus();
      } else {
        // It stays in its place, so that nothing moves and a slip can be taken back.
        row.editor.node.inert = row.isRemoved = row.node.classList.toggle("dropped");
        remove.textContent = row.isRemoved ? "Restore" : "Remove";
        remove.ariaLabel = `${remove.textContent} ${name}`;
      }
      show();
      announce(list);
    });
    return (row.node = element("li", {}, row.editor.node, remove));
  }

  function show() {
    const wanted = search.value.trim().toLowerCase();
    const found = rows.filter((row) => row.index !== null && (!wanted || textOf(row.field).includes(wanted)));
    const added = rows.filter((row) => row.index === null);
    const nodes = [...found.slice(0, limit), ...added].map(draw);
    if (nodes.length !== list.children.length || nodes.some((node, at) => node !== list.children[at])) list.replaceChildren(...nodes);
    more.hidden = found.length <= limit;
    const removed = rows.length - kept().length;
    const counts = [[kept().length, "in the list"], [removed, "removed"], [added.length, "added"]].filter(([number], at) => number || !at);
    count.textContent = [...counts, ...(wanted ? [[found.length, "found"]] : [])].map(([number, words]) => `${number.toLocaleString()} ${words}`).join(", ");
  }

  let numbered = rows.length;
  const add = plainButton("+ Add", `Add to ${label}`, () => {
    rows.push({ field: blank, index: null, number: ++numbered });
    show();
    focusFirst(rows.at(-1).node);
    announce(list);
  });
  const more = plainButton("Show more", `Show more of ${label}`, () => {
    const next = limit;
    limit += 4 * ROWS_AT_ONCE;
    show();
    focusFirst(list.children[next]);
  });
  search.oninput = (event) => {
    event.stopPropagation();
    show();
  };
  show();

  function change() {
    const sent = kept().map((row) => [row.index, row.editor?.change() ?? null]);
    const isSame = sent.length === members.length && sent.every(([index, each]) => index !== null && each === null);
    return isSame ? undefined : { rows: sent };
  }

  function child(position) {
    const row = kept()[position];
    if (row && !draw(row).isConnected) {
      [search.value, limit] = ["", Math.max(limit, row.number)];
      show();
    }
    return row?.editor;
  }

  const foot = element("div", { className: "list-foot" }, add, more, count);
  const node = element("div", { className: "list-editor", role: "group", ariaLabel: label }, hint && element("p", { className: "hint" }, hint), search, list, foot);
  return { node, control: add, change, child };
}

/** A group or a list that may be absent, or null. */
function optional(field, label, inner) {
  const wasSet = !field.empty;
  const toggle = plainButton("", "", () => {
    show(inner.node.hidden);
    if (!inner.node.hidden) focusFirst(inner.node);
    announce(toggle);
  });
  function show(isSet) {
    inner.node.hidden = !isSet;
    toggle.textContent = isSet ? "Set to none" : "None. Fill in";
    toggle.ariaLabel = `${toggle.textContent}: ${label}`;
  }
  show(wasSet);
  function change() {
    if (inner.node.hidden) return wasSet ? { clear: true } : undefined;
    return inner.change() ?? (wasSet ? undefined : { [field.widget === "list" ? "rows" : "members"]: [] });
  }
  return { ...inner, node: element("div", {}, inner.node, toggle), change };
}

function editorFor(field, label) {
  if (field.widget === "fixed") {
    const node = element("p", { className: "hint" }, "This text is too long to edit in the form, and stays as it is.");
    return { node, control: node, change: () => undefined };
  }
  const nested = { group: groupEditor, list: listEditor }[field.widget]?.(field, label);
  if (!nested) return inputEditor(field, label);
  return field.nullable || (field.empty && !field.required) ? optional(field, label, nested) : nested;
}

export function focusFirst(node) {
  [...node.querySelectorAll("[data-field], input, button")].find((each) => each.offsetParent)?.focus();
}

/** The form in `place`, with its raw JSON on request. */
export class Form {
  #root;
  #raw;

  constructor(place) {
    this.place = place;
    this.#root = groupEditor({ members: JSON.parse(place.dataset.fields) }, null);
    place.replaceChildren(this.#root.node);
  }

  get isRaw() {
    return Boolean(this.#raw);
  }

  /** What to send: the changes of the fields, or the JSON if that was typed in. */
  get typed() {
    return this.#raw?.change() ?? this.#root.change()?.members ?? [];
  }

  /** Show this JSON in place of the fields or, with none, the fields again. */
  showRaw(text) {
    this.#raw?.node.remove();
    this.#raw = text === undefined ? undefined : inputEditor({ widget: "lines", text }, "JSON");
    this.#root.node.hidden = this.isRaw;
    this.#raw?.control.classList.add("json");
    if (this.#raw) this.place.append(this.#raw.node);
    focusFirst(this.place);
  }

  /** The control that an error's `field` names. */
  control(path) {
    if (path === undefined || path === null) return undefined;
    if (this.#raw) return this.#raw.control;
    return String(path).split(".").reduce((editor, position) => editor?.child?.(Number(position)), this.#root)?.control;
  }
}
