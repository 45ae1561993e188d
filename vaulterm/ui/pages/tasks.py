"""The Tasks page: the worktrees of one repository, whoever made them."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial

from vaulterm.base.text import counted, escaped
from vaulterm.features.review.checkouts import git_of
from vaulterm.features.tasks.finding import panes_in, tmux_windows_in
from vaulterm.features.tasks.finishing import discard_task, merge_task
from vaulterm.features.tasks.starting import change_setup_line, open_task, start_task
from vaulterm.transport.errors import MachineError
from vaulterm.transport.git.worktrees import Repository, TaskWorktree, read_repository
from vaulterm.ui.chrome.indicators import state_word
from vaulterm.ui.input.keymap import Action
from vaulterm.ui.pages.review import ReviewPage
from vaulterm.ui.render.spans import Line, Span, join_spans, justify, selection_bar, width_of
from vaulterm.ui.render.strings import shorten_middle
from vaulterm.ui.widgets.lists import ListView
from vaulterm.ui.widgets.page import Page
from vaulterm.ui.window import TerminalWindow
from vaulterm.workspace.errors import CommandError
from vaulterm.workspace.pane.pane import Pane

NO_TASKS = (
    "This repository has no tasks. A task is an agent on a branch in a worktree of its own, "
    "so several can work side by side. Press n to start one."
)


class TasksPage(Page):
    """Polls the repository that a pane was in, even after that pane, perhaps a task's, closes."""

    title = "Tasks"

    def __init__(self, window: TerminalWindow, pane: Pane) -> None:
        super().__init__(window)
        self._pane = pane
        self._repository: Repository | None = None
        self._error = ""
        self._list: ListView[TaskWorktree] = ListView(
            self._draw, identity=lambda task: task.folder, on_click=self._go_to
        )
        self.lay_out(self._list, error=lambda: self._error, advice=self._advice, header=self._head)

    def summary(self) -> str:
        found = self._repository
        return f"{self._pane.host_label} · {escaped(found.git.folder, 200)}" if found else ""

    def actions(self) -> Sequence[Action]:
        found, task = self._repository, self._list.selected
        if not found:
            return []
        callback, run = self.window.background_callback, self._run_and_poll
        start = callback(run, start_task, self._pane.host, found.git)
        new = Action("n", "New", start, button="New task")
        always = [new, Action("s", "Set-up line", callback(run, change_setup_line, found))]
        if task is None:
            return always
        panes = self._panes_of(task)
        return [
            Action("enter", "Go to it" if panes else "Open", partial(self._go_to, task)),
            Action("v", "Review", partial(self._review, task)),
            Action("m", "Merge", callback(run, merge_task, found.git, task)),
            Action("x", "Discard", callback(run, discard_task, found.git, task), "d delete"),
            *always,
        ]

    async def _run_and_poll(self, action: Callable[..., Awaitable[object]], *args: object) -> None:
        self.window.mid_line = False  # or the action's question would wait for the rest of a line
        try:
            await action(self.window.context, *args)
        finally:
            self.poll_now()

    async def load(self) -> None:
        while True:
            try:
                known = self._repository
                git = known.git._replace(log_in=False) if known else await git_of(self._pane)
                found = await read_repository(git, counted=True)
            except (MachineError, CommandError) as error:
                self._error = f"{error}\n\n"
            else:
                self._repository = found._replace(git=found.git._replace(log_in=True))
                self._error = ""
                self._list.fill(found.tasks)
            await self.next_poll()

    def _panes_of(self, task: TaskWorktree) -> list[Pane]:
        return panes_in(self.window.workspace, self._pane.machine, task)

    def _go_to(self, task: TaskWorktree) -> None:
        if panes := self._panes_of(task):
            self.window.go_to(panes[0])
        else:
            open_task(self.window, self._pane.host, task)

    def _review(self, task: TaskWorktree) -> None:
        """Review the whole branch, since that is what a merge takes."""
        panes = self._panes_of(task) or [open_task(self.window, self._pane.host, task)]
        self.window.overlays.open(ReviewPage(self.window, panes[0], scope="branch"))

    def _advice(self) -> str | None:
        if self._error or self._list.items:
            return None
        return f"{NO_TASKS}\n\n" if self._repository else "Asking…\n\n"

    def _head(self, width: int) -> list[Line]:
        line = self._repository and self._repository.setup_line
        return [[Span("Set-up line  ", "dim"), Span(escaped(line, 200))], []] if line else []

    def _draw(self, task: TaskWorktree, selected: bool, width: int) -> list[Line]:
        bar = selection_bar(selected)
        name = [bar, Span(task.name, "strong"), Span(f" → {escaped(task.base)}", "dim")]
        progress = [bar, *join_spans(_state_spans(task))]
        room = width - width_of(progress) - 3
        folder = shorten_middle(escaped(task.folder, 400), room) if room >= 12 else ""
        return [
            justify(name, [*self._pane_state(task), Span(" ")], width),
            justify(progress, [Span(f"{folder} ", "dim")], width),
        ]

    def _pane_state(self, task: TaskWorktree) -> Line:
        if panes := self._panes_of(task):
            return join_spans([Span(panes[0].status.program or ""), state_word(panes[0])])
        if windows := tmux_windows_in(self.window.workspace, self._pane.machine, task):
            return [Span(f"In your tmux, window {escaped(windows[0])}", "dim")]
        return [Span("No pane here", "dim")]


def _state_spans(task: TaskWorktree) -> list[Span]:
    if task.state == "missing":
        return [Span("Its folder is gone", "red")]
    parts = [
        task.state and Span(f"{task.state} under way", "red"),
        not task.branch and Span("detached head", "yellow"),
        task.ahead and Span(counted(task.ahead, "commit"), "green"),
        task.changed_files and Span(counted(task.changed_files, "uncommitted file"), "yellow"),
    ]
    shown = [each for each in parts if isinstance(each, Span)] or [Span("No changes", "dim")]
    return [*shown, Span(f"{task.behind} behind" if task.behind else "", "dim")]
