"""Public Python names, from their signatures and docstrings. Nothing is imported."""

import textwrap
from pathlib import Path

import griffe

from .markdown import fence, link, prose, table

_SOURCE = Path(__file__).parents[1] / "src"
_INTRODUCTION = """\
Only the names on this page are public, imported from the module that they are listed under. All
else may change: submodules of these packages, and all of `sayso.cli`. Records may gain fields.

A `Duration` is seconds or a `timedelta`. The [Python guide](../python.md) shows them in use."""
# Classes that Sayso makes and hands out, so their constructors are not for callers.
_HANDED_OUT = ("Outcome", "Context", "AsyncContext", "ToolCall", "Turn")
# Their methods are a framework's hooks.
_ADAPTERS = "sayso.adapters."


def blocks():
    package = griffe.load("sayso", search_paths=[_SOURCE], allow_inspection=False)
    modules = list(_public_modules(package))
    yield "# Python names"
    yield _INTRODUCTION
    yield table(
        ("Module", "What it is for"),
        [(link(each.path, f"`{each.path}`"), _text(each).split("\n\n")[0]) for each in modules],
    )
    for module in modules:
        yield f"## {module.path}"
        if module is not package:
            # After its first paragraph, a package's docstring is a guide to its source.
            yield _text(module).split("\n\n")[0] if module.is_init_module else _text(module)
        members = [module[str(name)] for name in module.exports]
        errors = [member for member in members if _is_error(member)]
        for member in sorted(members, key=lambda member: member.name != "Gate"):
            if member not in errors:
                yield f"### {member.name}"
                yield from _class(member) if member.is_class else _function(member)
        if errors:
            yield "### Errors"
            yield table(("Error", "When"), [(f"`{each.name}`", _text(each)) for each in errors])


def _public_modules(module):
    if module.exports:
        yield module
    children = [each for each in module.members.values() if not each.is_alias and each.is_module]
    for child in sorted(children, key=lambda child: (child.name == "adapters", child.name)):
        # What lies inside a public package is its own business.
        if not child.name.startswith("_") and (module.parent is None or not module.exports):
            yield from _public_modules(child)


def _is_error(member):
    return member.is_class and "Error" in (member.name, *(base.name for base in member.mro()))


def _function(function, owner=""):
    name = f"{owner}.{function.name}" if owner else function.name
    keyword = "async def" if "async" in function.labels else "def"
    returns = f" -> {function.returns}" if function.returns else ""
    yield fence("py", _signature(f"{keyword} {name}", function, returns))
    yield _text(function)


def _class(kind):
    own_first = kind.members | kind.all_members
    members = {name: each for name, each in own_first.items() if name[0] != "_"}
    constructor = kind.all_members.get("__init__")
    is_handed_out = constructor is None or kind.name in _HANDED_OUT
    if not is_handed_out:
        yield fence("py", _signature(f"class {kind.name}", constructor, ""))
    yield _text(kind)
    if kind.path.startswith(_ADAPTERS):
        return
    fields = [each for each in members.values() if each.is_attribute and each.annotation]
    if fields and is_handed_out:
        yield fence("py", "\n".join(map(_field, fields)))
    for name, method in members.items():
        if method.is_function and not (name[0] == "a" and name[1:] in members):
            yield f"#### {kind.name}.{name}"
            yield from _function(method)
            yield f"Async: `a{name}`." if f"a{name}" in members else ""


def _field(field):
    comment = field.lines[0].partition("  # ")[2]
    check_text = " ".join(field.docstring.value.split()) if field.docstring else comment
    line = f"{field.name}: {field.annotation}"
    if len(line) + len(check_text) > 76:
        return "\n".join([*(f"# {part}" for part in textwrap.wrap(check_text, 78)), line])
    return f"{line}  # {check_text}" if check_text else line


def _signature(start, function, end):
    kinds, parts, last = griffe.ParameterKind, [], None
    for each in function.parameters:
        if each.name == "self":
            continue
        if last is kinds.positional_only and each.kind is not last:
            parts.append("/")
        if each.kind is kinds.keyword_only and last not in (each.kind, kinds.var_positional):
            parts.append("*")
        stars = {kinds.var_positional: "*", kinds.var_keyword: "**"}.get(each.kind, "")
        annotation = f": {each.annotation}" if each.annotation else ""
        default = f" = {each.default}" if each.default and not stars else ""
        parts.append(f"{stars}{each.name}{annotation}{default}")
        last = each.kind
    line = f"{start}({', '.join(parts)}){end}"
    if len(line) <= 80:
        return line
    return "\n".join([f"{start}(", *(f"    {part}," for part in parts), f"){end}"])


def _text(member):
    return prose(member.docstring.value) if member.docstring else ""
