// Keeping a button that decides from taking a press that was meant for something else.

// A press this soon after a button appeared, changed or moved was meant for something else.
const TOO_SOON = 500;
const LOOK_EVERY = 100;
const SAME_SPOT = 24; // in pixels

const watched = new WeakMap(); // for each guarded button: how it last looked, and since when

/** Say that what `root` shows has changed, though its buttons may not have moved. */
export function unsettle(root) {
  for (const button of root.querySelectorAll("button")) {
    if (watched.has(button)) hold(button);
  }
}

function hold(button) {
  watched.get(button).since = performance.now();
  button.ariaDisabled = "true";
}

function appearanceOf(button) {
  const { left, top, width, height } = button.getBoundingClientRect();
  const above = button.getRootNode().elementFromPoint(left + width / 2, top + height / 2);
  const isCovered = Boolean(above) && !button.contains(above);
  let [x, y] = [left, top];
  for (let node = button; node; node = node.assignedSlot ?? node.parentNode ?? node.host) {
    x += node.scrollLeft ?? 0;
    y += node.scrollTop ?? 0;
  }
  return {
    state: [width > 0, button.matches(":disabled"), document.hidden].join(),
    isCovered,
    onScreen: [left, top].map(Math.round).join(),
    inLayout: [x, y].map(Math.round).join(),
  };
}

/**
 * Keep the buttons under `root` from taking a press that was meant for something else: the second
 * half of a double click, a tap on what was there before, or a key that is still held.
 */
export function guard(root, selector = "[data-guarded]", signal = undefined) {
  let pointer = null;
  let pressedTooSoon = null;

  function look() {
    const now = performance.now();
    for (const button of root.querySelectorAll(selector)) {
      const [before, seen] = [watched.get(button), appearanceOf(button)];
      const record = { ...before, ...seen };
      watched.set(button, record);
      const hasMoved = before?.onScreen !== seen.onScreen;
      const isUncovered = before?.isCovered && !seen.isCovered;
      if (before?.state !== seen.state) hold(button);
      else if (hasMoved && before.inLayout === seen.inLayout) record.scrolled = { now, pointer };
      else if (hasMoved || isUncovered) hold(button);
      else if (now - record.since >= TOO_SOON) button.ariaDisabled = null;
    }
  }

  function isTooSoon(button, event) {
    look();
    const { since, scrolled } = watched.get(button);
    // After scrolling, a person may go to a button at once. It must not have come to them.
    const cameToPointer =
      scrolled?.pointer &&
      performance.now() - scrolled.now < TOO_SOON &&
      Math.hypot(event.clientX - scrolled.pointer.x, event.clientY - scrolled.pointer.y) < SAME_SPOT;
    // A busy page hears of a press late, so the event's own time counts too.
    return Boolean(button.ariaDisabled || event.timeStamp - since < TOO_SOON || cameToPointer);
  }

  const on = (target, type, listener) =>
    target.addEventListener(type, listener, { capture: true, signal });
  const follow = ({ clientX: x, clientY: y }) => {
    look();
    pointer = { x, y };
  };
  on(window, "pointermove", follow);
  on(window, "pointerdown", follow);
  on(document, "visibilitychange", look);
  on(window, "keydown", ({ repeat, key }) => {
    if (repeat && (key === "Enter" || key === " ")) unsettle(root);
  });
  on(root, "pointerdown", (event) => {
    const button = event.target.closest(selector);
    pressedTooSoon = button && isTooSoon(button, event) ? button : null;
  });
  on(root, "click", (event) => {
    const button = event.target.closest(selector);
    if (!button) return;
    const beganTooSoon = event.detail > 1 || (event.detail === 1 && pressedTooSoon === button);
    if (isTooSoon(button, event) || beganTooSoon) {
      event.preventDefault();
      event.stopImmediatePropagation();
    }
    hold(button); // so that no run of quick presses gets through
  });

  const changes = new MutationObserver(look);
  const attributeFilter = ["hidden", "open", "class", "disabled"];
  changes.observe(root, { subtree: true, childList: true, attributeFilter });
  const timer = setInterval(look, LOOK_EVERY);
  signal?.addEventListener("abort", () => {
    changes.disconnect();
    clearInterval(timer);
  });
  look();
}
