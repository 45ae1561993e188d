"""The terminals of one pane that may be waiting: its own, or each window of the user's tmux."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from vaulterm.base.text import clean
from vaulterm.smart.agents.pane_agents import DIRECT, MAX_TMUX_PANES
from vaulterm.smart.attention.activity import Activity
from vaulterm.smart.events import Process, ProcessReport, ScreenSeen, TmuxPane, TtyReading
from vaulterm.smart.foreground.tracker import Foreground
from vaulterm.smart.programs.naming import Namer, Program
from vaulterm.smart.status import Evidence, Question
from vaulterm.smart.waiting.editors import EditorWatch
from vaulterm.smart.waiting.trust import Scene, Trust, trust_in
from vaulterm.smart.waiting.watch import PromptWatch


@dataclass(slots=True)
class _Terminal:
    editor: EditorWatch
    prompt: PromptWatch = field(default_factory=PromptWatch)
    pane: TmuxPane | None = None
    processes: Sequence[Process] = ()
    program: Program | None = None  # of a tmux pane
    leaf: Program | None = None
    scene: Scene | None = None

    @property
    def question(self) -> Question | None:
        question, pane = self.prompt.question or self.editor.question, self.pane
        if question and pane:
            return replace(question, tmux_pane=pane.id, tmux_window=clean(pane.window))
        return question

    @property
    def captured(self) -> bool:
        """The probe reads its screen. Otherwise it is on the pane's own, if it is on view."""
        return self.pane is not None and self.pane.screen is not None


class WaitingTerminals:
    """Gives each terminal's watch its screen and its scene. Agents are watched elsewhere."""

    def __init__(self, namer: Namer, front: Foreground, activity: Activity) -> None:
        self.wants_screen = False
        self._namer, self._front, self._activity = namer, front, activity
        self._terminals = {DIRECT: _Terminal(EditorWatch(namer))}
        self._shown = self._terminals[DIRECT]
        self._reported_at = -math.inf
        self._screen: ScreenSeen | None = None  # the pane's own, for as long as it is kept fresh

    @property
    def shown(self) -> PromptWatch:
        return self._shown.prompt

    def questions(self) -> list[Question]:
        return [question for each in self._terminals.values() if (question := each.question)]

    def report_seen(self, report: ProcessReport, looking: bool, now: float) -> None:
        before, self._terminals, self._reported_at = self._terminals, {}, report.asked_at
        panes: Sequence[TmuxPane | None] = report.tmux[:MAX_TMUX_PANES] or [None]
        for pane in panes:
            place = pane.id if pane else DIRECT
            terminal = before.get(place) or _Terminal(EditorWatch(self._namer))
            self._terminals[place], terminal.pane = terminal, pane
            processes = (pane or report).foreground
            if processes != terminal.processes:
                if processes[:1] != terminal.processes[:1]:
                    terminal.prompt.program_left()
                terminal.processes = processes
                terminal.program = self._namer.from_processes(processes)
                terminal.leaf = self._namer.from_processes(processes[-1:])
            if pane is None or pane.active:
                self._shown = terminal
            if pane and pane.screen is not None:
                terminal.prompt.screen_seen(_captured(pane, pane.screen), report.asked_at)
            elif terminal is not self._shown:
                terminal.prompt.forget()
            seen, entered_at = looking and terminal is self._shown, self._activity.entered_at
            inner = terminal.leaf if terminal.leaf and terminal.leaf.kind == "editor" else None
            terminal.editor.program_seen(
                inner or terminal.program, processes, seen, entered_at, now
            )
        if self._screen:  # another window may have come into view since it was read
            self.screen_seen(self._screen, now)

    def program_left(self) -> None:
        """What ran in the pane itself has ended, or can no longer be seen."""
        direct = self._terminals.get(DIRECT) or _Terminal(EditorWatch(self._namer))
        if not self._front.tmux_pane:
            self._terminals, self._shown = {DIRECT: direct}, direct
            direct.editor = EditorWatch(self._namer)
            direct.prompt.program_left()

    def screen_seen(self, screen: ScreenSeen, now: float) -> None:
        self._screen = screen
        if self._shown.captured:
            return
        activity, program = self._activity, self._front.program()[0]
        has_prompt = program is None or program.interactive or program.kind == "shell"
        echo = has_prompt and activity.composing and activity.answers_key(activity.output_at)
        if pane := self._shown.pane:
            screen = replace(screen, alternate=pane.alternate)
        drawn_at = activity.output_at if activity.output_at > -math.inf else now
        self.shown.screen_seen(screen, drawn_at, echo=echo)

    def typed(self) -> None:
        self._shown.editor.typed()

    def update(self, has_agent: bool, looking: bool, now: float) -> None:
        """`has_agent`: what is on view is an agent's, whose questions are read by its own rules."""
        for terminal in self._terminals.values():
            shown = terminal is self._shown
            scene = terminal.scene = self._scene(terminal, now)
            agent = has_agent if shown else scene.program and scene.program.agent
            if shown:
                self.wants_screen = not (agent or terminal.captured) and self._may_ask(scene)
                self._screen = self._screen if self.wants_screen else None
            if agent or (shown and not (self.wants_screen or terminal.captured)):
                terminal.prompt.forget()
            name = scene.program.name if scene.program else "A program"
            until = self._reported_at if terminal.captured else now
            terminal.prompt.update(scene, name, looking and shown, until)

    def timers(self) -> list[float]:
        return self.shown.timers()

    def read_question(self, question: Question, lines: Sequence[str]) -> Question | None:
        """`question` with fresh choices, if it is still asked and nothing has been typed."""
        terminal = self._terminals.get(question.tmux_pane or DIRECT)
        current = terminal.question if terminal else None
        if not (terminal and current and current.since == question.since):
            return None
        # In screen's window on view, the pane's own screen was read, which `lines` are not.
        comparable = terminal.prompt.question and (terminal.captured or not terminal.pane)
        return None if comparable and not terminal.prompt.still_shown(lines) else current

    def explain(self, now: float) -> Iterator[Evidence]:
        for terminal in self._terminals.values():
            where = f" (tmux {clean(terminal.pane.window)})" if terminal.pane else ""
            question, scene, trust = terminal.question, terminal.scene, terminal.prompt.trust
            shown = terminal is self._shown and self.wants_screen and trust is not Trust.AT_PROMPT
            if scene and trust and (shown or terminal.prompt.question):
                age = max(0.0, now - scene.reading.at) if scene.reading.at > -math.inf else 0.0
                yield Evidence(f"terminal{where}", trust.value, age, trust is Trust.READS)
            if question:
                source = "screen" if terminal.prompt.question else "process"
                yield Evidence(f"{source}{where}", question.text, now - question.since, True)

    def _may_ask(self, scene: Scene) -> bool:
        if trust_in(scene) is Trust.AT_PROMPT:
            reading = scene.reading  # a shell at its prompt is examined only when it may be asking
            return reading.reader != "unknown" and reading.at >= self._activity.output_at
        return trust_in(scene) is not Trust.RESTS

    def _scene(self, terminal: _Terminal, now: float) -> Scene:
        front, pane, report = self._front, terminal.pane, self._front.report
        if terminal is self._shown and not (pane and not pane.foreground):
            program = front.program()[0]
        else:
            program = terminal.program
        if pane:
            reading = pane.reading or TtyReading("unknown", None, self._reported_at)
            at_prompt = program is None or program.kind == "shell"
        elif report:
            reading = report.reading or TtyReading("unknown", report.tty_mode, report.asked_at)
            at_prompt = front.at_prompt
        else:
            reading = TtyReading("unknown", None, -math.inf if front.reporting else now)
            at_prompt = front.at_prompt
        unexamined = not (report and (pane or report).reading)
        leaf = terminal.leaf if report else None
        keys = self._activity.composing, self._activity.typed_at
        return Scene(program, reading, at_prompt, leaf, unexamined, *keys)


def _captured(pane: TmuxPane, lines: tuple[str, ...]) -> ScreenSeen:
    """screen does not tell where the cursor is; a prompt would have it at the very end."""
    row, column = pane.cursor or (len(lines) - 1, len("".join(lines[-1:])) + 1)
    return ScreenSeen((*lines, *[""] * min(row + 1 - len(lines), 500)), row, column, pane.alternate)
