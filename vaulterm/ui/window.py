"""A window on a real terminal: its views, questions, notices and keymap."""

import asyncio
from collections.abc import Callable, Coroutine, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from time import monotonic
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

from vaulterm.base.signals import Signal
from vaulterm.features.schemes.feature import SchemesFeature
from vaulterm.system import clipboard
from vaulterm.system.environment import Environment
from vaulterm.transport.ssh.prompts import HostKeyQuestion, SecretAnswer, SecretQuestion
from vaulterm.ui.input.keymap import Keymap
from vaulterm.ui.input.scrollback import Scrollback
from vaulterm.ui.notices import Notices
from vaulterm.ui.outer_terminal import OuterTerminal
from vaulterm.ui.overlays import Overlays
from vaulterm.ui.render.spans import Callback
from vaulterm.ui.render.theme import Theme
from vaulterm.workspace.commands.context import PERSON, Context
from vaulterm.workspace.commands.registry import Registry
from vaulterm.workspace.completion import CompleteText
from vaulterm.workspace.errors import CommandError
from vaulterm.workspace.pane.pane import Pane
from vaulterm.workspace.windows.window import PathField, Window
from vaulterm.workspace.workspace import Notice

if TYPE_CHECKING:
    from vaulterm.ui.dialogs.questions import QuestionDialog
    from vaulterm.ui.widgets.view import View

P = ParamSpec("P")
T = TypeVar("T")
TYPING_PAUSE_SECONDS = 1.0
DOUBLE_PRESS_SECONDS = 0.5  # a key pressed twice must not answer the next question in the queue
MID_LINE_PAUSE_SECONDS = 3.0  # people stop to think in the middle of a line


class TerminalWindow(Window):
    """Adds pages, dialogs, notices and keys to a Window. Every part of the interface gets one.

    Dialogs are imported where they are opened, because they bring in prompt_toolkit.
    """

    def __init__(self, registry: Registry, environment: Environment, outer: OuterTerminal) -> None:
        super().__init__(registry.app.workspace, environment)
        self.app = registry.app
        self.registry = registry
        self.context = Context(self.app, self, PERSON)  # for calling a command's code directly
        self.changed: Signal[[]] = Signal()  # something that only this window shows
        self.view_requested: Signal[[Pane, str, int]] = Signal()
        self.screen_area = self.area  # what pages and dialogs may cover: the sidebar too
        colour = not environment.variables.get("NO_COLOR")
        self.theme = Theme(self.colours, colour=colour, shades=outer.depth.colours > 16)
        self.overlays = Overlays(self.theme, self.start, self._on_overlays_changed)
        self.notices = Notices(self.redraw)
        self.scrollback = Scrollback(self, self.redraw)
        self.keymap = Keymap(registry, self.workspace.settings)
        self.key_mistakes: list[str] = []  # the keymap's mistakes, with their file and line
        self.prefix_pressed = False
        self.offering_tour = False
        self.typed_at = 0.0  # when a live pane or a view last got typed text
        self.mid_line = False  # the last key was text, and not Enter or an arrow
        self.typed_view: View | None = None  # the top view, while a line is begun in its field
        self.cut_line: tuple[str, float] | None = None  # what closed in mid-line, and when
        self.last_selected = ""  # stands in where the primary selection cannot be read
        self._advised_on_copying = False
        self._outer = outer
        self._question_lock = asyncio.Lock()
        self._last_question_closed: asyncio.Event | None = None
        self._report_keymap_problems(None)
        self._disconnects = [
            self.workspace.config_changed.connect(self._reload_keymap),
            self.workspace.pane_events.closed.connect(self.scrollback.leave),
        ]

    def redraw(self) -> None:
        self.changed.emit()

    def start(self, work: Coroutine[Any, Any, object]) -> asyncio.Task[Any]:
        """Run `work` in the background, even past the window's closing. A failure is a notice."""
        with self.app.windows.acting_for(self):
            return self.workspace.background.start(work)

    def run(self, command: str, *words: str, **named: str) -> None:
        self.start(self.registry.run(command, words, self, **named))

    def runner(self, command: str, *words: str, **named: str) -> Callback:
        """A callback that runs the command with these arguments."""
        return partial(self.run, command, *words, **named)

    def background_callback(
        self, work: Callable[P, Coroutine[Any, Any, object]], *args: P.args, **named: P.kwargs
    ) -> Callback:
        """A callback that starts `work` in the background with these arguments."""
        return lambda: self.start(work(*args, **named))

    def apply_outer_colours(self) -> None:
        self.colours = self._outer.colours
        self.theme.follow(self.colours)
        self.app[SchemesFeature].refresh()
        self.redraw()

    def release(self) -> None:
        """Disconnect the window from the hub. Open questions count as cancelled."""
        for disconnect in self._disconnects:
            disconnect()
        self.overlays.shut_down()
        self.scrollback.leave_all()
        self.notices.close()

    async def decide(
        self, title: str, text: str, answers: Mapping[str, str], *, unprompted: bool = False
    ) -> str | None:
        from vaulterm.ui.dialogs.questions import ButtonDialog

        dialog = ButtonDialog(title, text, answers)
        return await (self._ask_when_not_typing(dialog) if unprompted else self._ask(dialog))

    async def ask_text(
        self, title: str, label: str, initial: str = "", complete: CompleteText | None = None
    ) -> str | None:
        from vaulterm.ui.dialogs.questions import TextDialog

        answer = await self._ask(TextDialog(title, label, initial, complete=complete))
        return answer.text if answer else None

    async def ask_paths(
        self, title: str, note: str, fields: Sequence[PathField]
    ) -> list[str] | None:
        from vaulterm.ui.dialogs.questions import PathsDialog

        return await self._ask(PathsDialog(title, note, fields))

    async def choose(self, title: str, options: Sequence[str]) -> str | None:
        from vaulterm.ui.dialogs.picker import option_picker

        return await self._ask(option_picker(title, self.app.stores.schemes, options))

    async def trust_host_key(self, question: HostKeyQuestion) -> bool:
        from vaulterm.ui.dialogs.questions import ButtonDialog

        text = (
            f"{question.where} is not in known_hosts. Its {question.key_type} key has the "
            f"fingerprint\n\n{question.fingerprint}\n\nTrust this key and connect?"
        )
        title, answers = f"Unknown host key for {question.host}", {"y": "Yes", "n": "No"}
        # ssh has taught people to type the whole word here.
        dialog = ButtonDialog(title, text, answers, spelled_out=True)
        return await self._ask_when_not_typing(dialog) == "y"

    async def ask_secret(self, question: SecretQuestion) -> SecretAnswer | None:
        from vaulterm.ui.dialogs.questions import TextDialog

        dialog = TextDialog(
            f"Log in to {question.host}",
            f"{question.instructions}\n{question.prompt}".strip(),
            secret=not question.echo,
            can_remember=question.can_remember and await self.app.stores.secrets.available(),
        )
        return await self._ask_when_not_typing(dialog)

    def announce(self, notice: Notice) -> None:
        if self.gone.is_set():
            self.app.windows.announce(notice)  # work that outlives its window reports to another
        elif not (notice.tone == "attention" and self.overlays.page_hides_notices):
            self.notices.show(notice)

    def copy(self, text: str, done: str = "", *, primary: bool = False) -> None:
        self._outer.copy(text, primary=primary)
        if primary:
            self.last_selected = text
        if primary or self._outer.copies:
            super().copy(text, primary=primary)
            if done:
                self.tell(done)
        else:
            self.start(self._copy_on_desktop(text, done))

    async def _copy_on_desktop(self, text: str, done: str) -> None:
        if await clipboard.copy_to_clipboard(text):
            if done:
                self.tell(done)
        elif self._outer.copies is None:
            if done:
                self.tell(f"{done.removesuffix('.')}, if your terminal allows it (OSC 52).")
        elif done or not self._advised_on_copying:  # an editor may copy at every deletion
            self._advised_on_copying = True
            package = clipboard.clipboard_package()
            remedy = f"Install {package}, or hold" if package else "Hold"
            advice = f"{remedy} Shift and drag to use the terminal's own selection."
            self.report(CommandError(f"This terminal does not let programs copy. {advice}"))

    def view_file(self, pane: Pane, path: str, line: int = 0) -> None:
        self.view_requested.emit(pane, path, line)

    def write(self, data: bytes) -> None:
        self._outer.write(data)

    def show_panes(self) -> None:
        self.notices.dismiss_all("attention")
        # Only the user's own command or click, which clears `typed_view`, may close a text box.
        if (page := self.overlays.page) and not (page.text_box and page is self.typed_view):
            self.overlays.close(page)

    async def _ask(self, question: "QuestionDialog[T]") -> T | None:
        return None if self.gone.is_set() else await question.ask(self.overlays.open)

    async def _ask_when_not_typing(self, question: "QuestionDialog[T]") -> T | None:
        """Ask after a pause in typing, so that keys meant for something else never answer."""
        last_closed = self._last_question_closed
        is_queued = self._question_lock.locked() or bool(last_closed and not last_closed.is_set())
        async with self._question_lock:
            # A withdrawn question stays open, so that its late answer does not go to this one.
            if self._last_question_closed and not self.gone.is_set():
                await self._last_question_closed.wait()
            while (left := self._seconds_until_pause()) > 0:  # noqa: ASYNC110
                await asyncio.sleep(min(left, TYPING_PAUSE_SECONDS))
            for pane in self.workspace.panes():
                pane.forget_typed_ahead()  # a password may have been typed before its prompt
            self._last_question_closed = question.closed
            if is_queued:
                question.buttons_work_at = monotonic() + DOUBLE_PRESS_SECONDS
            return await self._ask(question)

    def _seconds_until_pause(self) -> float:
        pause = MID_LINE_PAUSE_SECONDS if self.mid_line else TYPING_PAUSE_SECONDS
        return self.typed_at + pause - monotonic()

    def _on_overlays_changed(self) -> None:
        overlays = self.overlays
        if self.typed_view and self.typed_view is not overlays.top:
            if self.typed_view not in overlays.views:
                self.cut_line = "page" if self.typed_view.place == "page" else "dialog", monotonic()
            self.typed_view = None
        self.set_covered(overlays.page is not None)
        self.notices.set_behind_dialog(bool(overlays.dialogs) or overlays.page_hides_notices)
        self.redraw()

    def _reload_keymap(self) -> None:
        old, self.keymap = self.keymap, Keymap(self.registry, self.workspace.settings)
        self._report_keymap_problems(old)

    def _report_keymap_problems(self, old: Keymap | None) -> None:
        """Report new mistakes, and each key that was taken from a command, once."""
        state = self.app.stores.state
        if self.keymap.mistakes or self.key_mistakes:
            self.start(self._report_mistakes(self.keymap))
        known = old.lost_keys if old else list(filter(state.has_seen, self.keymap.lost_keys))
        if sentences := [sentence for sentence in self.keymap.lost_keys if sentence not in known]:
            self.tell(" ".join(sentences))
        for sentence in sentences:
            self.start(state.mark_seen(sentence))

    async def _report_mistakes(self, keymap: Keymap) -> None:
        located = await asyncio.to_thread(self.app.stores.settings.locate, keymap.mistakes)
        if keymap is self.keymap:
            if new := [mistake for mistake in located if mistake not in self.key_mistakes]:
                more = f" The Settings page lists all {len(located)}." if len(new) > 1 else ""
                self.announce(Notice(new[0] + more, "error"))
            self.key_mistakes = located
            self.redraw()


@dataclass(frozen=True)
class TerminalContext(Context):
    """For annotations: the Context of a command whose section needs a window."""

    window: TerminalWindow
