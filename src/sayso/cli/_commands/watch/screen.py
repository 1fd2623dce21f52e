"""The screen and keys of `sayso watch`."""

import asyncio
import itertools
from collections.abc import Callable

from prompt_toolkit import ANSI, Application
from prompt_toolkit.filters import Condition
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.keys import Keys
from prompt_toolkit.layout import (
    DynamicContainer,
    FormattedTextControl,
    HSplit,
    Layout,
    ScrollablePane,
    Window,
)
from prompt_toolkit.layout.dimension import Dimension
from prompt_toolkit.widgets import TextArea

from sayso._contract.ledger import Ledger
from sayso._gate.flow import Signal
from sayso._notifications.channels.desktop import Desktop
from sayso._system.terminal import SHORT_ID, visible
from sayso.cli._commands.requests import headline
from sayso.cli._display.cards import request_card
from sayso.cli._display.output import cut, pad, paint, time_left, width, wrap

from .state import Field, Queue

_ROWS = 6
_KEYS = "a approve  e edit  s send back  d deny  r deny with reason  j/k move  q quit"
_REASON = Field("Reason for the agent", "", False)
_NOTE = Field("What the agent should change", "", False)
_SUBMITS = {_REASON: "deny", _NOTE: "send back"}


class Screen:
    def __init__(self, queue: Queue) -> None:
        self._queue = queue
        self._form: dict[Field, TextArea] = {}
        self._form_view: ScrollablePane | Window = Window(height=0)
        self._scroll = 0
        self._scrolled: str | None = None  # the request that `_scroll` belongs to
        self._body = Window(FormattedTextControl(self._draw, focusable=True, show_cursor=False))
        status = Window(
            FormattedTextControl(self._footer), dont_extend_height=True, wrap_lines=True
        )
        self._app: Application[None] = Application(
            Layout(HSplit([self._body, DynamicContainer(lambda: self._form_view), status])),
            key_bindings=self._bindings(),
            full_screen=True,
        )
        self._app.ttimeoutlen = 0.05

    def run(self, ledger: Ledger, desktop: Desktop | None) -> None:
        signal = Signal()

        async def follow() -> None:
            while True:
                self._queue.refresh(pinned=bool(self._form))
                if desktop:
                    desktop.see(self._queue.requests)
                self._app.invalidate()
                await asyncio.sleep(0.05)  # so that a burst of changes is drawn once
                await signal.await_(1)  # time out, as an expiry sends no signal

        def start() -> None:
            self._app.create_background_task(follow())

        with ledger.subscribe(None, signal.notify):
            self._app.run(pre_run=start)

    def _draw(self) -> ANSI:
        queue, size = self._queue, self._app.output.get_size()
        lines = [paint("Sayso", "bold") + paint(f"  {len(queue.requests):,} waiting", "dim")]
        if queue.selected is None:
            return ANSI("\n".join([*lines, "", "Nothing is waiting. New requests appear here."]))
        first = max(0, min(queue.position - _ROWS // 2, len(queue.requests) - _ROWS))
        for request in queue.requests[first : first + _ROWS]:
            chosen = request.id == queue.selected.id
            start = f"{'>' if chosen else ' '} {request.id[:SHORT_ID]}"
            row = f"{start}  {time_left(request.expires_at):>4}  {visible(headline(request))}"
            row = cut(row, size.columns)
            lines.append(paint(row, "cyan" if chosen else None))
        lines.append(paint("─" * size.columns, "dim"))
        form_height = min(len(self._form), 8)
        room = max(3, size.rows - len(lines) - form_height - 2)
        return ANSI("\n".join([*lines, *self._card(room, size.columns)]))

    def _card(self, room: int, columns: int) -> list[str]:
        request = self._queue.selected
        assert request
        if self._scrolled != request.id:
            self._scroll, self._scrolled = 0, request.id
        rows = (row for line in request_card(request) for row in wrap(line, columns))
        card = list(itertools.islice(rows, self._scroll + room + 1))
        self._scroll = max(0, min(self._scroll, len(card) - room))
        if len(card) <= self._scroll + room:
            return card[self._scroll :]
        more = paint("▼ There is more below: press space, and b to go back.", "yellow")
        return [*card[self._scroll : self._scroll + room - 1], more]

    def _footer(self) -> ANSI:
        keys, request = _KEYS, self._queue.selected
        if request and request.explanation and request.explanation.always:
            keys = keys.replace("  e edit", "  w always  e edit")
        if self._form:
            action = _SUBMITS.get(
                next(iter(self._form)), "approve with these values  tab next field"
            )
            keys = f"enter {action}  esc back"
        status = paint(self._queue.status[:400], self._queue.status_style)
        return ANSI(f"{status}\n{paint(keys, 'dim')}")

    def _open(self, fields: list[Field]) -> None:
        size = min(24, max(width(visible(field.name)) for field in fields))
        for field in fields:
            label = ANSI(paint(f"{pad(visible(field.name), size)} > ", "cyan"))
            area = TextArea(field.text, multiline=False, wrap_lines=False, prompt=label)
            area.buffer.cursor_position = len(field.text)
            self._form[field] = area
        height = Dimension.exact(min(len(fields), 8))
        self._form_view = ScrollablePane(
            HSplit(list(self._form.values())), height=height, show_scrollbar=False
        )
        self._app.layout.focus(self._form[fields[0]])
        self._queue.say("")

    def _close(self) -> None:
        self._form, self._form_view = {}, Window(height=0)
        self._app.layout.focus(self._body)
        self._queue.refresh()

    def _discard(self) -> None:
        if any(f not in _SUBMITS and a.text != f.text for f, a in self._form.items()):
            self._queue.say("Your edits were discarded.", "yellow")
        self._queue.ignore_keys_briefly()
        self._close()

    def _edit(self) -> None:
        if fields := self._queue.fields():
            self._open(fields)
        else:
            self._queue.say("This request has nothing that can be edited.", "yellow")

    def _submit(self) -> None:
        typed = {field: area.text for field, area in self._form.items()}
        if _REASON in typed:
            is_done = self._queue.deny(typed[_REASON])
        elif _NOTE in typed:
            is_done = self._queue.send_back(typed[_NOTE])
        else:
            is_done = self._queue.approve(typed)
        if is_done:
            self._close()

    def _focus(self, step: int) -> None:
        areas, layout = list(self._form.values()), self._app.layout
        current = next((i for i, area in enumerate(areas) if layout.has_focus(area)), 0)
        layout.focus(areas[(current + step) % len(areas)])

    def _page(self, pages: int) -> None:
        step = max(1, self._app.output.get_size().rows - _ROWS - 14)
        self._scroll = max(0, self._scroll + pages * step)

    def _bindings(self) -> KeyBindings:
        bindings, queue = KeyBindings(), self._queue
        in_form = Condition(lambda: bool(self._form))

        def bind(keys: str, action: Callable[[], object], *, form: bool = False) -> None:
            def handle(_: KeyPressEvent) -> None:
                action()

            for key in keys.split():
                bindings.add(key, filter=in_form if form else ~in_form, eager=True)(handle)

        bind("a", lambda: queue.is_ready() and queue.approve())
        bind("w", lambda: queue.is_ready() and queue.approve_always())
        bind("d", lambda: queue.is_ready() and queue.deny())
        bind("e", lambda: self._edit() if queue.is_ready() else None)
        bind("r", lambda: self._open([_REASON]) if queue.is_ready() else None)
        bind("s", lambda: self._open([_NOTE]) if queue.is_ready() else None)
        bind("j down", lambda: queue.move(1))
        bind("k up", lambda: queue.move(-1))
        bind("space pagedown", lambda: self._page(1))
        bind("b pageup", lambda: self._page(-1))
        bind("q c-c c-d", lambda: self._app.exit())
        bind(Keys.BracketedPaste.value, lambda: None)  # pasted text decides nothing
        bind("enter", self._submit, form=True)
        bind("escape c-c", self._discard, form=True)
        bind("tab down", lambda: self._focus(1), form=True)
        bind("s-tab up", lambda: self._focus(-1), form=True)
        return bindings
