"""Remembers what each pane runs, and offers to run it again when its shell is gone."""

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
KILLED_EXIT_CODES = (129, 137, 143)  # by SIGHUP, SIGKILL or SIGTERM
NOTHING_LOST = "This pane has lost no command."
TYPED_ONLY = "Variables or redirections may be missing from this line. Check it, then press Enter."


def _at_prompt(pane: Pane) -> bool:
    return pane.connected and pane.status.kind == "shell" and pane.status.state == "idle"


class _LineTracker:
    """The line that one pane runs, and the one that it lost with its shell."""

    def __init__(self, pane: Pane) -> None:
        self._pane = pane
        self.running, self.lost = _saved_lines(pane)
        self._killed: EnteredLine | None = None  # ended by a signal, so perhaps by a shutdown
        self._changed_at = 0.0  # when `running` began, or when `_killed` ended
        self._savable = {ran.line for ran in (self.running, self.lost) if ran}  # hold no secret
        self._prompt_folder: str | None = None  # where the shell last waited
        self._first_line = line_from_argv(pane.start.command)  # until a shell has followed it
        self._was_connected = self._had_shell = False

    def update(self) -> None:
        pane = self._pane
        if pane.connected and not self._was_connected and not pane.state.resumed:
            # A new shell. Only the pane's first one runs `_first_line`, and then nothing is lost.
            if self._had_shell:
                self._first_line = None
            self.lost = None if self._first_line else self.running or self.lost
            self.running = self._killed = None
        elif not pane.connected and monotonic() < self._changed_at + SHUTDOWN_SECONDS:
            self.running = self.running or self._killed
        self._was_connected = pane.connected
        if pane.connected:
            self._had_shell = True
            self._track_running()
        self._save()

    def _track_running(self) -> None:
        pane, now, before = self._pane, monotonic(), self.running
        status = pane.status
        if before and self._changed_at and now > self._changed_at + MOVED_ON_SECONDS:
            self.lost = None
        # Until its first command has ended, a pane's first process is a script and not a shell.
        if pane.report:
            in_first_command = not is_interactive_shell(pane.report.shell)
        else:
            in_first_command = bool(self._first_line) and not _at_prompt(pane)
        if in_first_command:
            if self._first_line and lines.is_repeatable(self._first_line):
                self.running = EnteredLine(self._first_line, pane.session.folder)
            elif pane.state.resumed and pane.busy and not (pane.start.command or status.agent):
                self.running = self._running_line()  # the layout has only harmless lines
        elif _at_prompt(pane):
            self._prompt_folder, self._first_line = pane.cwd, None
            if before and (status.settled or status.exit_code is not None):
                self._killed = before if status.exit_code in KILLED_EXIT_CODES else None
                self.running, self._changed_at = None, now
        elif pane.busy:
            self.running = self._running_line()
            if not before:
                self._changed_at, self._killed = now, None
            if self.running and self.lost and self.running.line == self.lost.line:
                self.lost = None

    def _running_line(self) -> EnteredLine | None:
        pane = self._pane
        line, folder = pane.status.command_line, pane.session.folder or pane.cwd
        if pane.report and not pane.status.pid:  # the probe's folder may be from before a `cd`
            folder = pane.cwd
        if line and not lines.changes_folder(line):
            ran = EnteredLine(line, folder)
        elif line and self._prompt_folder:
            ran = EnteredLine(line, self._prompt_folder)
        elif self.running and pane.state.resumed:
            return self.running  # from when the line was entered, before the pane rejoined
        else:
            ran = EnteredLine(lines.line_from_processes(pane.report), folder, whole=False)
        return ran if lines.is_repeatable(ran.line) else None

    def _save(self) -> None:
        """Keep the lines in the layout, if they are whole and hold no secret."""
        report = self._pane.report
        self._savable = {
            ran.line
            for ran in (self.running, self.lost, self._killed)
            if ran
            and is_harmless(ran.line)
            and (ran.line in self._savable or not lines.may_be_password(ran.line, report))
        }
        saved = [
            list(ran) if ran and ran.whole and ran.line in self._savable else None
            for ran in (self.running, self.lost)
        ]
        self._pane.set_feature_data("ran", saved if any(saved) else None)


def _saved_lines(pane: Pane) -> list[EnteredLine | None]:
    """The running and the lost line, as `_LineTracker._save` left them."""
    try:
        saved = pane.feature_data.get("ran")
        both = msgspec.convert(saved, tuple[EnteredLine | None, EnteredLine | None])
    except msgspec.ValidationError:
        return [None, None]
    return [ran if ran and lines.is_repeatable(ran.line) else None for ran in both]


class RerunsFeature(Feature):
    def start(self) -> None:
        self._trackers: dict[Pane, _LineTracker] = {}
        self._offer: tuple[Pane, Notice] | None = None
        events = self.app.workspace.pane_events
        events.opened.connect(self._on_opened)
        events.closed.connect(lambda pane: self._trackers.pop(pane, None))
        connect_all(self._update, events.status_changed, events.connection_changed)
        self.app.workspace.rearranged.connect(self._offer_to_focused)

    def command_of(self, pane: Pane) -> EnteredLine | None:
        """The line that the pane runs, or else the one that it lost."""
        tracker = self._trackers.get(pane)
        return (tracker.running or tracker.lost) if tracker else None

    def lost(self, pane: Pane) -> EnteredLine | None:
        """The line to offer at the pane's prompt. An agent's conversation is resumed instead."""
        lost = self._trackers[pane].lost if pane in self._trackers else None
        return lost if lost and _at_prompt(pane) and not conversation_of(pane) else None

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
            self._trackers[pane].lost = None
            write(ERASE_LINE + line.encode() + (b"\r" if ran.whole else b""))
        if not ran.whole:
            self.app.workspace.tell(TYPED_ONLY)
        self._update(pane)
        self.app.workspace.redraw_needed.emit()

    def _on_opened(self, pane: Pane) -> None:
        if not (pane.start.transient or pane.start.remote_command):
            self._trackers[pane] = _LineTracker(pane)

    def _update(self, pane: Pane) -> None:
        if tracker := self._trackers.get(pane):
            tracker.update()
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
            notice = Notice(
                text, "info", "Run again", workspace.background_callback(self.rerun, pane, ran)
            )
            self._offer = pane, notice
            window.announce(notice)
