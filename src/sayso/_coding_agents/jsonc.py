"""Editing JSON with comments and trailing commas. Text outside an edit stays as it is."""

import json
import re
from typing import Any, NamedTuple, NoReturn

from sayso._core.errors import InvalidInput

Where = tuple[str | int, ...]

_COMMENT = r"//[^\r\n]*|/\*.*?\*/"
_GAP = re.compile(rf"(?:\s+|{_COMMENT})*+", re.S)
_REST_OF_LINE = re.compile(rf"(?:[ \t]*(?:{_COMMENT}))*+", re.S)
_STRING_OR_COMMENT = re.compile(rf'"(?:[^"\\]|\\.)*+"|({_COMMENT})', re.S)
_BLANK_TO_LINE_END = re.compile(r"[ \t]*(?=[\r\n])")
_decoder = json.JSONDecoder()


class _Child(NamedTuple):
    key: str | int
    value: Any
    start: int  # of its key, if it has one
    value_start: int
    end: int
    comma: int | None


class Document:
    """`name` says which file this is, in errors."""

    def __init__(self, text: str, name: str) -> None:
        self.name = name
        found = re.search(r"\r\n|\n|\r", text)
        self._newline = found[0] if found else "\n"
        found = re.search(r'[\r\n]([ \t]+)"', text)
        self._step = found[1] if found else "  "
        self.text = text
        if self._skip(0) == len(text):
            gap = self._newline if text.strip() and text[-1] not in "\r\n" else ""
            self.text += f"{gap}{{}}{self._newline}"
        try:
            value, end = self._value(self._skip(0))
        except RecursionError:
            raise InvalidInput(f"{name} is nested too deeply to be a configuration.") from None
        if self._skip(end) < len(self.text):
            self._refuse(self._skip(end), "the end of the file")
        if not isinstance(value, dict):
            raise InvalidInput(f"{name} must hold a JSON object, {{...}}.")

    def get(self, where: Where) -> Any:
        """None if there is nothing there."""
        child = self._find(where)
        return child and child.value

    def set(self, where: Where, value: Any) -> None:
        """Replace a value, or add a key and any objects that lead to it."""
        if child := self._find(where):
            if child.value != value:
                new = self._dump(value, self._indent_at(child.start))
                self._splice(
                    child.value_start, child.end, self._comments(child, child.value_start) + new
                )
        elif isinstance(self.get(where[:-1]), dict):
            self._append(where[:-1], f"{_compact(where[-1])}: ", value)
        else:
            self.set(where[:-1], {where[-1]: value})

    def append(self, where: Where, value: Any) -> None:
        if self.get(where) is None:
            self.set(where, [value])
        else:
            self._append(where, "", value)

    def prepend(self, where: Where, words: list[str]) -> None:
        """Put words at the start of an array, on one line."""
        if self.get(where) is None:
            self.set(where, words)
            return
        start, children = self._open(where)
        listed = _compact(words)[1:-1]
        if not children:
            self._splice(start + 1, start + 1, listed)
        elif self._starts_line(children[0].start):
            at, indent = self._past_comments(start + 1), self._indent_at(children[0].start)
            self._splice(at, at, f"{self._newline}{indent}{listed},")
        else:
            self._splice(children[0].start, children[0].start, f"{listed}, ")

    def escape_slashes(self, where: Where) -> None:
        """Spell a string so that no part of it looks like the start or the end of a comment."""
        if child := self._find(where):
            written = self.text[child.value_start : child.end]
            escaped = re.sub(r"(?<=[/*])/|(?<!\\)/(?=/)", r"\\/", written).replace("/*", r"/\u002a")
            self._splice(child.value_start, child.end, escaped)

    def remove(self, where: Where) -> None:
        """Take out a key or an item. Comments in it stay."""
        if not (child := self._find(where)):
            return
        opening, children = self._open(where[:-1])
        start, end, kept = child.start, child.end, self._comments(child, child.start)
        if child.comma is not None:
            self._splice(child.comma, child.comma + 1, "")
        rest = _BLANK_TO_LINE_END.match(self.text, end)
        if not kept and (rest or (child.comma is None and not self._starts_line(start))):
            start = len(self.text[:start].rstrip(" \t"))
            if rest and self._starts_line(start):
                start -= 2 if self.text[:start].endswith("\r\n") else 1
        elif self.text[end] == " ":
            end += 1
        self._splice(start, end, kept)
        if child.comma is None and len(children) > 1:
            comma = children[-2].comma
            assert comma is not None
            self._splice(comma, comma + 1, "")
        closing = self._skip(opening + 1)
        if len(children) == 1 and self.text[opening + 1 : closing].isspace():
            self._splice(opening + 1, closing, "")

    def _append(self, where: Where, label: str, value: Any) -> None:
        start, children = self._open(where)
        if not children:
            outer = self._indent_at(start)
            inner, at = outer + self._step, self._past_comments(start + 1)
            new = f"{self._newline}{inner}{label}{self._dump(value, inner)}"
            is_open = _BLANK_TO_LINE_END.match(self.text, at)
            self._splice(at, at, new if is_open else f"{new}{self._newline}{outer}")
            return
        last = children[-1]
        at, trailing = (last.end, "") if last.comma is None else (last.comma + 1, ",")
        if self._starts_line(children[0].start):
            at, indent = self._past_comments(at), self._indent_at(children[0].start)
            new = f"{self._newline}{indent}{label}{self._dump(value, indent)}"
        else:
            new = f" {label}{_compact(value)}"
        self._splice(at, at, new + trailing)
        if last.comma is None:
            self._splice(last.end, last.end, ",")

    def _dump(self, value: Any, indent: str) -> str:
        if isinstance(value, list) and all(isinstance(each, str) for each in value):
            return _compact(value)
        text = json.dumps(value, indent=self._step, ensure_ascii=False)
        return text.replace("\n", self._newline + indent)

    def _comments(self, child: _Child, start: int) -> str:
        found = _STRING_OR_COMMENT.findall(self.text, start, child.end)
        line_break = self._newline + self._indent_at(child.start)
        return "".join(comment + line_break for comment in found if comment)

    def _splice(self, start: int, end: int, new: str) -> None:
        self.text = self.text[:start] + new + self.text[end:]

    def _line_before(self, position: int) -> str:
        start = max(self.text.rfind(each, 0, position) for each in "\r\n") + 1
        return self.text[start:position]

    def _starts_line(self, position: int) -> bool:
        return not self._line_before(position).strip(" \t")

    def _indent_at(self, position: int) -> str:
        line = self._line_before(position)
        return line[: len(line) - len(line.lstrip(" \t"))]

    def _past_comments(self, position: int) -> int:
        return self._past(_REST_OF_LINE, position)

    def _skip(self, position: int) -> int:
        return self._past(_GAP, position)

    def _past(self, pattern: re.Pattern[str], position: int) -> int:
        found = pattern.match(self.text, position)
        return found.end() if found else position

    def _open(self, where: Where) -> tuple[int, list[_Child]]:
        child = self._find(where)
        assert child
        return child.value_start, self._children(child.value_start)[0]

    def _find(self, where: Where) -> _Child | None:
        start = self._skip(0)
        if not where:
            value, end = self._value(start)
            return _Child("", value, start, start, end, None)
        for key in where:
            if self.text[start] not in "{[":
                return None
            found = [child for child in self._children(start)[0] if child.key == key]
            if len(found) > 1:
                raise InvalidInput(
                    f"{self._place(found[1].start)}: {key!r} appears twice. Keep one of them."
                )
            if not found:
                return None
            start = found[0].value_start
        return found[0]

    def _value(self, start: int) -> tuple[Any, int]:
        try:
            return _decoder.raw_decode(self.text, start)  # most parts hold no comment
        except ValueError:
            if not self.text.startswith(("{", "["), start):
                self._refuse(start, "a JSON value")
        children, end = self._children(start)
        values = {child.key: child.value for child in children}
        return values if self.text[start] == "{" else list(values.values()), end

    def _children(self, start: int) -> tuple[list[_Child], int]:
        closing = "}" if self.text[start] == "{" else "]"
        children: list[_Child] = []
        at = self._skip(start + 1)
        while not self.text.startswith(closing, at):
            if children and children[-1].comma is None:
                self._refuse(at, f"a comma or {closing}")
            key, value_start = self._key(at) if closing == "}" else (len(children), at)
            value, end = self._value(value_start)
            after = self._skip(end)
            comma = after if self.text.startswith(",", after) else None
            children.append(_Child(key, value, at, value_start, end, comma))
            at = after if comma is None else self._skip(after + 1)
        return children, at + 1

    def _key(self, start: int) -> tuple[str, int]:
        if not self.text.startswith('"', start):
            self._refuse(start, "a key in double quotes")
        key, end = self._value(start)
        colon = self._skip(end)
        if not self.text.startswith(":", colon):
            self._refuse(colon, "a colon")
        return key, self._skip(colon + 1)

    def _place(self, position: int) -> str:
        line = len(re.findall(r"\r\n|\n|\r", self.text[:position])) + 1
        return f"{self.name}, line {line}"

    def _refuse(self, position: int, expected: str) -> NoReturn:
        raise InvalidInput(f"{self._place(position)}: expected {expected}. Mend the file first.")


def _compact(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
