"""Naming the foreground program from a pane's title and its status reports."""

import math
from typing import NamedTuple

from vaulterm.base.patterns import regex
from vaulterm.smart.programs.naming import Program, ProgramNamer
from vaulterm.smart.programs.rules import AgentRule, matches

_USER_AT_HOST = regex(r"(([\w.-]+)@([\w-]+)[\w.-]*)(?::|\s|$)")


class UserAtHost(NamedTuple):
    """The `user@host` in a shell's title or prompt."""

    whole: str
    user: str
    host: str  # the first label of its name


def parse_login(text: str) -> UserAtHost | None:
    match = _USER_AT_HOST.match(text)
    return UserAtHost(*match.groups()) if match else None


class TitleTracker:
    """Names a program by the title, and drops it when a command ends, as titles outlast them."""

    def __init__(self, namer: ProgramNamer) -> None:
        self.text = ""
        self.at = -math.inf
        self.own_login: UserAtHost | None = None  # as the pane's own shell gives it
        self._namer = namer
        self._from_title: Program | None = None
        self._from_report: Program | None = None

    @property
    def program(self) -> Program | None:
        return self._from_report or self._from_title

    @property
    def login(self) -> UserAtHost | None:
        return parse_login(self.text)

    @property
    def is_own_prompt(self) -> bool:
        login = self.login
        return bool(login and self.own_login and login.host == self.own_login.host)

    def title_seen(self, title: str, agent: AgentRule | None, relayed: bool, now: float) -> None:
        """Take a new title. That of the foreground `agent` may name its task and not itself."""
        self.text, self.at = title, now
        states = (agent.title_working, agent.title_asking, agent.title_resting) if agent else ()
        if any(matches(pattern, title) for pattern in states):
            return
        if login := self.login:
            self.own_login = self.own_login or (None if relayed else login)
            self._from_report = None
            self._from_title = None if self.is_own_prompt else self._namer.remote(login.whole)
        else:
            self._from_title = self._namer.from_title(title)

    def app_seen(self, app: str | None) -> None:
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
