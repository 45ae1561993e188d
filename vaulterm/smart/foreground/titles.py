"""Naming the foreground program from a pane's title and its status reports."""

import math
import re

from vaulterm.base.patterns import regex
from vaulterm.smart.programs.naming import Program, ProgramNamer
from vaulterm.smart.programs.rules import AgentRule, matches

# The `user@host` of a shell's title or prompt. `host` is the first label of the name.
USER_AT_HOST = regex(r"(?P<login>(?P<user>[\w.-]+)@(?P<host>[\w-]+)[\w.-]*)(?::|\s|$)")


class TitleTracker:
    """Names a program by the title, and drops it when a command ends, as titles outlast them."""

    def __init__(self, namer: ProgramNamer) -> None:
        self.text = ""
        self.at = -math.inf
        self.own_login: re.Match[str] | None = None  # as the pane's own shell gives it
        self._namer = namer
        self._from_title: Program | None = None
        self._from_report: Program | None = None

    @property
    def program(self) -> Program | None:
        return self._from_report or self._from_title

    @property
    def login(self) -> re.Match[str] | None:
        return USER_AT_HOST.match(self.text)

    @property
    def is_own_prompt(self) -> bool:
        login = self.login
        return bool(login and self.own_login and login["host"] == self.own_login["host"])

    def on_title(self, title: str, agent: AgentRule | None, relayed: bool, now: float) -> None:
        """Take a new title, unless it only gives the state of the foreground `agent`."""
        self.text, self.at = title, now
        states = (agent.title_working, agent.title_asking, agent.title_resting) if agent else ()
        if any(matches(pattern, title) for pattern in states):
            return
        if login := self.login:
            self.own_login = self.own_login or (None if relayed else login)
            self._from_report = None
            self._from_title = None if self.is_own_prompt else self._namer.remote(login["login"])
        else:
            self._from_title = self._namer.from_title(title)

    def on_app(self, app: str | None) -> None:
        """A status report named its sender. None means that the sender cleared its status."""
        self._from_report = self._namer.from_app(app) or self._from_report if app else None

    def forget(self, up_to: float) -> None:
        self._from_report = None
        if self.at <= up_to:
            self._from_title = None

    def forget_agent(self) -> None:
        self._from_report = None
        if self._from_title and self._from_title.agent:
            self._from_title = None
