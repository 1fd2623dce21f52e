"""Someone taps, types, reloads and switches tabs at random. Each approval must be what they saw."""

import json
import random

from tests.server.inbox.test_inbox import PHONE

# Whenever an approval leaves a page, this notes the values that are on its screen.
WITNESS = """
const send = fetch;
window.fetch = (url, options) => {
  if (String(url).endsWith("/answer") && JSON.parse(options.body).verdict === "approve") {
    const shown = [...document.querySelectorAll(".as-asked .value, .fields [data-field]")];
    const values = shown.filter((each) => each.checkVisibility())
      .map((each) => each.value ?? each.textContent);
    localStorage.setItem(crypto.randomUUID(), JSON.stringify(values));
  }
  return send(url, options);
};
"""
MIDDLES = """(selector) => [...document.querySelectorAll(selector)]
  .map((each) => each.getBoundingClientRect())
  .filter((box) => box.width && box.top >= 0 && box.bottom <= innerHeight)
  .map((box) => [box.x + box.width / 2, box.y + box.height / 2])"""
MOST_STEPS = 600


class Restless:
    """Acts as a hand does: on a spot of the screen, whatever is there by then."""

    def __init__(self, tabs, seed):
        self.tabs, self.page, self.chance = tabs, tabs[0], random.Random(seed)

    def step(self):
        moves = {self.open: 3, self.edit: 3, self.approve: 5, self.wander: 2, self.hesitate: 3}
        moves |= {self.press_key: 1, self.reload: 0.5, self.switch: 1}
        self.chance.choices(list(moves), list(moves.values()))[0]()

    def tap(self, selector):
        if spots := self.page.evaluate(MIDDLES, selector):
            spot = self.chance.choice(spots)
            for _ in range(self.chance.choice((1, 1, 1, 2))):
                self.page.touchscreen.tap(*spot)
        return bool(spots)

    def open(self):
        self.tap("#list a")

    def edit(self):
        if self.tap(".fields input") or self.tap('[data-do="edit"]'):
            self.page.keyboard.press("Control+a")
            self.page.keyboard.type(str(self.chance.randrange(1, 1000)))

    def approve(self):
        self.tap('[data-do="approve"]')

    def wander(self):
        self.tap('.back, [data-do="refuse"], [data-do="keep"], [data-do="edit"]')

    def hesitate(self):
        self.page.wait_for_timeout(self.chance.choice((100, 650)))

    def press_key(self):
        self.page.keyboard.press(self.chance.choice(("Escape", "Control+Enter", "Backspace")))

    def reload(self):
        self.page.reload()

    def switch(self):
        self.page = self.chance.choice(self.tabs)
        self.page.bring_to_front()


def test_every_approval_is_what_its_page_showed(ledger, gate, transfer, visit, effects):
    held = [gate.run("transfer", {"amount": 5000 + n, "to": f"person {n}"}) for n in range(30)]
    first = visit(ledger.link(), **PHONE)
    first.context.add_init_script(WITNESS)
    first.context.on("dialog", lambda dialog: dialog.accept())
    tabs = [first, first.context.new_page()]
    for tab in tabs:
        tab.goto(ledger.url)

    def has_done_enough():
        for each in held:
            gate.resume(each.call_id)
        return len(effects) >= 4 and any(amount < 1000 for amount, _ in effects)

    person = Restless(tabs, seed=7)
    for step in range(MOST_STEPS):
        person.step()
        if step % 10 == 9 and has_done_enough():
            break
    assert has_done_enough()
    seen = [json.loads(each) for each in first.evaluate("Object.values(localStorage)")]
    for amount, to in effects:
        assert (amount, to) in [(int(each), name) for each, name in seen if each.isdecimal()]
    assert ledger.verify().ok
