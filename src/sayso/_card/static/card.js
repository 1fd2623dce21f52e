// One card: its buttons, its draft, and sending its answer. The server renders it from card.html.

import { clearFieldProblems, element, hasFocus, markField, updateTimes } from "./dom.js";
import { Form, focusFirst } from "./form.js";
import { unsettle } from "./guard.js";

const CHECK_AFTER = 250; // milliseconds without typing
const DONE = { approve: "Approved.", deny: "Denied.", revise: "Sent back." };

export class Card {
  #host;
  #form;
  #title;
  #checks = 0;
  #timer;

  /**
   * `host.post(action, body)` sends to this request's "answer" or "draft" route, and
   * `host.decided(card, words)` is told once the server has confirmed an answer. A host that can
   * use passkeys has `host.sign(body)`.
   */
  constructor(node, host) {
    this.#host = host;
    this.#adopt(node);
  }

  #adopt(node) {
    this.node = node;
    this.#title = this.find("h2")?.textContent;
    const payload = this.find(".fields:not(.editor *)");
    this.#form = payload ? new Form(payload) : undefined;
    node.addEventListener("click", ({ target }) => {
      const button = target.closest("[data-do]");
      if (button) this.#actions[button.dataset.do]?.(button);
    });
    node.addEventListener("input", ({ target }) => target.closest(".fields") && this.#edited());
    node.addEventListener("keydown", (event) => this.#key(event));
    updateTimes(node);
  }

  get id() {
    return this.node.dataset.id;
  }

  find(selector) {
    return this.node.querySelector(selector);
  }

  get hasEdits() {
    return Boolean(this.#form?.typed.length);
  }

  /** Whether an answer was begun and not sent. */
  get hasDraft() {
    const reasons = [...this.node.querySelectorAll("[data-reason]")];
    return !this.node.matches(".closed") && (this.hasEdits || reasons.some((each) => each.value));
  }

  /** Focus goes to the title, so that a screen reader names the card and no key presses a button. */
  focus() {
    this.find("h2")?.focus({ preventScroll: true });
  }

  /** A key does only what a button on the screen would. */
  press(name) {
    const button = this.find(`[data-do="${name}"]`);
    if (name === "edit" && this.#form) focusFirst(this.#form.place);
    else if (button?.offsetParent) button.click();
  }

  #actions = {
    approve: (button) => this.#approve(button),
    always: (button) => this.#approve(button),
    edit: () => this.#toggleEditor(),
    raw: (button) => this.#toggleRaw(button),
    refuse: () => this.#askWhy("deny"),
    "send-back": () => this.#askWhy("revise"),
    keep: () => this.#askWhy(null),
    deny: (button) => this.#decline(button),
    revise: (button) => this.#decline(button),
  };

  #key(event) {
    if (event.isComposing || event.repeat) return;
    const denial = event.target.closest(".denial");
    if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey) || !event.target.matches("input, textarea, select")) return;
    event.preventDefault();
    // Someone who is typing in the message box has not tapped by accident, so this is not guarded.
    if (denial) this.#decline(denial.querySelector("[data-guarded]:not([hidden])"));
    else this.press("approve");
  }

  #approve(button) {
    const reason = this.find('[data-reason="approve"]').value;
    if (!this.find(".approval").hidden && !reason.trim()) return this.showProblem({ message: "Approving this takes a reason. Say why." });
    const always = button.dataset.do === "always";
    return this.#send(button, { verdict: "approve", reason, fields: this.#form?.typed ?? [], ...(always && { always }) });
  }

  #decline(button) {
    const [verdict, message] = [button.dataset.do, this.find('[data-reason="deny"]')];
    if (button.disabled) return;
    if (verdict === "revise" && !message.value.trim()) {
      this.showProblem({ message: "Say what should change, so that the agent can try again." });
      return message.focus();
    }
    return this.#send(button, { verdict, reason: message.value });
  }

  /** An answer shows as done only once the server confirms it. Until then the draft stays. */
  async #send(button, body) {
    const resume = this.suspend();
    let reply;
    try {
      const passkey = "signs" in button.dataset ? await this.#host.sign(body) : undefined;
      reply = await this.#host.post("answer", { ...body, passkey });
    } catch (error) {
      resume();
      if (hasFocus(this.node)) button.focus();
      return this.showProblem(error);
    }
    this.#discardDraft();
    const done = body.always ? "Approved, now and from now on." : DONE[body.verdict];
    await this.#host.decided(this, reply.state === "pending" ? "Your approval is counted. It needs more." : done);
  }

  /** Switch the buttons off. Returns what switches them on again. */
  suspend() {
    const buttons = [...this.node.querySelectorAll(".actions button:enabled")];
    if (hasFocus(this.node)) this.focus(); // a disabled button would drop the focus
    this.isSending = true;
    for (const button of buttons) button.disabled = true;
    if (this.find(".problem")) this.find(".problem").hidden = true;
    return () => {
      this.isSending = false;
      for (const button of buttons) button.disabled = button.matches(".closed *");
    };
  }

  #discardDraft() {
    this.isAnswered = true;
    this.isSending = false;
    this.#form = undefined;
    this.#checks++;
    for (const reason of this.node.querySelectorAll("[data-reason]")) reason.value = "";
  }

  /** Show why something failed: at the buttons and, if it is about one field, beside that too. */
  showProblem({ message, field }) {
    const problem = this.find(".problem");
    if (!problem) return;
    Object.assign(problem, { hidden: false, textContent: message });
    clearFieldProblems(this.node);
    const control = this.#form?.control(field);
    if (control) markField(control, message).focus();
    // An edit can bring in a rule that the request did not show.
    if (message.includes("takes a reason")) {
      this.find(".approval").hidden = false;
      this.find('[data-reason="approve"]').focus();
    }
  }

  #askWhy(verdict) {
    const denial = this.find(".denial");
    const opener = this.find(denial.dataset.verdict === "revise" ? '[data-do="send-back"]' : '[data-do="refuse"]');
    denial.dataset.verdict = verdict ?? "";
    for (const part of denial.querySelectorAll("[data-for]")) part.hidden = part.dataset.for !== verdict;
    denial.hidden = !verdict;
    this.find(".choices").hidden = Boolean(verdict);
    this.find(".problem").hidden = true;
    (verdict ? denial.querySelector("textarea") : opener).focus();
  }

  #toggleEditor() {
    const editor = this.find(".editor");
    const isOpening = editor.hidden;
    editor.hidden = !isOpening;
    this.find(".as-asked").hidden = isOpening;
    this.find('[data-do="edit"] span').textContent = isOpening ? "Discard edits" : "Edit";
    this.find('[data-do="edit"] kbd').hidden = isOpening;
    this.find('[data-do="raw"]').textContent = "Edit as JSON";
    const place = editor.querySelector(".fields");
    place.replaceChildren();
    this.#form = isOpening ? new Form(place) : undefined;
    this.#edited();
    if (isOpening) focusFirst(place);
  }

  async #toggleRaw(button) {
    const form = this.#form;
    if (!form) return;
    if (form.isRaw) form.showRaw();
    else {
      const asked = JSON.stringify(form.typed);
      const draft = await this.#host.post("draft", { fields: form.typed }).catch((problem) => ({ problem }));
      if (form !== this.#form || asked !== JSON.stringify(form.typed)) return;
      if (draft.problem) return this.showProblem(draft.problem);
      form.showRaw(draft.json);
    }
    button.textContent = form.isRaw ? "Back to the form, without changes made here" : "Edit as JSON";
    this.#edited();
  }

  #edited() {
    const typed = this.#form?.typed ?? [];
    const edits = this.find(".editor") ? (typeof typed === "string" ? 1 : typed.length) : 0;
    const approve = this.find('[data-do="approve"]');
    if (!approve) return;
    const label = edits ? `Approve with ${edits} edit${edits > 1 ? "s" : ""}` : approve.dataset.label;
    if (approve.firstChild.textContent !== label) approve.firstChild.textContent = label;
    if (edits) approve.hidden = false; // an edit is a new answer, even from one who has approved
    // "Always" is about the call as it was asked, so it is not offered beside an edit.
    for (const part of this.node.querySelectorAll('[data-do="always"], .reach')) part.hidden = edits > 0;
    for (const note of this.node.querySelectorAll(".outdated")) note.hidden = !edits;
    this.find(".problem").hidden = true;
    this.find(".title-note").textContent = edits ? "This title is from before your latest edit." : "";
    if (!edits) this.find("h2").textContent = this.#title;
    const turn = ++this.#checks;
    clearTimeout(this.#timer);
    if (typed.length) this.#timer = setTimeout(() => this.#check(typed, turn), CHECK_AFTER);
    else clearFieldProblems(this.node);
  }

  /** Have the server read the draft, for the title and for errors. Offline, it is read on sending. */
  async #check(typed, turn) {
    const draft = await this.#host.post("draft", { fields: typed }).catch(() => null);
    if (!draft || turn !== this.#checks || !this.find(".problem").hidden) return;
    clearFieldProblems(this.node);
    const control = this.#form.control(draft.problem?.field);
    // A field that is still empty is not a mistake until the answer is sent.
    if (control && (control.value !== "" || control.matches(".changed, button"))) markField(control, draft.problem.message);
    if (draft.title === undefined || "fixed" in this.find("h2").dataset) return;
    this.find("h2").textContent = draft.title;
    this.find(".title-note").textContent = "With your edits.";
  }

  /**
   * Take a newer rendering of the same request. A draft stays while the request is open. Returns
   * whether edits were dropped because it has closed.
   */
  update(next) {
    const { node } = this;
    if (!this.isAnswered && Number(next.dataset.version) <= Number(node.dataset.version)) return false;
    const isAtWork = !this.isAnswered && (this.hasDraft || this.find(".editor:not([hidden]), .denial:not([hidden])"));
    if (isAtWork && next.querySelector(".choices")) {
      node.dataset.version = next.dataset.version;
      this.find(".status").replaceChildren(...next.querySelector(".status").children);
      this.find(".context").replaceWith(next.querySelector(".context"));
      unsettle(node);
      return false;
    }
    const [hadEdits, hadFocus, unsent] = [this.hasEdits, hasFocus(node), this.find(".denial:not([hidden])")];
    const { scrollTop } = this.find(".scroller");
    node.replaceWith(next);
    this.#checks++;
    this.isAnswered = false;
    this.#adopt(next);
    if (unsent?.querySelector("textarea").value) this.#keepUnsent(unsent);
    else this.find(".scroller").scrollTop = scrollTop;
    if (hadFocus) this.focus();
    return hadEdits;
  }

  /** A message that came too late stays below the card, where its writer can copy it. */
  #keepUnsent(denial) {
    denial.querySelector("label").textContent = "Your message was not sent";
    for (const button of denial.querySelectorAll("button")) button.disabled = true;
    this.find(".actions")?.remove();
    this.node.append(element("div", { className: "actions" }, denial));
    this.node.classList.add("closed");
  }
}
