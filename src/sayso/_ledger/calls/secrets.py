"""Keeping secret arguments out of everything that is stored or shown."""

import json
from collections.abc import Collection
from typing import Any

from msgspec.structs import replace

from sayso._core import credentials
from sayso._core.model.background import Background
from sayso._core.model.call import Call, Step
from sayso._core.model.commands import ToolChecks
from sayso._core.redaction import scrub
from sayso._core.values import Arguments
from sayso._receipts.keys import Keys


class Secrets:
    """The secret values of one call. `sealed` is the only form that may be stored."""

    def __init__(self, keys: Keys, call: Call | None = None) -> None:
        self._keys = keys
        self.sealed = dict(call.sealed) if call else {}
        self._values: dict[str, Any] = {}
        self._credentials: set[str] = set()
        for mask, text in self.sealed.items():
            self._values[mask] = keys.unseal(mask, text)

    @property
    def values(self) -> tuple[Any, ...]:
        return tuple(self._values.values())

    def mask(self, arguments: Arguments, names: Collection[str]) -> Arguments:
        """Replace the named arguments with masks, and add their encrypted values to `sealed`."""
        masked = dict(arguments)
        for name in names:
            if (value := arguments.get(name)) is not None:
                masked[name] = mask = self._keys.mask(value)
                if mask not in self.sealed:
                    self.sealed[mask] = self._keys.seal(mask, value)
                    self._values[mask] = value
        return masked

    def reveal(self, arguments: Arguments, names: Collection[str]) -> Arguments:
        """The reverse of `mask`."""
        return {
            name: self._values.get(value, value) if name in names and type(value) is str else value
            for name, value in arguments.items()
        }

    def mask_review(self, review: ToolChecks) -> ToolChecks:
        names = secret_names(review)
        if not names and not self._values:
            return review
        arguments = self.mask(review.arguments, names)
        return replace(review, arguments=arguments, preview=self.scrub(review.preview))

    def mask_background(self, background: Background | None) -> Background | None:
        return background and Background(
            context=self.scrub(background.context), model_said=self.scrub(background.model_said)
        )

    def mask_step(self, step: Step) -> Step:
        """Mask a step.

        A result that holds a secret is sealed whole, as the tool must get it back.
        """
        result = step.result
        if result and self._values and self.scrub(value := json.loads(result)) != value:
            result = json.dumps(self.mask({"": result}, [""])[""])
        return replace(step, result=result, error=self.scrub(step.error))

    def revealed_steps(self, call: Call) -> tuple[Step, ...]:
        """The steps whose results `mask_step` sealed, with those results restored."""
        results = {json.dumps(mask): value for mask, value in self._values.items()}
        return tuple(
            replace(step, result=results[step.result])
            for step in call.steps
            if step.result in results
        )

    def also_scrub(self, found: set[str]) -> None:
        """Have `scrub` also blank these credentials, which were found in unmarked arguments."""
        self._credentials = found

    def scrub(self, value: Any) -> Any:
        return credentials.without(scrub(value, self._values.values()), self._credentials)

    def scrub_json(self, text: str | None) -> str | None:
        if text is None or not (self._values or self._credentials):
            return text
        return json.dumps(self.scrub(json.loads(text)))


def secret_names(review: ToolChecks) -> Collection[str]:
    if review.invalid and review.definition.secret:
        return review.arguments.keys()  # a secret may have been sent under a misspelt name
    return review.definition.secret
