"""Windows that no terminal shows: one for while none is attached, and one for scripts."""

from collections.abc import Callable, Mapping, Sequence

from vaulterm.system.environment import Environment
from vaulterm.workspace.completion import CompleteText
from vaulterm.workspace.errors import CommandError
from vaulterm.workspace.layout.splits import Axis, Rect
from vaulterm.workspace.layout.tabs import Tab, terminal_size
from vaulterm.workspace.pane.pane import Pane
from vaulterm.workspace.windows.window import Window
from vaulterm.workspace.workspace import Notice, Workspace

MAX_HELD_NOTICES = 20


class UnattendedWindow(Window):
    """Keeps the last window's view for scripts and for the next window. Nobody looks at it."""

    def __init__(self, workspace: Workspace, environment: Environment) -> None:
        super().__init__(workspace, environment)
        self.covered = True
        self.held: list[Notice] = []  # errors, offers and progress, for the next window
        self.window_due = False  # a launch is about to attach one, so brief notices are held too

    def announce(self, notice: Notice) -> None:
        others = [each for each in self.held if each.text and each.text != notice.text]
        is_lasting = notice.tone == "error" or (notice.tone == "info" and notice.action)
        is_held = notice.text and (is_lasting or self.window_due)
        self.held = [*others, notice][-MAX_HELD_NOTICES:] if is_held else others


class ScriptWindow(Window):
    """Gives scripts a focus apart from the user's. Questions and notices go to the user."""

    def __init__(self, user: Callable[[], Window]) -> None:
        super().__init__(user().workspace, user().environment)
        self._user = user
        self._followed: tuple[int, int, str | None] = (0, 0, None)  # window number, moves, pane id

    def follow(self, window: Window) -> None:
        """Take the user's focus, if it has moved since the last command."""
        number, moves, last_pane = self._followed
        pane = window.focused.id if window.focused else None
        has_moved = moves != window.focus_moves if number == window.number else pane != last_pane
        if has_moved:
            self.take_view_from(window)
        self._followed = window.number, window.focus_moves, pane
        self.area, self.colours, self.environment = window.area, window.colours, window.environment

    def arrange(self) -> dict[Pane, Rect]:
        if self._active not in self.workspace.tabs:
            self.take_view_from(self._user())
        return super().arrange()

    def go_to(self, pane: Pane) -> None:
        super().go_to(pane)
        tab = self.workspace.tab_of(pane)
        if tab is not self._user().active and not any(each.display.visible for each in tab):
            for each, rect in self.place(tab).items():
                each.resize(*terminal_size(rect))

    def zoom(self, pane: Pane, zoomed: bool) -> None:
        """Zoom in the user's window too, unless that would move the user's focus."""
        super().zoom(pane, zoomed)
        user = self._user()
        if user.focused is pane or self.workspace.tab_of(pane) is not user.active:
            user.zoom(pane, zoomed)

    def _require_room(self, tab: Tab, beside: Pane, axis: Axis) -> None:
        if tab.broadcast and tab is self._user().active:
            raise CommandError("The user types into all panes of that tab, so none can be added.")
        super()._require_room(tab, beside, axis)

    async def decide(
        self, title: str, text: str, answers: Mapping[str, str], *, unprompted: bool = False
    ) -> str | None:
        return await self._user().decide(title, text, answers, unprompted=True)

    async def ask_text(
        self, title: str, label: str, initial: str = "", complete: CompleteText | None = None
    ) -> str | None:
        return await self._user().ask_text(title, label, initial, complete)

    async def choose(self, title: str, options: Sequence[str]) -> str | None:
        return await self._user().choose(title, options)

    async def open_url(self, url: str) -> bool:
        return await self._user().open_url(url)

    async def reveal(self, folder: str) -> bool:
        return await self._user().reveal(folder)

    def copy(self, text: str, done: str = "", *, primary: bool = False) -> None:
        self._user().copy(text, done, primary=primary)

    def view_file(self, pane: Pane, path: str, line: int = 0) -> None:
        self._user().view_file(pane, path, line)

    def announce(self, notice: Notice) -> None:
        self._user().announce(notice)

    def write(self, data: bytes) -> None:
        self._user().write(data)
