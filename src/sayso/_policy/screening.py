"""A diff must not show what is in a file that the policy shuts, or that holds credentials."""

from msgspec.structs import replace

from .._core.commands import Review
from .policy import Policy
from .targets import shuts_any_file


def screened(policy: Policy, review: Review) -> Review:
    if review.preview is None or (targets := review.targets) is None:
        return review
    has_credentials = any(touch.credentials for touch in targets.touches)
    if not (has_credentials or any(shuts_any_file(rule.reach, targets) for rule in policy.rules)):
        return review
    from .._core.previews import without_contents

    return replace(review, preview=without_contents(review.preview))
