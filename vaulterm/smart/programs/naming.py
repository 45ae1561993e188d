"""Name a program from its processes, its command line or its title."""

from collections.abc import Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from vaulterm.base.patterns import regex
from vaulterm.base.text import clean
from vaulterm.smart.events import Process
from vaulterm.smart.programs.command_lines import (
    ASSIGNMENT,
    argv_words,
    command_name,
    option_value,
    simple_commands,
    skip_options,
)
from vaulterm.smart.programs.families import parse_shell_arguments
from vaulterm.smart.programs.rules import AgentRule, ProgramRule, WrapperRule, matches

UNNAMED_PROGRAM = "A program"
MAX_NAME = 60
MAX_PROCESSES = 256  # looked at in one pane; parents come first
MAX_NESTING = 12  # wrappers around one command
MAX_NOT_WITH_ARGUMENTS = 8  # arguments searched for an agent's `not_with` words

_VERSION = regex(r"(?<=[a-z])-?[0-9][0-9.]*$|\.(?:basic|tiny|nox|gtk3?)$")
_PACKAGE_VERSION = regex(r"(?<=.)@[^/]*$")
_SCRIPT_SUFFIX = regex(r"(?:-cli)?\.[cm]?js$")
_TOOL_PATH = regex(r"(?:^|/)(?:node_modules/.+|\.?s?bin/[^/.]+|bin/[^/]+\.[cm]?js)$")
_LOGIN_SHELL = regex(r"-[a-z]\w+")
_INLINE_CODE = regex(r"-[a-zA-Z]{0,3}[ce]|--eval")
_MODULE = regex(r"-[a-zA-Z]{0,3}m")
_PREAMBLE = frozenset({"cd", "export", "source", ".", "set", "clear", "unset", "for", "ulimit"})
_BUILTINS = frozenset({"echo", "printf", "read", "test", "[", "trap", "true", ":", "exit"})
_KEYWORDS = frozenset({"!", "{", "do", "if", "then", "else", "while", "until"})


class Program(Struct, frozen=True):
    """A program as the header shows it, with what its rule says about it."""

    name: str
    kind: str
    icon: str
    agent: str | None = None
    pid: int | None = None
    listed: bool = True  # the table has an entry that is not `minor`
    interactive: bool = False  # quiet means idle
    pager: bool = False
    hosts_shell: bool = False  # its output may come from a shell somewhere else
    never_reads: bool = False
    line_editor: bool = False  # a shell that leaves line mode at its prompt
    launcher: bool = False  # a wrapper or a shell: its child, if it has one, is the program

    @property
    def has_prompt(self) -> bool:
        return self.interactive or self.kind == "shell"


class ProgramNamer:
    """Looks programs up in the table, seeing through wrappers, shells and interpreters."""

    def __init__(
        self,
        programs: Sequence[ProgramRule],
        wrappers: Sequence[WrapperRule],
        agents: Sequence[AgentRule],
        icons: Mapping[str, str],
    ) -> None:
        self._programs = {command: rule for rule in programs for command in rule.commands}
        self._wrappers = {command: rule for rule in wrappers for command in rule.commands}
        self._agents = {command: rule for rule in agents for command in rule.commands}
        self._agent_rules = agents
        self._titled = [rule for rule in programs if rule.title]
        self._icons = icons

    def from_processes(self, processes: Sequence[Process]) -> Program | None:
        """The program that a user would say these processes are."""
        named = [
            (process, replace(program, pid=process.pid))
            for process in processes[:MAX_PROCESSES]
            if (program := self._from_words(argv_words(process.argv)))
        ]
        programs = [program for _, program in named]
        if agent := next((p for p in programs if p.agent and not p.launcher), None):
            return agent
        pids = {process.pid for process, _ in named}
        roots = [program for process, program in named if process.parent not in pids]
        leader = _main_program(roots or programs)
        for _ in range(MAX_NESTING):
            if not (leader and leader.launcher):
                break
            children = [program for process, program in named if process.parent == leader.pid]
            if not (child := _main_program(children)):
                break
            leader = child
        if leader is None or leader.interactive or leader.kind in ("server", "build"):
            return leader
        # `git commit` is its editor for as long as that is open, and `git log` waits in its pager.
        editor = next((program for program in programs if program.kind == "editor"), None)
        return editor or replace(leader, interactive=any(program.pager for program in programs))

    def from_command_line(self, line: str, depth: int = 0) -> Program | None:
        commands = simple_commands(line)
        commands = [words for words in commands if words[0] not in _PREAMBLE] or commands
        main = [words for words in commands if words[0] not in _BUILTINS] or commands
        programs = [self._from_words(words, depth) for words in main[:4]]
        return _main_program([program for program in programs if program])

    def from_title(self, title: str) -> Program | None:
        for agent in self._agent_rules:
            if matches(agent.title, title):
                return self._from_agent_rule(agent)
        for rule in self._titled:
            if matches(rule.title, title):
                return self._from_rule(rule, rule.name or rule.key)
        # Many shells put the command line in the title.
        program = None if title.startswith(("/", "~", ".")) else self._from_words(title.split())
        return program if program and program.listed else None

    def from_app(self, app: str) -> Program | None:
        """The agent that signs its status reports with this name."""
        rules = (rule for rule in self._agent_rules if app in (*rule.apps, *rule.commands))
        return next(map(self._from_agent_rule, rules), None)

    def remote(self, target: str) -> Program:
        name = clean(target, MAX_NAME)
        return Program(name, "remote", self._icons["remote"], interactive=True, hosts_shell=True)

    def listening(self, program: Program) -> Program:
        """What `program` becomes once its processes listen on a port."""
        if program.kind in ("agent", "remote", "shell"):
            return program
        interactive = program.kind == "editor"
        return replace(program, kind="server", icon=self._icons["server"], interactive=interactive)

    def _from_words(self, words: Sequence[str], depth: int = 0) -> Program | None:
        words = list(words)
        while words and (ASSIGNMENT.match(words[0]) or words[0] in _KEYWORDS):
            del words[0]
        if not words or depth > MAX_NESTING:
            return None
        command, arguments = command_name(words[0]), words[1:]
        agent = self._find_agent(words[0])
        if agent and not set(arguments[:MAX_NOT_WITH_ARGUMENTS]) & set(agent.not_with):
            return self._from_agent_rule(agent)
        if arguments and (wrapper := self._wrappers.get(f"{command} {arguments[0]}")):
            return self._from_wrapper(wrapper, command, arguments[1:], depth)
        if wrapper := self._wrappers.get(command):
            return self._from_wrapper(wrapper, command, arguments, depth)
        if command not in self._programs and _VERSION.sub("", command) in self._programs:
            command = _VERSION.sub("", command)
        rule = self._programs.get(command)
        if rule is None and _LOGIN_SHELL.fullmatch(words[0]) and not arguments:
            rule = ProgramRule(command, kind="shell")
        if rule is None or (rule.flag and not any(matches(rule.flag, a) for a in arguments)):
            return self._unknown_program(command)
        if rule.kind == "shell":
            return self._from_shell(rule, command, arguments, depth)
        if rule.interpreter:
            return self._from_script(rule, arguments, depth)
        return self._from_rule(
            rule, " ".join([rule.name or command, *_arguments_in_name(rule, arguments)])
        )

    def _find_agent(self, path: str) -> AgentRule | None:
        by_path = (rule for rule in self._agent_rules if matches(rule.path, path))
        return self._agents.get(command_name(path)) or next(by_path, None)

    def _from_wrapper(
        self, rule: WrapperRule, command: str, arguments: list[str], depth: int
    ) -> Program | None:
        if script := option_value(arguments, rule.script_options):
            inner = self.from_command_line(script, depth + 1)
        else:
            rest = skip_options(arguments, rule.value_options)[rule.operands :]
            rest[:1] = [_PACKAGE_VERSION.sub("", word) for word in rest[:1]]
            inner = self._from_words(rest, depth + 1)
        program = inner or self._unknown_program(command)
        return program and replace(program, launcher=True)

    def _from_shell(
        self, rule: ProgramRule, command: str, arguments: list[str], depth: int
    ) -> Program | None:
        work = parse_shell_arguments(command, arguments, rule.value_options)
        if work.reads_input:
            return replace(self._from_rule(rule, command), launcher=True)
        if work.command is not None:
            inner = self.from_command_line(work.command, depth + 1)
            if inner is None or inner.name in _BUILTINS:
                inner = self._unknown_program(command)
            return inner and replace(inner, launcher=True)
        return self._from_words(list(work.script), depth + 1)

    def _from_script(self, rule: ProgramRule, arguments: list[str], depth: int) -> Program | None:
        name = rule.name or rule.key
        operands = skip_options(arguments, rule.value_options)
        options = arguments[: len(arguments) - len(operands)]
        if "-i" in options:  # the interpreter stays at its prompt once the script has run
            return replace(self._from_rule(rule, name), interactive=True)
        if any(_INLINE_CODE.fullmatch(option) for option in options):
            return self._from_rule(rule, name)
        if not operands:
            return replace(self._from_rule(rule, name), interactive="-" not in options)
        script = operands[0]
        if agent := self._find_agent(script):
            return self._from_agent_rule(agent)
        if any(_MODULE.fullmatch(option) for option in options):
            return self._from_rule(rule, f"{name} -m {script}")
        tool = self._from_words([_SCRIPT_SUFFIX.sub("", script), *operands[1:]], depth + 1)
        # A project's own `top.js` or `claude.js` is a script, whatever it is called.
        if tool and (_TOOL_PATH.search(script) or "." not in command_name(script)):
            return tool
        return self._from_rule(rule, f"{name} {command_name(script)}")

    def _from_agent_rule(self, rule: AgentRule) -> Program:
        icon = rule.icon or self._icons["agent"]
        return Program(rule.name or rule.key, "agent", icon, rule.key, interactive=True)

    def _from_rule(self, rule: ProgramRule, name: str) -> Program:
        kind = "server" if matches(rule.serves, name) else rule.kind
        return Program(
            clean(name, MAX_NAME),
            kind,
            rule.icon or self._icons[kind],
            interactive=rule.interactive or rule.pager or kind in ("editor", "database", "remote"),
            listed=not rule.minor,
            pager=rule.pager,
            never_reads=rule.never_reads,
            line_editor=name in rule.line_editors,
            hosts_shell=rule.hosts_shell or kind == "remote",
        )

    def _unknown_program(self, command: str) -> Program | None:
        name = clean(command, MAX_NAME)
        return Program(name, "other", self._icons["other"], listed=False) if name else None


def _main_program(programs: Sequence[Program]) -> Program | None:
    """The program that names a pipeline: the first that the table knows."""
    known = (p for p in programs if p.listed and not p.pager and p.kind != "shell")
    return next(known, programs[0] if programs else None)


def _arguments_in_name(rule: ProgramRule, arguments: list[str]) -> list[str]:
    """The arguments that belong in the name: a target, or a subcommand."""
    operands = skip_options(arguments, rule.value_options)
    if rule.kind == "remote":
        if arguments[:1] == ["-#"]:  # mosh-client repeats mosh's own arguments after this
            operands = skip_options(" ".join(arguments[1:]).split(), rule.value_options)
        return [target.removeprefix("ssh://") for target in operands[:1]]
    if operands and operands[0] in rule.groups:
        return [operands[0], *skip_options(operands[1:], rule.value_options)[:1]]
    return [word for word in operands[:1] if rule.subcommand and word[:1].isalpha()]
