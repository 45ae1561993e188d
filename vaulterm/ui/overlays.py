"""The open page and the dialogs above it."""

from collections.abc import Callable

from vaulterm.terminal.input.events import Key
from vaulterm.ui.kit.panel import Panel
from vaulterm.ui.kit.text import Line, Span, boxed, fit
from vaulterm.ui.kit.toolkit import Toolkit
from vaulterm.ui.kit.view import View
from vaulterm.workspace.layout.splits import Rect


class Overlays:
    def __init__(self, toolkit: Toolkit, on_change: Callable[[], None]) -> None:
        self.page: View | None = None
        self.dialogs: list[View] = []
        self._toolkit = toolkit
        self._on_change = on_change

    @property
    def views(self) -> list[View]:
        return [self.page, *self.dialogs] if self.page else list(self.dialogs)

    @property
    def top(self) -> View | None:
        return self.dialogs[-1] if self.dialogs else self.page

    def open(self, view: View) -> None:
        if view.transient or view.place == "page":
            self.close_transients()
        if view.place == "page":
            old, self.page = self.page, view
            if old:
                old.on_close()
        else:
            self.dialogs.append(view)
        view.close, view.redraw = (lambda: self.close(view)), self._on_change
        view.on_open()
        self._on_change()

    def close(self, view: View) -> None:
        if view is self.page:
            self.page = None
        elif view in self.dialogs:
            self.dialogs.remove(view)
        else:
            return
        view.on_close()
        self._on_change()

    def close_transients(self) -> None:
        for view in [view for view in self.dialogs if view.transient]:
            self.close(view)

    def press(self, view: View, key: Key) -> None:
        action = next((each for each in view.actions() if each.chord == key.chord), None)
        if action:
            action.run()
        elif view.on_key(key):
            pass
        elif key.chord in ("escape", "ctrl+c"):
            self.close(view)
        elif view.field:
            self._toolkit.edit(view.field, key)
        self._on_change()

    def panels(self, area: Rect) -> list[Panel]:
        """One for each view, bottom first."""
        return [
            self._page(view, area) if view is self.page else self._dialog(view, area)
            for view in self.views
        ]

    def _page(self, view: View, area: Rect) -> Panel:
        width = min(view.width, area.width - (4 if area.width >= 40 else 0))
        margin, top = Span(" " * ((area.width - width) // 2)), int(area.height >= 12)
        body = view.lines(width, area.height - top)
        lines: list[Line] = [[]] * top + [[margin, *fit(line, width)] for line in body]
        lines = (lines + [[]] * area.height)[: area.height]
        return Panel.draw(self._toolkit, area.x, area.y, area.width, lines, "surface", view.field)

    def _dialog(self, view: View, area: Rect) -> Panel:
        width, room = min(view.width, area.width), max(1, area.height - 2)
        body = view.lines(max(1, width - 4), room)[:room]
        if view.place == "right":
            body += [[]] * (room - len(body))
        title = [Span(view.title, "strong")] if view.title else []
        lines = boxed(title, body, width, "blue" if view is self.top else "line")
        spare_x, spare_y = area.width - width, max(0, area.height - len(lines))
        match view.place:
            case (x, y):
                x, y = min(x - area.x, spare_x), max(0, min(y - area.y, spare_y))
            case "right":
                x, y = spare_x, 0
            case "top":
                x, y = spare_x // 2, min(spare_y, area.height // 8)
            case _:
                x, y = spare_x // 2, spare_y * 2 // 5
        x, y = area.x + x, area.y + y
        return Panel.draw(self._toolkit, x, y, width, lines, "surface", view.field)
