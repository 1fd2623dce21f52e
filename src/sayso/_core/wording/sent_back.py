"""What an approver is told about the earlier attempt at a call."""

from sayso._core.model.call import SentBack


def note_of(sent_back: SentBack) -> str:
    note = sent_back.reason or "(only its own approvers may see the note)"
    return f"{sent_back.by} sent back an earlier attempt: {note}"


def change_of(sent_back: SentBack) -> str:
    """Which arguments differ from that attempt's. It is empty if that may not be shown."""
    if sent_back.changed is None:
        return ""
    if not sent_back.changed:
        return "Nothing has changed since."
    return f"Changed since: {', '.join(sent_back.changed)}."
