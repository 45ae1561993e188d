"""Remembers what each pane runs, and offers to run it again when its shell is gone."""

import contextlib
from time import monotonic

import msgspec

from vaulterm.base.signals import connect_all
from vaulterm.base.text import clean
from vaulterm.features.agents.conversations import ERASE_LINE, conversation_of
from vaulterm.features.files.attachments import keys_held
from vaulterm.features.files.reach import find_reach
from vaulterm.features.reruns import lines
from vaulterm.features.reruns.lines import Ran
from vaulterm.smart.programs.harmless_lines import is_harmless
from vaulterm.transport.probe.trees import is_interactive_shell
from vaulterm.workspace.app import Feature
from vaulterm.workspace.commands.popups import line_of
from vaulterm.workspace.errors import CommandError
from vaulterm.workspace.pane.pane import Pane
from vaulterm.workspace.workspace import Notice

MOVED_ON_SECONDS = 10.0  # of another program, after which the lost one is forgotten
SHUTDOWN_SECONDS = 10.0  # a server that shuts down ends programs before their shells
KILLED = (129, 137, 143)  # by SIGHUP, SIGKILL or SIGTERM
NOTHING_LOST = "This pane has lost no command."
TYPED_ONLY = "Variables or redirections may be missing from this line. Check it, then press Enter."


class _History(msgspec.Struct):
    """What one pane runs and has lost."""

    running: Ran | None = None
    lost: Ran | None = None
    since: float = 0.0  # when `running` began, or when `killed` ended
    killed: Ran | None = None
    prompt_folder: str | None = None
    connected: bool = False
    had_shell: bool = False
    first_line: str | None = None  # from `PaneStart`, until a shell has followed it


def _at_prompt(pane: Pane) -> bool:
    return pane.connected and pane.status.kind == "shell" and pane.status.state == "idle"


class RerunsFeature(Feature):
    def start(self) -> None:
        self._histories: dict[Pane, _History] = {}
        self._offer: tuple[Pane, Notice] | None = None
        events = self.app.workspace.pane_events
        events.opened.connect(self._opened)
        events.closed.connect(lambda pane: self._histories.pop(pane, None))
        connect_all(self._follow, events.status_changed, events.connection_changed)
        self.app.workspace.rearranged.connect(self._offer_to_focused)

    def command_of(self, pane: Pane) -> Ran | None:
        """What it runs, or else what it lost."""
        history = self._histories.get(pane)
        return (history.running or history.lost) if history else None

    def lost(self, pane: Pane) -> Ran | None:
        """What could be run again at its prompt. An agent's conversation is resumed instead."""
        history = self._histories.get(pane)
        offered = history and history.lost and _at_prompt(pane) and not conversation_of(pane)
        return history.lost if history and offered else None

    async def rerun(self, pane: Pane, ran: Ran) -> None:
        """Type it, if a fresh look finds the pane's own shell waiting. Only a whole line is run."""
        with keys_held(pane) as write:
            reach = await find_reach(pane)
            if reach.obstacle:
                raise CommandError(f"Pane {pane.id} is not known to be where that ran.")
            busy = reach.place and not is_interactive_shell(reach.place.program)
            if busy or self.lost(pane) is not ran:
                raise CommandError(f"Pane {pane.id} is not at its prompt, so nothing was run.")
            line = lines.line_to_type(ran, reach.folder or pane.cwd)
            history = self._histories[pane]
            history.lost = None
            write(ERASE_LINE + line.encode() + b"\r" * ran.whole)
        if not ran.whole:
            self.app.workspace.tell(TYPED_ONLY)
        self._follow(pane)
        self.app.workspace.redraw_needed.emit()

    def _opened(self, pane: Pane) -> None:
        if pane.start.transient or pane.start.remote_command:
            return
        history = self._histories[pane] = _History(first_line=line_of(pane.start.command))
        with contextlib.suppress(msgspec.ValidationError):
            saved = pane.feature_data.get("ran")
            both = msgspec.convert(saved, tuple[Ran | None, Ran | None])
            history.running, history.lost = (
                ran if ran and lines.is_repeatable(ran.line) else None for ran in both
            )

    def _follow(self, pane: Pane) -> None:
        if (history := self._histories.get(pane)) is None:
            return
        if pane.connected and not history.connected and not pane.state.resumed:
            history.first_line = None if history.had_shell else history.first_line
            history.lost = None if history.first_line else history.running or history.lost
            history.running = history.killed = None
        elif not pane.connected and monotonic() < history.since + SHUTDOWN_SECONDS:
            history.running = history.running or history.killed
        history.connected = pane.connected
        if pane.connected:
            history.had_shell = True
            _observe(pane, history)
        both = [
            list(ran) if ran and ran.whole and is_harmless(ran.line) else None
            for ran in (history.running, history.lost)
        ]
        pane.set_feature_data("ran", both if any(both) else None)
        self._offer_to_focused()

    def _offer_to_focused(self) -> None:
        """One offer at a time, so that its key plainly means the pane that has the keys."""
        workspace, window = self.app.workspace, self.app.windows.latest
        pane = window.focused
        ran = self.lost(pane) if pane and pane.looking else None
        if self._offer and not (ran and self._offer[0] is pane):
            workspace.withdraw(self._offer[1])
            self._offer = None
        if pane and ran and not self._offer:
            text = f"{clean(ran.line, lines.MAX_LINE)} was running here."
            notice = Notice(text, "info", "Run again", workspace.starter(self.rerun, pane, ran))
            self._offer = pane, notice
            window.announce(notice)


def _observe(pane: Pane, history: _History) -> None:
    status, now, before = pane.status, monotonic(), history.running
    if before and now > history.since + MOVED_ON_SECONDS and history.since:
        history.lost = None
    # Until its first command has ended, a pane's first process is a script and not a shell.
    if pane.report:
        in_first_command = not is_interactive_shell(pane.report.shell)
    else:
        in_first_command = bool(history.first_line) and not _at_prompt(pane)
    if in_first_command:
        if history.first_line and lines.is_repeatable(history.first_line):
            history.running = Ran(history.first_line, pane.session.folder)
    elif _at_prompt(pane):
        history.prompt_folder, history.first_line = pane.cwd, None
        if before and status.settled:
            history.killed = before if status.exit_code in KILLED else None
            history.running, history.since = None, now
    elif pane.busy:
        history.running = _entered(pane, history)
        if not before:
            history.since, history.killed = now, None
        if history.running and history.lost and history.running.line == history.lost.line:
            history.lost = None


def _entered(pane: Pane, history: _History) -> Ran | None:
    line, folder = pane.status.command_line, pane.session.folder or pane.cwd
    if line and lines.changes_folder(line):
        line, folder = (line, history.prompt_folder) if history.prompt_folder else (None, folder)
    whole = line is not None
    if line is None:
        if history.running and pane.state.resumed:
            return history.running  # from when the line was entered, before the pane rejoined
        line = lines.line_from_processes(pane.report) if pane.report else None
    return Ran(line, folder, whole) if line and lines.is_repeatable(line) else None
