"""Making a task, and starting its agent in a tab."""

import asyncio
import posixpath
import re
import shlex
from functools import partial
from typing import Literal, NamedTuple

from vaulterm.base.text import clean, clean_lines, escaped
from vaulterm.config.models import Host
from vaulterm.features.inbox.answers import AnswerSender
from vaulterm.features.review.checkouts import git_of
from vaulterm.features.review.sending import agent_entry
from vaulterm.features.tasks.feature import NAME_LABEL, TasksFeature, showing_progress
from vaulterm.features.tasks.offers import shared_checkout_warning
from vaulterm.smart.programs.catalog import Catalog
from vaulterm.smart.programs.rules import AgentRule
from vaulterm.transport.git import worktrees
from vaulterm.transport.git.runner import Git
from vaulterm.transport.git.worktrees import BadTaskName, Repository, TaskWorktree
from vaulterm.transport.scripts import script_argv, shell_join
from vaulterm.workspace.commands.context import Context
from vaulterm.workspace.commands.tabs import NAME_LIMIT
from vaulterm.workspace.completion import complete_from
from vaulterm.workspace.errors import CommandError, UsageError
from vaulterm.workspace.pane.pane import Pane, PaneStart
from vaulterm.workspace.windows.window import Window
from vaulterm.workspace.workspace import Notice

TITLE = "New Task"
AGENT_LABEL = "Agent, with any arguments of your own"
PROMPT_LABEL = "First prompt, if you want one"
SETUP_LABEL = (
    "Set-up line for this repository, such as npm install, if it needs one. "
    "It runs in each new task before the agent starts."
)
MAX_ARGUMENT_BYTES = 1000  # a longer prompt is pasted, since servers limit a command's length
INPUT_POLL_SECONDS = 0.5


class _AgentCommand(NamedTuple):
    rule: AgentRule
    argv: list[str]


async def start_task(
    ctx: Context,
    host: Host | None,
    place: Git | Pane,
    name: str | None = None,
    agent: str | None = None,
    prompt: str | None = None,
) -> str | None:
    """Ask for what is missing, then make the task. Returns its pane, or None if cancelled."""
    ctx.window.require_can_open(host)
    ask, feature = partial(ctx.window.ask_text, TITLE), ctx.app[TasksFeature]
    if name is None and (name := await ask(NAME_LABEL)) is None:
        return None
    # The questions do not wait for git, so that no key falls between two of them into a pane.
    checking = asyncio.create_task(_find_repository(ctx, place, name := name.strip()))
    try:
        if not (command := await _choose_agent(ctx, agent, place)):
            return None
        if checking.done():
            checking.result()  # any failure is raised before a prompt is typed in vain
        if ctx.interactive and prompt is None:
            if (prompt := await ask(PROMPT_LABEL, feature.prompt_draft)) is None:
                return None
            feature.prompt_draft = prompt
        with ctx.window.holding_keys(), showing_progress(ctx, f"Making {escaped(name)}"):
            git, repository, problem = await checking
    finally:
        checking.cancel()
        await asyncio.gather(checking, return_exceptions=True)
    while problem:
        suggestion = re.sub(r"[^\w/]+", "-", name).strip("-/")
        if (name := await ask(f"{problem}\n\n{NAME_LABEL}", suggestion)) is None:
            return None
        with ctx.window.holding_keys():
            problem = await _name_problem(ctx, git, name := name.strip())
    if (setup_line := repository.setup_line) is None and ctx.interactive:
        if (setup_line := await ask(SETUP_LABEL)) is None:
            return None
        await change_setup_line(ctx, repository, setup_line)
    ctx.window.require_can_open(host)  # again, since the questions took time
    activity = _user_activity(ctx.window)
    with showing_progress(ctx, f"Making {escaped(name)}"):
        task, remarks = await worktrees.create_task(git, name)
    if ctx.interactive:
        feature.prompt_draft = ""
    prompt = clean_lines(prompt or "").strip()
    with_prompt = _with_prompt(command, prompt)
    argv = with_prompt or command.argv
    if setup_line and setup_line.strip():
        argv = script_argv("set-up.sh", setup_line, *argv)
    # If the user has gone on working meanwhile, the new tab must not take their keys.
    moved_on = ctx.interactive and _user_activity(ctx.window) != activity
    pane = open_task(ctx.window, host, task, tuple(argv), show=not moved_on)
    if not with_prompt:
        ctx.workspace.background.start(_paste_when_ready(ctx.app.windows.latest, pane, prompt))
    if moved_on:
        remarks = f"It has started in a new tab. {remarks}".strip()
    if remarks:
        ctx.remark(f"{task.name}: {remarks}")
    return pane.id


async def offer_in_place_of(
    ctx: Context, host: Host | None, folder: str, agent: str
) -> Literal["here", "cancelled"] | Pane:
    """Offer a task if another agent works in that folder. Returns its pane if it is accepted."""
    machine = ctx.workspace.machines.of(host)
    start = folder or machine.start_folder(None) or "~"
    git = Git(machine, start)
    with ctx.window.holding_keys():
        warning = await shared_checkout_warning(ctx.workspace, git)
    if not warning:
        return "here"
    text = f"{warning} A task gives the new one a branch and a folder of its own."
    answers = {"y": "New task", "h": "Start it here", "n": "Cancel"}
    answer = await ctx.window.decide("Start a task instead?", text, answers)
    if answer == "y" and (started := await start_task(ctx, host, git, agent=agent)):
        return ctx.workspace.find_pane(started)
    return "here" if answer == "h" else "cancelled"


def _user_activity(window: Window) -> object:
    """A value that changes when the user types into a pane or goes to another one."""
    pane = window.focused
    return pane, pane and pane.sensor and pane.sensor.typed_at


def open_task(
    window: Window,
    host: Host | None,
    task: TaskWorktree,
    command: tuple[str, ...] = (),
    show: bool = True,
) -> Pane:
    if task.state == "missing":
        raise CommandError(f"The folder of {task.name} is gone.")
    tab = window.open_tab(host, PaneStart(task.folder, command, unattended=True), show=show)
    tab.name = clean(task.name, NAME_LIMIT)
    window.workspace.rearrange()
    return tab.focused


async def change_setup_line(ctx: Context, repository: Repository, line: str | None = None) -> None:
    if line is None:
        line = await ctx.window.ask_text("Set-up Line", SETUP_LABEL, repository.setup_line or "")
    if line is not None:
        await worktrees.save_setup_line(repository.git, line.strip())


async def _find_repository(
    ctx: Context, place: Git | Pane, name: str
) -> tuple[Git, Repository, str | None]:
    git = await git_of(place) if isinstance(place, Pane) else place
    found = await asyncio.gather(worktrees.read_repository(git), _name_problem(ctx, git, name))
    return git, *found


async def _name_problem(ctx: Context, git: Git, name: str) -> str | None:
    """Why the name cannot be used, so that a person can try another. For a script, it raises."""
    try:
        await worktrees.check_new_task(git, name)
    except BadTaskName as error:
        if not ctx.interactive:
            raise
        return str(error)
    return None


async def _choose_agent(ctx: Context, given: str | None, place: Git | Pane) -> _AgentCommand | None:
    """Choose the agent: by default the last one typed, else a running one, else the first."""
    catalog, feature = ctx.stores.catalog, ctx.app[TasksFeature]
    programs = [catalog.launch_command(key)[0] for key in catalog.agents]
    panes = [place] if isinstance(place, Pane) else []
    running = (turn.rule.key for pane in (*panes, *ctx.panes()) for turn in pane.status.turns)
    likely = next((key for key in running if key in catalog.agents), programs[0])
    line, label = given or feature.last_agent_line or likely, AGENT_LABEL
    if given or not ctx.interactive:
        return _parse_agent(catalog, line)
    complete = complete_from(programs.copy)
    while (typed := await ctx.window.ask_text(TITLE, label, line, complete)) is not None:
        try:
            command = _parse_agent(catalog, typed)
        except UsageError as error:
            label, line = f"{error}\n\n{AGENT_LABEL}", typed
        else:
            feature.last_agent_line = typed
            return command
    return None


def _parse_agent(catalog: Catalog, line: str) -> _AgentCommand:
    """Parse an agent's name, or a command line whose program is an agent."""
    line = next((key for key, name in catalog.agents.items() if name == line), line)
    try:
        program, *arguments = shlex.split(line) or [""]
    except ValueError as error:
        raise UsageError(f"The agent's arguments cannot be read: {str(error).lower()}.") from None
    shell_join(arguments)  # refuse what cannot be quoted, before anything is made
    for key in catalog.agents:
        rule, command = catalog.agent_rule(key), catalog.launch_command(key)
        if program == key:
            return _AgentCommand(rule, [*command, *arguments])
        if posixpath.basename(program) in (*command, *rule.commands):
            return _AgentCommand(rule, [program, *arguments])
    raise UsageError(f"AGENT is one of {', '.join(catalog.agents)}, not {escaped(program)!r}.")


def _with_prompt(agent: _AgentCommand, prompt: str) -> list[str] | None:
    """The agent's argv with the prompt, or None if it cannot take this one as an argument."""
    if not prompt:
        return agent.argv
    if not agent.rule.first_prompt or len(prompt.encode()) > MAX_ARGUMENT_BYTES:
        return None
    if prompt.startswith("-") or " " not in prompt:
        prompt = f" {prompt}"  # or it could be taken for an option, or a subcommand such as update
    words = [word.replace("{}", prompt) for word in agent.rule.first_prompt]
    # Before the user's arguments, the last of which may take any number of values.
    return [agent.argv[0], *words, *agent.argv[1:]]


async def _paste_when_ready(window: Window, pane: Pane, prompt: str) -> None:
    """Paste the prompt. Enter is left to the user, since it could answer an unrecognised dialog."""
    while not (pane.closed or pane.ended):
        await asyncio.sleep(INPUT_POLL_SECONDS)
        # An agent turns bracketed paste on, or leaves line mode, once it reads its input.
        mode = pane.report.tty_mode if pane.report else None
        reads_input = pane.emulator.modes.bracketed_paste or (mode and not mode.canonical)
        if pane.connected and pane.status.agent and reads_input and not pane.status.questions:
            try:
                entry = agent_entry(pane, None)
                await AnswerSender(entry, "client").paste(prompt)
            except CommandError as error:
                copy = partial(window.copy, prompt)
                text = f"The first prompt may not have reached the agent. {error}"
                window.announce(Notice(text, "error", "Copy it", copy))
                return
            window.tell(f"The first prompt is in {entry.program}'s box. Press Enter there.")
            return
