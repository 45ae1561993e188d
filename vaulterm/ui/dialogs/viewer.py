"""The viewer for pictures and Markdown, which reads one file, and runs and fetches nothing."""

import asyncio
import posixpath
import sys
from collections.abc import Sequence
from functools import partial

from prompt_toolkit.layout import Dimension, HSplit, Window

from vaulterm.base.text import escaped
from vaulterm.features.paths.commands import open_in_editor
from vaulterm.features.paths.files import read_file, viewable_as
from vaulterm.features.paths.printed import MAX_PATH, FileLocation
from vaulterm.terminal.images.picture import MAX_ENCODED_BYTES, PictureError, open_picture
from vaulterm.transport.errors import MachineError
from vaulterm.ui.input.keymap import Action, step_actions
from vaulterm.ui.render.markdown import render_markdown
from vaulterm.ui.render.spans import Line, Span, justify, wrap
from vaulterm.ui.render.strings import shorten_middle, size_text
from vaulterm.ui.widgets.application import PictureBox
from vaulterm.ui.widgets.page import WindowView
from vaulterm.ui.widgets.text import ScrollingText, TextControl, gap
from vaulterm.ui.window import TerminalWindow
from vaulterm.workspace.errors import CommandError
from vaulterm.workspace.pane.pane import Pane

MAX_MARKDOWN_BYTES = 512 * 1024
MARKDOWN_COLUMNS = 104
WHOLE_WINDOW = 10_000


class Viewer(WindowView):
    """Shows one file in a dialog, so that closing it returns to the page that opened it."""

    def __init__(self, window: TerminalWindow, pane: Pane, path: str, line: int = 0) -> None:
        """`path` is a full path on the pane's machine, of a file that it can show."""
        super().__init__(window)
        self.title = escaped(posixpath.basename(path))
        self._pane = pane
        self._location = FileLocation(path, line)
        self._is_picture = viewable_as(path) == "picture"
        self.width = WHOLE_WINDOW if self._is_picture else MARKDOWN_COLUMNS
        self._message, self._facts = Span("Reading…", "dim"), ""
        self._markdown = ""
        self._lines: list[Line] | None = None  # until the first layout
        self._layout_width = 0
        self._picture, self._text = PictureBox(window), ScrollingText(self._markdown_lines)
        self.scroller = None if self._is_picture else self._text
        content = self._picture if self._is_picture else HSplit([self._text, Window()])
        tallest = Dimension(preferred=WHOLE_WINDOW)
        self.body = HSplit([TextControl(self._head), gap(), content], height=tallest)

    def actions(self) -> Sequence[Action]:
        close = Action("escape", "Close", self.close, "q")
        actions = [Action("r", "Read again", self.reload), close]
        if self._is_picture:
            return actions
        steps = {"g": -sys.maxsize, "G": sys.maxsize}
        return [Action("e", "Edit", self._edit), *actions, *step_actions(steps, self._text.scroll)]

    def _edit(self) -> None:
        if self._pane.closed:
            raise CommandError("The pane that this file came from is closed.")
        self.close()
        open_in_editor(self.window, self._pane, self._location)

    def _head(self, width: int) -> list[Line]:
        place = f"{self._pane.host_label}:{escaped(self._location.path, MAX_PATH)}"
        left = Span(shorten_middle(place, width - len(self._facts) - 2), "dim")
        text, style, _ = self._message
        return [justify([left], [Span(self._facts, "dim")], width), *wrap(text, width, style)]

    async def load(self) -> None:
        limit = MAX_ENCODED_BYTES if self._is_picture else MAX_MARKDOWN_BYTES
        path = self._location.path
        try:
            data = await read_file(self._pane.machine, path, limit, whole=self._is_picture)
            self._message = Span("" if data else "This file is empty.", "dim")
            if self._is_picture:
                picture = self._picture.picture = await open_picture(data)
                self._facts = "{} × {} · {}".format(*picture.original_size, size_text(len(data)))
            else:
                self._markdown = data.decode("utf-8-sig", errors="replace")
                self._layout_width = 0  # so that the next frame lays it out
                if len(data) > MAX_MARKDOWN_BYTES:
                    cut = f"Only the first {MAX_MARKDOWN_BYTES // 1024} KB are shown."
                    self._message = Span(f"{cut} Press e to edit it all.", "yellow")
        except (CommandError, MachineError, PictureError) as error:
            self._message, self._facts = Span(str(error), "red"), ""
            self._picture.picture = self._lines = None
            self._markdown = ""
        self.redraw()

    def _markdown_lines(self, width: int) -> list[Line]:
        if self._markdown and self._layout_width != self.room.columns:
            self._layout_width = self.room.columns
            self.restart(partial(self._lay_out, self.room.columns))
        if self._markdown and self._lines is None:
            return [[Span("Laying it out…", "dim")]]  # a long table takes seconds
        return self._lines or []

    async def _lay_out(self, width: int) -> None:
        lines, starts = await asyncio.to_thread(render_markdown, self._markdown, width)
        if self._lines is None:
            wanted = self._location.line
            self._text.top = max((top for line, top in starts.items() if line <= wanted), default=0)
        self._lines = lines
        self.redraw()
