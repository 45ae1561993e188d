"""The program table and the agent rules: the built-in ones, overridden by the user's."""

import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from vaulterm.base.text import clean
from vaulterm.smart.events import Process
from vaulterm.smart.programs.naming import ProgramNamer
from vaulterm.smart.programs.rules import (
    KINDS,
    AgentRule,
    ProgramRule,
    PromptRule,
    Rule,
    WrapperRule,
    read_values,
)

MAX_FILE_BYTES = 1 << 20

_SMART = Path(__file__).parents[1]
_Documents = list[tuple[Path, dict[str, Any]]]


class Catalog:
    """Names programs, and holds the rules of each agent."""

    def __init__(self, programs_file: Path | None = None, agents_file: Path | None = None) -> None:
        """Load the built-in rules and any of the user's. ValueError says what is wrong."""
        sections = ("programs", "wrappers", "prompts", "icons")
        programs = _read_documents([_SMART / "programs/programs.toml", programs_file], sections)
        agents = _read_documents([_SMART / "agents/agents.toml", agents_file], ("agents",))
        self._rules = _build_rules(AgentRule, agents, "agents")
        self._default = self._rules.pop("default")
        self.agents: Mapping[str, str] = {key: r.name or key for key, r in self._rules.items()}
        prompts = _merge_entries(PromptRule, programs, "prompts")
        self.prompts = [PromptRule(key, **values) for key, values in prompts.items()]
        self.namer = ProgramNamer(
            list(_build_rules(ProgramRule, programs, "programs").values()),
            list(_build_rules(WrapperRule, programs, "wrappers").values()),
            list(self._rules.values()),
            _read_icons(programs),
        )

    def is_agent(self, processes: Sequence[Process]) -> bool:
        program = self.namer.from_processes(processes)
        return program is not None and program.agent is not None

    def launch_command(self, agent_key: str) -> tuple[str, ...]:
        return self._rules[agent_key].commands[:1] or (agent_key,)

    def agent_rule(self, agent_key: str | None) -> AgentRule:
        """The agent's rules, or for None the rules for any program that reports its status."""
        return self._rules[agent_key] if agent_key else self._default


def _read_documents(paths: list[Path | None], sections: tuple[str, ...]) -> _Documents:
    documents = []
    for path in filter(None, paths):
        try:
            with path.open("rb") as file:
                data = file.read(MAX_FILE_BYTES + 1)
            if len(data) > MAX_FILE_BYTES:
                raise ValueError(f"it is larger than {MAX_FILE_BYTES} bytes")
            document = tomllib.loads(data.decode("utf-8-sig"))
        except FileNotFoundError:
            continue
        except OSError as error:
            raise ValueError(f"{path}: {error.strerror}") from None
        except (ValueError, RecursionError) as error:
            raise ValueError(f"{path}: {error}") from None
        for section, table in document.items():
            if section not in sections or not isinstance(table, dict):
                raise ValueError(
                    f"{path}: {section!r} is not a table named {' or '.join(sections)}"
                )
        documents.append((path, document))
    return documents


def _merge_entries(rule_type: type[Rule], documents: _Documents, section: str) -> dict[str, Any]:
    merged: dict[str, dict[str, Any]] = {}
    for path, document in documents:
        built_in = path.is_relative_to(_SMART)
        for key, entry in document.get(section, {}).items():
            try:
                # Moved to the end, so that the user's entry wins a command that two claim.
                merged[key] = merged.pop(key, {}) | read_values(rule_type, entry, built_in=built_in)
            except ValueError as error:
                raise ValueError(f"{path}: [{section}.{key}] {error}") from None
    return merged


def _build_rules(rule_type: type[Rule], documents: _Documents, section: str) -> dict[str, Rule]:
    entries = _merge_entries(rule_type, documents, section)
    defaults = entries["default"] if section == "agents" else {}
    return {
        key: rule_type(key, **{**defaults, "commands": (key,), **values})
        for key, values in entries.items()
    }


def _read_icons(documents: _Documents) -> dict[str, str]:
    icons = {}
    for path, document in documents:
        for kind, icon in document.get("icons", {}).items():
            if kind not in KINDS or not isinstance(icon, str):
                raise ValueError(f"{path}: [icons] takes text for each of {', '.join(KINDS)}")
            icons[kind] = clean(icon, 2)
    return icons
