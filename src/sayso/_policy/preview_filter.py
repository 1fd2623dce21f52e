"""Removing a file's contents from a diff if the policy denies the file or it holds credentials."""

from msgspec.structs import replace

from sayso._core.model.commands import ToolChecks

from .matching.scope import denies_any_file
from .policy import Policy


def screened(policy: Policy, review: ToolChecks) -> ToolChecks:
    if review.preview is None or (targets := review.targets) is None:
        return review
    has_credentials = any(touch.credentials for touch in targets.touches)
    if not (has_credentials or any(denies_any_file(rule.scope, targets) for rule in policy.rules)):
        return review
    from sayso._core.model.previews import without_contents

    return replace(review, preview=without_contents(review.preview))
