"""A window on a real terminal: what is open in it, and how it asks and tells."""

import asyncio
from collections.abc import Coroutine, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from time import monotonic
from typing import TYPE_CHECKING, Any, TypeVar

from vaulterm.base.signals import Signal
from vaulterm.system.environment import Environment
from vaulterm.transport.ssh.prompts import HostKeyQuestion, SecretAnswer, SecretQuestion
from vaulterm.ui.input.keymap import Keymap
from vaulterm.ui.input.scrollback import Scrollback
from vaulterm.ui.kit.text import Click
from vaulterm.ui.kit.theme import Theme
from vaulterm.ui.notices import Notices
from vaulterm.ui.outer_terminal import OuterTerminal
from vaulterm.ui.overlays import Overlays
from vaulterm.workspace.commands.context import Context
from vaulterm.workspace.commands.registry import Registry
from vaulterm.workspace.completion import Complete
from vaulterm.workspace.notice import Notice
from vaulterm.workspace.windows.window import PathField, Window

if TYPE_CHECKING:
    from vaulterm.ui.dialogs.questions import Question

T = TypeVar("T")
TYPING_PAUSE_SECONDS = 1.0


class TerminalWindow(Window):
    """Adds pages, dialogs, notices and keys to a Window. Every part of the interface gets one.

    Dialogs are imported where they are opened, because they bring in prompt_toolkit.
    """

    def __init__(self, registry: Registry, environment: Environment, outer: OuterTerminal) -> None:
        super().__init__(registry.hub.workspace, environment)
        self.hub = registry.hub
        self.registry = registry
        self.changed: Signal[[]] = Signal()  # something that only this window shows
        self.screen_area = self.area  # what pages and dialogs may cover: the sidebar too
        colour = not environment.variables.get("NO_COLOR")
        self.theme = Theme(self.colours, colour=colour, shades=outer.depth.colours > 16)
        self.overlays = Overlays(self.theme, self.start, self._overlays_changed)
        self.notices = Notices(self.redraw)
        self.scrollback = Scrollback(self, self.redraw)
        self.keymap = Keymap(registry, self.workspace.settings)
        self.prefix_pressed = False
        self.offering_tour = False
        self.typed_at = 0.0  # into a live pane, or a field
        self._outer = outer
        self._one_at_a_time = asyncio.Lock()
        self._tell_unknown_keys([])
        self._disconnects = [
            self.workspace.configured.connect(self._rebind),
            self.workspace.pane_closed.connect(self.scrollback.leave),
        ]

    def redraw(self) -> None:
        self.changed.emit()

    def start(self, work: Coroutine[Any, Any, object]) -> asyncio.Task[Any]:
        """Do it in the background, for as long as it takes. A failure becomes a notice."""
        with self.hub.windows.acting_for(self):
            return self.workspace.background.start(work)

    def run(self, command: str, *words: str, **named: str) -> None:
        self.start(self.registry.run(command, words, self, **named))

    def does(self, command: str, *words: str, **named: str) -> Click:
        return partial(self.run, command, *words, **named)

    def adopt_colours(self) -> None:
        self.colours = self._outer.colours
        self.theme.follow(self.colours)
        self.hub.appearance.refresh()
        self.redraw()

    def release(self) -> None:
        """Leave nothing of it in the hub. Open questions count as cancelled."""
        for disconnect in self._disconnects:
            disconnect()
        self.overlays.shut_down()
        self.scrollback.leave_all()
        self.notices.close()

    async def decide(
        self, title: str, text: str, answers: Mapping[str, str], *, unprompted: bool = False
    ) -> str | None:
        from vaulterm.ui.dialogs.questions import Decide

        dialog = Decide(title, text, answers)
        return await (self._interrupt(dialog) if unprompted else self._ask(dialog))

    async def ask_text(
        self, title: str, label: str, initial: str = "", complete: Complete | None = None
    ) -> str | None:
        from vaulterm.ui.dialogs.questions import AskText

        answer = await self._ask(AskText(title, label, initial, complete=complete))
        return answer.text if answer else None

    async def ask_paths(
        self, title: str, note: str, fields: Sequence[PathField]
    ) -> list[str] | None:
        from vaulterm.ui.dialogs.paths import AskPaths

        return await self._ask(AskPaths(title, note, fields))

    async def choose(self, title: str, options: Sequence[str]) -> str | None:
        from vaulterm.ui.dialogs.picker import Picker
        from vaulterm.ui.dialogs.swatches import option_items

        items = option_items(self.hub.stores.schemes, options, lambda _: None)
        return await self._ask(Picker(title, lambda: items, search="Type to filter"))

    async def trust_host_key(self, question: HostKeyQuestion) -> bool:
        from vaulterm.ui.dialogs.questions import Decide

        text = (
            f"{question.where} is not in known_hosts. Its {question.key_type} key has the "
            f"fingerprint\n\n{question.fingerprint}\n\nTrust this key and connect?"
        )
        title, answers = f"Unknown host key for {question.host}", {"y": "Yes", "n": "No"}
        # ssh has taught people to type the whole word here.
        return await self._interrupt(Decide(title, text, answers, spelled_out=True)) == "y"

    async def ask_secret(self, question: SecretQuestion) -> SecretAnswer | None:
        from vaulterm.ui.dialogs.questions import AskText

        dialog = AskText(
            f"Log in to {question.host}",
            f"{question.instructions}\n{question.prompt}".strip(),
            secret=not question.echo,
            can_remember=question.can_remember and await self.hub.stores.secrets.available(),
        )
        return await self._interrupt(dialog)

    def announce(self, notice: Notice) -> None:
        if self.gone.is_set():
            self.hub.windows.announce(notice)  # the outcome of work that it began
        elif not (notice.tone == "attention" and self.overlays.page_stays_uncovered):
            self.notices.show(notice)

    def copy(self, text: str) -> None:
        self._outer.copy(text)
        super().copy(text)

    def write(self, data: bytes) -> None:
        self._outer.write(data)

    def show_panes(self) -> None:
        self.notices.dismiss_all("attention")
        if self.overlays.page:
            self.overlays.close(self.overlays.page)

    async def _ask(self, question: "Question[T]") -> T | None:
        return None if self.gone.is_set() else await question.ask(self.overlays)

    async def _interrupt(self, question: "Question[T]") -> T | None:
        """Keys meant for a shell, or for another host's prompt, must never answer it."""
        async with self._one_at_a_time:
            while (left := self.typed_at + TYPING_PAUSE_SECONDS - monotonic()) > 0:  # noqa: ASYNC110
                await asyncio.sleep(left)
            for pane in self.workspace.panes():
                pane.forget_typed_ahead()  # it may be a password, typed before its prompt was up
            return await self._ask(question)

    def _overlays_changed(self) -> None:
        overlays = self.overlays
        self.set_covered(overlays.page is not None)
        self.notices.set_behind_dialog(bool(overlays.dialogs) or overlays.page_stays_uncovered)
        self.redraw()

    def _rebind(self) -> None:
        told = self.keymap.unknown
        self.keymap = Keymap(self.registry, self.workspace.settings)
        self._tell_unknown_keys(told)

    def _tell_unknown_keys(self, told: list[str]) -> None:
        for name in self.keymap.unknown:
            if name not in told:
                place = self.hub.stores.paths.settings_file
                self.notices.show(Notice(f"{place}: keys: {self.registry.no_such(name)}", "error"))


@dataclass(frozen=True)
class TerminalContext(Context):
    """For annotations: the Context of a command whose Section needs a window."""

    window: TerminalWindow
