"""Remembers what each pane runs, and offers to run it again when its shell is gone."""

import contextlib
from time import monotonic

import msgspec

from vaulterm.base.signals import connect_all
from vaulterm.base.text import clean
from vaulterm.features.agents.conversations import ERASE_LINE, conversation_of
from vaulterm.features.files.pasting import keys_held
from vaulterm.features.reruns import lines
from vaulterm.features.reruns.lines import EnteredLine
from vaulterm.smart.programs.harmless_lines import is_harmless
from vaulterm.transport.probe.process_trees import is_interactive_shell
from vaulterm.workspace.app import Feature
from vaulterm.workspace.commands.popups import line_from_argv
from vaulterm.workspace.errors import CommandError
from vaulterm.workspace.pane.pane import Pane
from vaulterm.workspace.pane.program_location import locate_program
from vaulterm.workspace.workspace import Notice

MOVED_ON_SECONDS = 10.0  # of another program, after which the lost one is forgotten
SHUTDOWN_SECONDS = 10.0  # a server that shuts down ends programs before their shells
KILLED = (129, 137, 143)  # by SIGHUP, SIGKILL or SIGTERM
NOTHING_LOST = "This pane has lost no command."
TYPED_ONLY = "Variables or redirections may be missing from this line. Check it, then press Enter."


class _PaneLines(msgspec.Struct):
    """What one pane runs and has lost."""

    running: EnteredLine | None = None
    lost: EnteredLine | None = None
    since: float = 0.0  # when `running` began, or when `killed` ended
    killed: EnteredLine | None = None  # ended by a signal, so perhaps by a shutdown
    savable: set[str] = set()  # those of the lines above that hold no secret
    prompt_folder: str | None = None  # where the shell last waited
    connected: bool = False
    had_shell: bool = False
    first_line: str | None = None  # from `PaneStart`, until a shell has followed it


def _at_prompt(pane: Pane) -> bool:
    return pane.connected and pane.status.kind == "shell" and pane.status.state == "idle"


class RerunsFeature(Feature):
    def start(self) -> None:
        self._lines: dict[Pane, _PaneLines] = {}
        self._offer: tuple[Pane, Notice] | None = None
        events = self.app.workspace.pane_events
        events.opened.connect(self._load_saved)
        events.closed.connect(lambda pane: self._lines.pop(pane, None))
        connect_all(self._update, events.status_changed, events.connection_changed)
        self.app.workspace.rearranged.connect(self._offer_to_focused)

    def command_of(self, pane: Pane) -> EnteredLine | None:
        """The line that the pane runs, or else the one that it lost."""
        known = self._lines.get(pane)
        return (known.running or known.lost) if known else None

    def lost(self, pane: Pane) -> EnteredLine | None:
        """The line to offer at the pane's prompt. An agent's conversation is resumed instead."""
        known = self._lines.get(pane)
        offered = known and known.lost and _at_prompt(pane) and not conversation_of(pane)
        return known.lost if known and offered else None

    async def rerun(self, pane: Pane, ran: EnteredLine) -> None:
        """Type the line if the pane's own shell is waiting. Only a whole line gets Enter."""
        with keys_held(pane) as write:
            location = await locate_program(pane)
            if location.obstacle:
                raise CommandError(f"Pane {pane.id} is not known to be where that ran.")
            busy = location.place and not is_interactive_shell(location.place.program)
            if busy or self.lost(pane) is not ran:
                raise CommandError(f"Pane {pane.id} is not at its prompt, so nothing was run.")
            line = lines.line_to_type(ran, location.folder or pane.cwd)
            self._lines[pane].lost = None
            write(ERASE_LINE + line.encode() + b"\r" * ran.whole)
        if not ran.whole:
            self.app.workspace.tell(TYPED_ONLY)
        self._update(pane)
        self.app.workspace.redraw_needed.emit()

    def _load_saved(self, pane: Pane) -> None:
        if pane.start.transient or pane.start.remote_command:
            return
        known = self._lines[pane] = _PaneLines(first_line=line_from_argv(pane.start.command))
        with contextlib.suppress(msgspec.ValidationError):
            saved = pane.feature_data.get("ran")
            both = msgspec.convert(saved, tuple[EnteredLine | None, EnteredLine | None])
            known.running, known.lost = (
                ran if ran and lines.is_repeatable(ran.line) else None for ran in both
            )
            known.savable = {ran.line for ran in both if ran}

    def _update(self, pane: Pane) -> None:
        if (known := self._lines.get(pane)) is None:
            return
        if pane.connected and not known.connected and not pane.state.resumed:
            # A new shell. Only the pane's first one runs `first_line`, and then nothing is lost.
            known.first_line = None if known.had_shell else known.first_line
            known.lost = None if known.first_line else known.running or known.lost
            known.running = known.killed = None
        elif not pane.connected and monotonic() < known.since + SHUTDOWN_SECONDS:
            known.running = known.running or known.killed
        known.connected = pane.connected
        if pane.connected:
            known.had_shell = True
            _track_running(pane, known)
        known.savable = {
            ran.line
            for ran in (known.running, known.lost, known.killed)
            if ran
            and is_harmless(ran.line)
            and (ran.line in known.savable or not lines.may_be_password(ran.line, pane.report))
        }
        both = [
            list(ran) if ran and ran.whole and ran.line in known.savable else None
            for ran in (known.running, known.lost)
        ]
        pane.set_feature_data("ran", both if any(both) else None)
        self._offer_to_focused()

    def _offer_to_focused(self) -> None:
        """Offer only the focused pane's line, so that the offer's key can mean no other pane."""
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


def _track_running(pane: Pane, known: _PaneLines) -> None:
    status, now, before = pane.status, monotonic(), known.running
    if before and now > known.since + MOVED_ON_SECONDS and known.since:
        known.lost = None
    # Until its first command has ended, a pane's first process is a script and not a shell.
    if pane.report:
        in_first_command = not is_interactive_shell(pane.report.shell)
    else:
        in_first_command = bool(known.first_line) and not _at_prompt(pane)
    if in_first_command:
        if known.first_line and lines.is_repeatable(known.first_line):
            known.running = EnteredLine(known.first_line, pane.session.folder)
        elif pane.state.resumed and pane.busy and not (pane.start.command or status.agent):
            known.running = _running_line(pane, known)  # the layout has only harmless lines
    elif _at_prompt(pane):
        known.prompt_folder, known.first_line = pane.cwd, None
        if before and (status.settled or status.exit_code is not None):
            known.killed = before if status.exit_code in KILLED else None
            known.running, known.since = None, now
    elif pane.busy:
        known.running = _running_line(pane, known)
        if not before:
            known.since, known.killed = now, None
        if known.running and known.lost and known.running.line == known.lost.line:
            known.lost = None


def _running_line(pane: Pane, known: _PaneLines) -> EnteredLine | None:
    line, folder = pane.status.command_line, pane.session.folder or pane.cwd
    if pane.report and not pane.status.pid:  # the probe's folder may be from before a `cd`
        folder = pane.cwd
    if line and lines.changes_folder(line):
        line, folder = (line, known.prompt_folder) if known.prompt_folder else (None, folder)
    whole = line is not None
    if line is None:
        if known.running and pane.state.resumed:
            return known.running  # from when the line was entered, before the pane rejoined
        line = lines.line_from_processes(pane.report) if pane.report else None
    return EnteredLine(line, folder, whole) if line and lines.is_repeatable(line) else None
