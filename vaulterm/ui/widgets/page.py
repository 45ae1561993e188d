"""The base classes of pages, and of the dialogs that act on their window."""

import asyncio
import contextlib
from collections.abc import Callable, Coroutine
from typing import Any

from prompt_toolkit.layout import AnyContainer, HSplit

from vaulterm.base.tasks import TaskOwner
from vaulterm.ui.render.spans import Line, Span, button, justify, width_of
from vaulterm.ui.widgets.text import LineSource, Scrollable, TextControl, gap, is_tall, paragraph
from vaulterm.ui.widgets.view import View
from vaulterm.ui.window import TerminalWindow

POLL_SECONDS = 3.0


class WindowView(View):
    """A view that acts on its window, and owns tasks that end when it closes."""

    def __init__(self, window: TerminalWindow) -> None:
        super().__init__()
        self.window = window
        self._tasks = TaskOwner(window.report)
        self._poll_wanted = asyncio.Event()

    @property
    def is_open(self) -> bool:
        return self in self.window.overlays.views

    async def load(self) -> None:
        """Read or poll what the view shows. Started on opening, and cancelled on closing."""

    def reload(self) -> None:
        self.restart(self.load)

    def on_open(self) -> None:
        self.reload()

    def start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """Run `work` until the view closes. What must outlive it goes to `window.start`."""
        with self.window.app.windows.acting_for(self.window):
            return self._tasks.start(work)

    def restart(self, work: Callable[[], Coroutine[Any, Any, None]]) -> None:
        """Cancel the view's tasks and, if it is still open, start `work` in their place."""
        self._tasks.cancel()
        if self.is_open:
            self.start(work())

    async def next_poll(self, seconds: float = POLL_SECONDS) -> None:
        """End one round of a polling loop: redraw, then wait for `seconds` or for `poll_now`."""
        self.redraw()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._poll_wanted.wait()
        self._poll_wanted.clear()

    def poll_now(self) -> None:
        self._poll_wanted.set()

    def on_close(self) -> None:
        self._tasks.cancel()


class Page(WindowView):
    """A view that takes the place of the panes."""

    place = "page"
    width = 120

    def summary(self) -> str:
        """A few dim words beside the title."""
        return ""

    def buttons(self) -> Line:
        """The buttons at the right of the title. As many show as fit."""
        return [button(action.button, action.run) for action in self.actions() if action.button]

    def lay_out(
        self,
        content: Scrollable,
        *,
        search: AnyContainer | None = None,
        error: Callable[[], object] = str,
        advice: Callable[[], object] = str,
        header: LineSource = lambda width: [],
    ) -> None:
        """Make the body: the title, the optional parts, and `content`, which takes the arrows."""
        self.scroller = content
        head = [search, gap()] if search else []
        messages = paragraph(error, "red"), paragraph(advice, "dim")
        self.body = HSplit(
            [TextControl(self._title_lines), *head, *messages, TextControl(header), content]
        )

    def _title_lines(self, width: int) -> list[Line]:
        left, right = [Span(self.title, "key"), Span(f"  {self.summary()}", "dim")], list[Span]()
        for span in self.buttons():
            if width_of([*left, *right, span]) < width:
                right += [Span(" "), span]
        line = justify(left, right, width)
        return [line, []] if is_tall() else [line]
