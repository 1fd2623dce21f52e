"""A call's context on its card, and stuck chats as inbox work."""

from playwright.sync_api import expect

from sayso._gate.gate import runtime_of
from tests.support.browser import accessibility_faults


def test_a_card_says_whose_words_are_whose(ledger, visit):
    context = {"plan": "Basic", "ticket": "<b>T-1042</b>"}
    body = {"name": "refund", "arguments": {"amount": 400}, "context": context}
    with ledger.client("bot", "agent") as agent:
        agent.post("/calls", json=body | {"modelSaid": "The kettle arrived broken."})
    page = visit(ledger.link())
    sections = page.locator("#detail section")
    expect(sections.filter(has_text="Context, from the application")).to_contain_text("<b>T-1042")
    expect(sections.filter(has_text="What the model said")).to_contain_text("arrived broken")


def test_stuck_chats_need_attention_and_are_retried_or_discarded(ledger, gate, visit):
    parking = runtime_of(gate).ledger.parking
    for chat in ("first", "second"):
        gate.park("state", chat=chat, user="ann", tenant="acme")
    parking.take("default", "run", 0.001, 2)
    page = visit(ledger.link("boss", "admin"))
    page.get_by_role("link", name="Needs attention").click()
    expect(page.locator("#list")).to_contain_text("2 chats are stuck")
    page.get_by_role("link", name="Retry or discard").click()
    expect(page.get_by_role("heading", name="Stuck chats")).to_be_visible()
    assert accessibility_faults(page) == []
    for chat, action in (("first", "Retry"), ("second", "Discard")):
        with page.expect_navigation():
            page.get_by_role("row").filter(has_text=chat).get_by_role("button", name=action).click()
    expect(page.get_by_text("No chat is stuck.")).to_be_visible()
    assert [(run.chat_id, run.status) for run in parking.list()] == [("first", "waiting")]
