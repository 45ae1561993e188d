"""The page and the dialogs that are open in one window."""

import asyncio
import importlib
from collections.abc import Callable, Coroutine
from functools import cached_property
from typing import TYPE_CHECKING, Any

from vaulterm.ui.render.theme import Theme

if TYPE_CHECKING:
    from vaulterm.ui.widgets.application import WindowApplication
    from vaulterm.ui.widgets.view import View


class Overlays:
    """One window's stack of views, and the prompt_toolkit application that runs them.

    prompt_toolkit takes a tenth of a second to import, which a launch into a pane must not wait
    for. So the application starts with the first view, or once `warm_up` has loaded it.
    """

    def __init__(
        self,
        theme: Theme,
        start: Callable[[Coroutine[Any, Any, None]], asyncio.Task[None]],
        on_change: Callable[[], None],
    ) -> None:
        self.page: View | None = None
        self.dialogs: list[View] = []
        self._theme = theme
        self._start = start
        self._on_change = on_change
        self._serve_task: asyncio.Task[None] | None = None

    @cached_property
    def application(self) -> "WindowApplication":
        from vaulterm.ui.widgets.application import WindowApplication

        application = WindowApplication(self._theme, self._on_change)
        self._serve_task = self._start(application.serve())
        return application

    async def warm_up(self) -> None:
        await asyncio.to_thread(importlib.import_module, "prompt_toolkit")
        self.application.show(self.views)

    def shut_down(self) -> None:
        for view in reversed(self.views):
            self.close(view)
        if self._serve_task:
            self._serve_task.cancel()

    @property
    def views(self) -> list["View"]:
        return [self.page, *self.dialogs] if self.page else list(self.dialogs)

    @property
    def top(self) -> "View | None":
        return self.dialogs[-1] if self.dialogs else self.page

    @property
    def page_hides_notices(self) -> bool:
        return self.page is not None and self.page.hides_notices

    def open(self, view: "View") -> None:
        if view.place == "page":
            old, self.page = self.page, view
            if old:
                old.on_close()
        else:
            self.dialogs.append(view)
        view.close = lambda: self.close(view)
        view.redraw = self._on_change
        self.application.show(self.views)
        view.refresh()
        view.on_open()
        self._on_change()

    def close(self, view: "View") -> None:
        if view is self.page:
            self.page = None
        elif view in self.dialogs:
            self.dialogs.remove(view)
        else:
            return
        self.application.show(self.views)
        view.on_close()
        self._on_change()

    def close_transients(self) -> None:
        for view in [view for view in self.dialogs if view.transient]:
            self.close(view)
