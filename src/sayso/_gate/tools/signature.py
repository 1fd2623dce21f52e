"""Validating arguments against a Python function's signature, with Pydantic."""

import inspect
import math
import sys
import typing
from collections.abc import Callable, Iterator
from typing import Any

import msgspec
import pydantic
import pydantic_core
from pydantic.fields import FieldInfo

from sayso._core.errors import InvalidInput, describe, suggest
from sayso._core.values import (
    Arguments,
    NotJSON,
    canonical,
    normalize,
    normalize_arguments,
    truncate,
)
from sayso._gate.context import AsyncContext, Context, RunState

from .injection import Inject, Injector
from .tool import Bound

_SECRET_TYPES = (pydantic.Secret, pydantic.SecretStr, pydantic.SecretBytes)
_sorted_json = msgspec.json.Encoder(order="sorted").encode


class SignatureBinder:
    """The `Binder` of a Python function. It builds a Pydantic model from the parameters."""

    def __init__(self, function: Callable[..., Any], name: str, secret: tuple[str, ...]) -> None:
        self._function = function
        self._name = name
        self.context_type: type | None = None
        self._context_name: str | None = None
        self._parameters = list(inspect.signature(function).parameters.values())
        self._fields: dict[str, str] = {}  # numbered, as a model does not allow every name
        self._rest: str | None = None  # the name of **kwargs
        self.injectors: list[Injector] = []
        self.passed: list[inspect.Parameter] = []  # those marked `Inject()`, with no function
        self._leading = [p.name for p in self._parameters if p.kind is p.POSITIONAL_ONLY]
        self.signature, self._model = self._build()
        visible = self.signature.parameters.values()
        of_callers = [p for p in self._parameters if p in visible or p in self.passed]
        self._callers_signature = self.signature.replace(parameters=of_callers)
        self._hidden = {p.name for p in self._parameters if p not in visible}
        self._positional = sum(p.kind <= p.POSITIONAL_OR_KEYWORD for p in visible)
        try:
            self.schema = self._model.model_json_schema()
        except pydantic.PydanticUserError as error:
            raise self._unusable(error) from None
        self.schema.pop("title", None)
        for node in list(schema_nodes(self.schema)):
            if isinstance(node.get("default"), float) and not math.isfinite(node["default"]):
                del node["default"]  # JSON has no infinity or NaN
        self._refuse_what_people_cannot_see()
        self._from_json = self._model.__pydantic_validator__.validate_json
        nodes = schema_nodes(self._model.__pydantic_core_schema__)
        self._is_plain = not any("serialization" in node for node in nodes)
        self.names = None if self._rest else list(self._fields.values())
        self.secret = tuple(sorted({*secret, *self._typed_as_secret()}))

    def by_name(
        self, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """A direct call's arguments, and the values that it passes for `Inject()`."""
        is_plain = not (kwargs or self.passed)
        if is_plain and len(args) == self._positional == len(self.signature.parameters):
            return dict(zip(self.signature.parameters, args, strict=True)), {}
        given = dict(self._callers_signature.bind(*args, **kwargs).arguments)
        passed = {p.name: given.pop(p.name) for p in self.passed if p.name in given}
        return {**given.pop(self._rest, {}), **given} if self._rest else given, passed

    def to_json(self, given: Any) -> Arguments:
        try:
            return normalize_arguments(given)
        except NotJSON:
            return self._objects_to_json(given)

    def bind(self, sent: Arguments) -> Bound:
        model = self._validate(self._from_json, _sorted_json(sent))
        values = self._values(model)
        if self._is_plain and _is_unchanged(values, sent):
            return Bound(values, sent)
        shown = self._dump(model)
        bound = Bound(values, sent if _is_unchanged(shown, sent) else normalize_arguments(shown))
        if not self._is_plain:
            self._refuse_lossy_display(bound)
        return bound

    def _refuse_lossy_display(self, bound: Bound) -> None:
        """Raise if a custom serializer rounds or hides a value, so that two would look the same."""
        try:
            model = self._validate(self._from_json, canonical(bound.arguments))
            values, shown = self._values(model), normalize_arguments(self._dump(model))
        except InvalidInput:
            return
        for name, value in bound.values.items():
            if values.get(name) != value and shown.get(name) == bound.arguments.get(name):
                raise InvalidInput(
                    f"invalid arguments: the serializer of {name} loses part of it, so a person "
                    "would not see what runs. Remove the serializer, or round in a validator."
                )

    def call(self, values: dict[str, Any], state: RunState | None) -> Any:
        named = dict(values)
        if self._context_name and self.context_type:
            named[self._context_name] = self.context_type(state)
        leading = list(map(named.pop, self._leading))
        return self._function(*leading, **named)

    def _build(self) -> tuple[inspect.Signature, type[pydantic.BaseModel]]:
        """The signature that a model sees, and the Pydantic model that validates it."""
        fields: dict[str, Any] = {}
        visible = []
        for parameter in self._parameters:
            annotation = self._resolve(parameter)
            if context_type := _context_in(annotation):
                self.context_type, self._context_name = context_type, parameter.name
                continue
            if marker := _inject_in(annotation, parameter):
                if marker.function:
                    self.injectors.append((parameter.name, marker.function))
                else:
                    self.passed.append(parameter)
                continue
            visible.append(parameter)
            if parameter.kind is parameter.VAR_POSITIONAL:
                raise InvalidInput(f"{self._name} takes *{parameter.name}. Use a list parameter.")
            if parameter.kind is parameter.VAR_KEYWORD:
                self._rest = parameter.name
                extras = dict[str, annotation]  # type: ignore[valid-type]
                fields["__pydantic_extra__"] = (extras, pydantic.Field(init=False))
                continue
            field = f"sayso_field_{len(self._fields)}"
            self._fields[field] = parameter.name
            fields[field] = _field(parameter, annotation)
        config = pydantic.ConfigDict(
            extra="allow" if self._rest else "forbid", ser_json_inf_nan="constants"
        )
        try:
            model = pydantic.create_model("Arguments", __config__=config, **fields)
        except pydantic.PydanticUserError as error:
            raise self._unusable(error) from None
        return inspect.signature(self._function).replace(parameters=visible), model

    def _resolve(self, parameter: inspect.Parameter) -> Any:
        """A parameter's type.

        Each is resolved separately, as the return type may exist only for type checkers.
        """
        if parameter.annotation is parameter.empty:
            return Any
        function = inspect.unwrap(getattr(self._function, "func", self._function))
        module = sys.modules.get(function.__module__)
        scope = getattr(function, "__globals__", vars(module) if module else {})
        holder = type("Holder", (), {"__annotations__": {"it": parameter.annotation}})
        try:
            return typing.get_type_hints(holder, scope, {}, include_extras=True)["it"]
        except NameError as error:
            raise InvalidInput(
                f"The type of {self._name}'s {parameter.name!r} can't be resolved: {error}. "
                "Import or define it at the top level of the module."
            ) from None

    def _unusable(self, error: pydantic.PydanticUserError) -> InvalidInput:
        return InvalidInput(
            f"{self._name} has a parameter that can't be JSON, so a person can't be shown it. "
            f"Pass an id instead of the object. ({error.message.partition('. ')[0]})"
        )

    def _refuse_what_people_cannot_see(self) -> None:
        for node in schema_nodes(self._model.__pydantic_core_schema__):
            if node.get("type") == "generator":
                raise InvalidInput(
                    f"{self._name} takes an iterable, which showing uses up. Use list."
                )
            if node.get("serialization_exclude") or node.get("serialization_exclude_if"):
                raise InvalidInput(
                    f"{self._name} takes a field with exclude=True, which an approver would not "
                    "see. Remove that."
                )

    def _typed_as_secret(self) -> Iterator[str]:
        for name, schema in self.schema.get("properties", {}).items():
            if any(
                node.get("writeOnly") for node in schema_nodes(schema, self.schema.get("$defs"))
            ):
                yield name

    def _objects_to_json(self, given: dict[str, Any]) -> Arguments:
        """Convert objects such as dates to JSON. Raises if the tool would not get the same back."""
        model = self._validate(self._model.model_validate, given)
        direct, dumped = self._values(model), normalize_arguments(self._dump(model))
        sent, converted = {}, []
        for name, value in given.items():
            try:
                sent[name] = normalize(value, name)
            except NotJSON:
                sent[name] = dumped[name]
                converted.append(name)
        restored = self.bind(normalize_arguments(sent)).values
        for name in converted:
            if restored[name] != direct[name]:
                raise InvalidInput(
                    f"invalid arguments: {name} would not come back the same from JSON. "
                    "Give the parameter an exact type, or pass plain JSON data."
                )
        return sent

    def _validate(self, validate: Callable[[Any], Any], data: Any) -> pydantic.BaseModel:
        try:
            model: pydantic.BaseModel = validate(data)
        except pydantic.ValidationError as error:
            problems = "; ".join(map(self._explain, error.errors()[:5]))
            raise InvalidInput(f"invalid arguments: {problems}") from None
        except Exception as error:
            raise InvalidInput(
                f"invalid arguments: a validator failed: {describe(error)}"
            ) from None
        extra = model.__pydantic_extra__
        if extra and (clash := {*self._fields, *self._hidden} & extra.keys()):
            raise InvalidInput(f"invalid arguments: the name {clash.pop()!r} is reserved.")
        return model

    def _explain(self, problem: pydantic_core.ErrorDetails) -> str:
        where = truncate(".".join(map(str, problem["loc"])), 100)
        if problem["type"] == "extra_forbidden" and len(problem["loc"]) == 1:
            return f"{where}: no such argument. {suggest(where, self._fields.values())}"
        return f"{where}: {problem['msg']}"

    def _values(self, model: pydantic.BaseModel) -> dict[str, Any]:
        named = {name: getattr(model, field) for field, name in self._fields.items()}
        return (model.__pydantic_extra__ or {}) | named

    def _dump(self, model: pydantic.BaseModel) -> Arguments:
        options: dict[str, Any] = {"by_alias": True, "round_trip": True, "warnings": False}
        try:
            as_json, as_python = (
                model.model_dump(mode="json", **options),
                model.model_dump(**options),
            )
        except (TypeError, ValueError) as error:
            raise InvalidInput(f"invalid arguments: not JSON ({error}). Send JSON data.") from None
        return {name: self._restore(name, as_python[name], as_json[name]) for name in as_json}

    def _restore(self, name: str, python: Any, dumped: Any) -> Any:
        """Restore what Pydantic's JSON loses: secrets, NaN, and a stable order for sets."""
        if isinstance(python, _SECRET_TYPES):
            if name not in self.secret:
                raise InvalidInput(f"invalid arguments: {name} holds a secret. Name it in secret=.")
            return pydantic_core.to_jsonable_python(python.get_secret_value())
        if type(python) in (dict, list) and python == dumped:
            return dumped
        if isinstance(python, float) and dumped is None:
            return python
        if isinstance(python, dict) and isinstance(dumped, dict) and len(python) == len(dumped):
            pairs = zip(python.values(), dumped.items(), strict=True)
            return {key: self._restore(name, value, item) for value, (key, item) in pairs}
        if not isinstance(dumped, list):
            return dumped
        if isinstance(python, set | frozenset):
            return sorted(dumped, key=repr)
        if isinstance(python, list | tuple) and len(python) == len(dumped):
            return [self._restore(name, *pair) for pair in zip(python, dumped, strict=True)]
        return dumped


def _is_unchanged(values: dict[str, Any], sent: Arguments) -> bool:
    """Whether validation left the arguments as they were sent, so that they need no copy."""
    try:  # Equality alone takes 1 for 1.0 and for True, and the text alone takes a date for a str.
        return values == sent and _sorted_json(values) == _sorted_json(sent)
    except (TypeError, ValueError):
        return False


def _field(parameter: inspect.Parameter, annotation: Any) -> tuple[Any, Any]:
    default = ... if parameter.default is parameter.empty else parameter.default
    if isinstance(default, FieldInfo):
        annotation, default = typing.Annotated[annotation, default], ...
    return annotation, pydantic.Field(
        **({} if default is ... else {"default": default}), alias=parameter.name
    )


def _inject_in(annotation: Any, parameter: inspect.Parameter) -> Inject | None:
    if isinstance(parameter.default, Inject):
        raise InvalidInput(f"Write {parameter.name}: Annotated[TYPE, sayso.Inject(...)].")
    for each in getattr(annotation, "__metadata__", ()):
        if isinstance(each, Inject):
            return each
        if each is Inject:
            return Inject()
    return None


def _context_in(annotation: Any) -> type | None:
    for kind in (Context, AsyncContext):
        if annotation is kind or annotation == kind | None:
            return kind
    return None


def schema_nodes(root: Any, definitions: dict[str, Any] | None = None) -> Iterator[dict[str, Any]]:
    """Every dict in a schema, following its references to `definitions`."""
    waiting, seen = [root], set()
    while waiting:
        node = waiting.pop()
        if id(node) in seen:
            continue
        seen.add(id(node))
        if isinstance(node, dict):
            yield node
            waiting += node.values()
            if definitions and isinstance(reference := node.get("$ref"), str):
                waiting.append(definitions.get(reference.rpartition("/")[2]))
        elif isinstance(node, list):
            waiting += node
