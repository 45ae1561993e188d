"""What one process report shows to be in front, in the terms of the program table."""

from dataclasses import replace
from typing import NamedTuple

from vaulterm.smart.events import ProcessReport, TmuxPane
from vaulterm.smart.programs.naming import Namer, Program
from vaulterm.smart.status import Job

LINE_EDITING_SHELLS = frozenset({"bash", "zsh", "fish", "tcsh"})


class Sighting(NamedTuple):
    report: ProcessReport
    shell: Program | None  # the session's first process, if that is a shell
    program: Program | None  # in tmux, the active pane's
    jobs: tuple[Job, ...]

    @property
    def tmux_pane(self) -> TmuxPane | None:
        return _active(self.report)

    @property
    def at_shell(self) -> bool:
        return self.program is None or (self.program.kind == "shell" and not self.report.tmux)

    @property
    def line_mode(self) -> bool | None:
        """No line editor has the terminal, for one takes single keys and does its own echoing."""
        mode = self.report.tty_mode
        return mode.canonical or mode.echo if mode else None

    @property
    def shell_busy(self) -> bool:
        """A shell is in front, and its line editor is not."""
        editing = self.program is not None and self.program.name in LINE_EDITING_SHELLS
        return bool(self.at_shell and editing and self.line_mode)


def sight(namer: Namer, report: ProcessReport, last: Sighting | None) -> Sighting:
    if last and report == replace(last.report, asked_at=report.asked_at):
        return last._replace(report=report)
    first = namer.from_processes([report.shell])
    shell = first if first and first.kind == "shell" else None
    active = _active(report)
    processes = active.foreground if active and active.foreground else report.foreground
    if not processes or not (shell or active):
        processes = (report.shell, *processes)
    program = namer.from_processes(processes)
    if program and report.listeners:
        program = namer.listening(program)
    # A subshell with nothing under it is a prompt's helper, unless the user suspended it.
    named = ((namer.from_processes(job.processes), job.stopped) for job in report.jobs)
    jobs = [
        Job(job.name, stopped) for job, stopped in named if job and (stopped or job.kind != "shell")
    ]
    return Sighting(report, shell, program, tuple(jobs))


def _active(report: ProcessReport) -> TmuxPane | None:
    return next((pane for pane in report.tmux if pane.active), None)
