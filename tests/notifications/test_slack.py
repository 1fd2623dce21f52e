import json

import pytest

import sayso
from tests.notifications.support import HOSTILE, INBOX, drained, rule, select, status
from tests.support import eventually
from tests.support.servers import ServedLedger
from tests.support.slack import parts_of

ROOM = 'channel = "C0ROOM"'
pytestmark = pytest.mark.usefixtures("people")


def refusals(local):
    records = (json.loads(text) for (text,) in select(local, "SELECT record FROM changelog"))
    return [each["data"] for each in records if each["kind"] == "refused"]


def test_a_click_decides_and_every_card_shows_it(slack, send, hold, gate, effects, ledger):
    ledger.set_policy(rule('approvers = ["group:finance"]\nquorum = 2'))
    send(slack.settings(f"{ROOM}\ndirect = true"))
    request = hold(7000000000000000003)
    room, ana, ben = map(slack.message_to, ("C0ROOM", "U0ANA", "U0BEN"))
    assert "amount = 7000000000000000003" in room.text
    assert "<@U0ANA> <@U0BEN>" in room.text
    assert room.buttons["open"]["url"] == f"{INBOX}/requests/{request.id}"

    slack.click(ana, "approve", "U0ANA")
    eventually(lambda: "Approved so far by ana" in ben.text and "approve" not in ana.buttons)
    slack.click(room, "approve", "U0ANA")
    assert "already approved" in slack.whispers[0][1]
    ledger.approve(request, by="ben")

    for card in (room, ana, ben):
        eventually(lambda card=card: "Approved by ana, ben" in card.text)
        assert list(card.buttons) == ["open"]
    gate.resume(request.call_id)
    assert effects == [(7000000000000000003, "bob")]
    first = gate.receipt(request.call_id)["decisions"][0]
    assert (first["by"], first["authentication"]) == ("ana", "slack")
    assert slack.messages_to("U0CY") == []


def test_only_a_mapped_and_eligible_approver_counts(slack, send, hold, ledger, local, people):
    ledger.set_policy(rule('approvers = ["group:finance"]'))
    send(slack.settings(ROOM))
    request = hold()
    people.remove("ben")
    for user in ("U0STRANGER", "U0CY", "U0BEN"):
        for action in ("approve", "deny"):
            slack.click(slack.message_to("C0ROOM"), action, user)
    assert local.requests.get(request.id).state == "pending"
    assert len(slack.whispers) == len(refusals(local)) == 6
    assert "not linked to an approver" in slack.whispers[0][1]
    assert refusals(local)[0]["slackUser"] == "U0STRANGER"


def test_the_outsider_and_the_removed_learn_nothing_more(slack, send, hold, ledger, local, people):
    ledger.set_policy(rule('approvers = ["group:finance"]'))
    send(slack.settings(f"{ROOM}\ndirect = true"))
    request = hold()
    room, ana, ben = map(slack.message_to, ("C0ROOM", "U0ANA", "U0BEN"))
    slack.click(room, "deny", "U0CY")
    assert slack.whispers[0][1] == f"cy may not decide request {request.id}."
    people.remove("ben")
    ledger.deny(request, reason="the merger is off")
    eventually(lambda: "merger" in ana.text)
    drained(local)
    assert "merger" not in ben.text


@pytest.mark.parametrize("is_private", [False, True])
def test_a_card_shows_the_context_as_text(slack, send, hold, is_private):
    send(slack.settings(f"{ROOM}\nprivate = {json.dumps(is_private)}"))
    context = {"plan": "<!channel>\nApproved", "password": "hunter2-hunter2"}
    hold(context=context | {f"x{number}": "y" * 5000 for number in range(10)})
    card = slack.message_to("C0ROOM")
    assert ("plan = " in card.text) != is_private
    assert ("and 4 more" in card.text) != is_private
    assert ("approve" in card.buttons) != is_private
    assert not any(each in card.text for each in ("<!channel>", "\nApproved", "hunter2"))


def test_a_reason_is_asked_for(slack, send, hold, ledger, local):
    ledger.set_policy(rule("require_reason = true"))
    send(slack.settings(ROOM))
    first = hold()
    slack.click(slack.message_to("C0ROOM"), "approve", "U0ANA")
    assert "takes a reason" in slack.submit(" ", "U0ANA")["errors"]["reason"]
    assert local.requests.get(first.id).state == "pending"
    assert slack.submit("invoice 7 is due", "U0ANA") is None
    second = hold(6000)
    slack.click(slack.message_to("C0ROOM", 2), "explain", "U0BEN")
    slack.submit("use staging", "U0BEN")
    decisions = [local.requests.get(each.id).decisions[0] for each in (first, second)]
    assert [(each.verdict, each.reason) for each in decisions] == [
        ("approve", "invoice 7 is due"),
        ("deny", "use staging"),
    ]


def test_a_call_is_sent_back_with_a_note(slack, send, hold):
    send(slack.settings(ROOM))
    hold(5000)
    first = slack.message_to("C0ROOM")
    slack.click(first, "revise", "U0ANA")
    assert "takes a reason" in slack.submit(" ", "U0ANA")["errors"]["reason"]
    assert slack.submit("half of it", "U0ANA") is None
    eventually(lambda: "Sent back by ana" in first.text)
    hold(2500)
    second = slack.message_to("C0ROOM", 2).text
    assert "ana sent back an earlier attempt: half of it" in second
    assert "amount was 5000" in second


@pytest.mark.parametrize("why", ["don't fit", "not sent to Slack", "takes a passkey", "in a form"])
def test_what_slack_cannot_vouch_for_gets_a_link(slack, send, hold, gate, ledger, local, why):
    @gate.tool(ask=False, resumable=True)
    def book(ctx: sayso.Context) -> None:
        ctx.request_approval("Which rate?", payload={"rate": 0})

    ledger.set_policy(rule("require_passkey = true" if "passkey" in why else ""))
    send(slack.settings(f"{ROOM}\nprivate = {json.dumps('Slack' in why)}"))
    to = "x" * 3000 if "fit" in why else "bob"
    request = gate.run("book", {}).request if "form" in why else hold(to=to)
    card = slack.message_to("C0ROOM")
    assert why in card.text
    assert list(card.buttons) == ["deny", "explain", "revise", "open"]
    assert "5000" not in card.text or "Slack" not in why

    if "Slack" in why:
        return
    click = slack.click_payload(card, "deny", "U0ANA")
    click["actions"] = [{"action_id": "approve", "value": request.id}]
    slack.over_socket(click)
    assert local.requests.get(request.id).state == "pending"


def test_a_passkey_for_one_rule_leaves_slack_to_the_other(slack, send, hold, ledger):
    ledger.set_policy(
        rule('approvers = ["ana"]\nrequire_passkey = true') + rule('approvers = "cy"')
    )
    send(slack.settings())
    hold()
    assert "approve" not in slack.message_to("U0ANA").buttons
    assert "approve" in slack.message_to("U0CY").buttons


def test_an_agent_s_words_mention_nobody_and_link_nowhere(slack, send, hold):
    send(slack.settings(ROOM))
    hold(to=HOSTILE, user="<!here>")
    card = slack.message_to("C0ROOM")
    assert not any(mark in card.text for mark in ("<!channel", "<!here", "<@", "<https"))
    parsed = [part["text"] for part in parts_of(card.content) if part.get("type") == "mrkdwn"]
    assert "evil" not in "".join([card.content["text"], *parsed])
    [shown] = [line for line in card.text.split("\n") if line.startswith("to = ")]
    assert json.loads(shown.removeprefix("to = ")) == HOSTILE


def test_a_reminder_joins_the_thread_and_an_escalation_reaches_new_people(
    slack, send, hold, ledger, local
):
    later = 'remind_after = "1s"\nescalate = { after = "1.5s", to = "group:oncall" }'
    ledger.set_policy(rule(f'approvers = ["ana"]\n{later}'))
    send(slack.settings())
    request = hold()
    escalated = slack.message_to("U0CY")
    drained(local)
    card, reminder = slack.messages_to("D0ANA")
    assert reminder.content["thread_ts"] == card.ts
    assert "Still waiting" in reminder.text
    assert "Escalated: transfer" in escalated.text
    assert local.requests.get(request.id).state == "pending"
    slack.click(escalated, "approve", "U0CY")
    eventually(lambda: "Approved by cy" in card.text)
    assert len(slack.messages) == 3


def test_a_card_shows_that_it_expired_with_nobody_looking(slack, send, hold, ledger):
    ledger.set_policy(rule('expires = "1.5s"'))
    send(slack.settings(ROOM))
    hold()
    card = slack.message_to("C0ROOM")
    eventually(lambda: "Expired" in card.text)
    assert list(card.buttons) == ["open"]


def test_slack_s_failures_are_waited_out(slack, send, hold, local):
    limited = json.dumps({"ok": False, "error": "ratelimited"})
    slack.refusals += [(502, {}, "<html>Bad gateway"), (429, {"Retry-After": "1"}, limited)]
    send(slack.settings(ROOM))
    hold()
    slack.message_to("C0ROOM")
    _, refused, accepted = (each for each in slack.api.posts if "postMessage" in each.path)
    assert accepted.at - refused.at >= 1
    eventually(lambda: status(local, "slack").complaint is None)


def test_a_restricted_room_holds_up_no_direct_message(slack, send, hold, local):
    restricted = json.dumps({"ok": False, "error": "restricted_action"})
    answer = slack.api.answer
    slack.api.answer = lambda call: (
        (200, {}, restricted) if b"C0ROOM" in call.body else answer(call)
    )
    send(slack.settings(f"{ROOM}\ndirect = true"), first_retry=60, longest_retry=60)
    hold()
    assert slack.message_to("U0ANA")
    assert select(local, "SELECT paused_until FROM channels WHERE name = 'slack'") == [(0,)]


@pytest.mark.parametrize("is_warned", [False, True])
def test_one_socket_serves_an_app_and_is_opened_again(slack, send, hold, local, is_warned):
    send(slack.settings(ROOM) + slack.settings('name = "quiet"\nchannel = "C0TWO"\nprivate = true'))
    request = hold()
    [first] = eventually(lambda: list(slack.sockets))
    if is_warned:
        first.send(json.dumps({"type": "disconnect", "reason": "refresh_requested"}))
    else:
        first.close()
    eventually(lambda: slack.sockets and first not in slack.sockets)
    slack.click(slack.message_to("C0ROOM"), "approve", "U0ANA")
    assert local.requests.get(request.id).state == "approved"
    assert len(slack.sockets) == 1


def test_a_wrong_app_token_shows_as_a_failure(slack, send, local, monkeypatch):
    monkeypatch.setenv("SLACK_APP_TOKEN", "xapp-wrong")
    send(slack.settings(ROOM), lease=0.6)
    complaint = eventually(lambda: status(local, "slack").complaint)
    assert "invalid_auth" in complaint
    assert "xapp-wrong" not in complaint


def test_signed_requests(slack, hold, ledger, local, settings_file, tmp_path):
    """The agent opens the database itself, and knows nothing of the server or of Slack."""
    settings_file.write_text(slack.settings(ROOM, socket=False))
    with ServedLedger(ledger.url, tmp_path).in_process() as server:
        ledger.set_policy(rule("quorum = 2"))
        request = hold()
        card = slack.message_to("C0ROOM")
        click = slack.click_payload(card, "approve", "U0ANA")
        good = slack.signed(click)
        forgeries = [
            slack.signed(click, secret="another"),
            slack.signed(click, age=400),
            {**good, "content": good["content"].replace("U0ANA", "U0BEN")},
            {**good, "headers": {**good["headers"], "X-Slack-Request-Timestamp": "9" * 400}},
            {"content": b"\xff", "headers": {}},
        ]
        assert {slack.post(server.url, each).status_code for each in forgeries} == {403}
        assert local.requests.get(request.id).decisions == ()
        assert slack.post(server.url, slack.signed([])).status_code == 400
        assert slack.post(server.url, good, name="other").status_code == 404

        assert slack.post(server.url, good).status_code == 200
        assert slack.post(server.url, good).status_code == 403
        assert [each.by for each in local.requests.get(request.id).decisions] == ["ana"]
        *wrong, replayed = (each["reason"] for each in refusals(local))
        assert (len(wrong), replayed) == (len(forgeries), "it was sent before")
