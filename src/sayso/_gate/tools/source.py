"""Telling whether a tool's function has changed since a call of it was approved."""

import ast
import functools
import inspect
import linecache
from collections.abc import Callable, Iterator
from types import CodeType
from typing import Any

from sayso._core.values import hash_text

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_SCALARS = (str, bytes, int, float)
_OWN_FOLDER = __file__.rpartition("_gate")[0]


def code_hash(function: Callable[..., Any]) -> str | None:
    """A hash of what a function and its decorators do, or None if it is not written in Python.

    Comments, docstrings and formatting don't count. Nor do the other functions that it calls. The
    text holds two hashes, of the source and of the bytecode, as a process may lack the source.
    """
    if not (layers := list(_code_objects(function))):
        return None
    compiled = [describe_code(code) for code in layers]
    source = [_source_of(code) or text for code, text in zip(layers, compiled, strict=True)]
    return " ".join(hash_text("\n".join(texts))[:16] for texts in (source, compiled))


def describe_code(constant: object) -> str:
    """A text for compiled code that is the same in every process of one Python version."""
    if isinstance(constant, CodeType):
        constants = [describe_code(each) for each in constant.co_consts]
        return repr((constant.co_code, constant.co_names, constants))
    if isinstance(constant, frozenset):
        return repr(sorted(map(describe_code, constant)))
    return repr(constant)


def is_redefinition(old: Any, new: Any, depth: int = 5) -> bool:
    """Whether `new` is `old` defined again, as when a notebook's cell runs twice.

    Two closures from one factory are different functions, and so are two objects' methods.
    """
    if old is new or (type(old) is type(new) and isinstance(old, _SCALARS) and old == new):
        return True
    if inspect.ismethod(old) and inspect.ismethod(new):
        return old == new
    if not (depth and inspect.isfunction(old) and inspect.isfunction(new)):
        return False
    if (old.__module__, old.__qualname__) != (new.__module__, new.__qualname__):
        return False
    before, after = _captured(old), _captured(new)
    shared = before.keys() & after.keys()
    return all(is_redefinition(before[name], after[name], depth - 1) for name in shared)


def _captured(function: Any) -> dict[str, Any]:
    captured = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        try:
            captured[name] = cell.cell_contents
        except ValueError:  # the variable is not assigned yet
            continue
    return captured


def _code_objects(function: Any) -> Iterator[CodeType]:
    """The code of each layer, from the outermost decorator to the function itself."""
    while function is not None:
        if isinstance(function, functools.partial):
            function = function.func
            continue
        runs = function if inspect.isroutine(function) else type(function).__call__
        code = getattr(runs, "__code__", None)
        # A wrapper from an installed library changes with that library, and not with the tool.
        is_wrapper = hasattr(function, "__wrapped__")
        if code and not (is_wrapper and _is_installed(code)):
            yield code
        function = function.__wrapped__ if is_wrapper else None


def _is_installed(code: CodeType) -> bool:
    return "site-packages" in code.co_filename or code.co_filename.startswith(_OWN_FOLDER)


def _source_of(code: CodeType) -> str | None:
    """A function's normalized source, if available.

    Unlike bytecode, it survives Python upgrades.
    """
    linecache.checkcache(code.co_filename)
    functions = _functions_in("".join(linecache.getlines(code.co_filename)))
    found = functions.get((code.co_name, code.co_firstlineno), [])
    return "\n".join(map(ast.unparse, found)) or None


@functools.lru_cache(maxsize=8)
def _functions_in(source: str) -> dict[tuple[str, int], list[ast.AST]]:
    """A module's functions, by name and first line. One line may hold several lambdas."""
    try:
        module = ast.parse(source)
    except SyntaxError:  # the file was changed after it was imported
        return {}
    functions: dict[tuple[str, int], list[ast.AST]] = {}
    for node in ast.walk(module):
        if isinstance(node, ast.Lambda):
            functions.setdefault(("<lambda>", node.lineno), []).append(node)
        elif isinstance(node, _FUNCTIONS):
            if ast.get_docstring(node) is not None:
                del node.body[0]
            first_line = min(each.lineno for each in (node, *node.decorator_list))
            # The signature is compared as the tool's schema, and `gate.tool` has its own options.
            functions[node.name, first_line] = list(node.body)
    return functions
