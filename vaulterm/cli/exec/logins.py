"""The logins that `vaulterm exec` makes itself, whose questions queue for one terminal."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Collection, Sequence
from functools import partial
from time import monotonic
from typing import TypeAlias

from vaulterm.base.tasks import TaskOwner
from vaulterm.base.text import clean, clean_lines
from vaulterm.cli.exec.report import ProgressLine
from vaulterm.cli.login import NO_TERMINAL, TerminalPrompter
from vaulterm.config.models import Host
from vaulterm.features.hosts.exec import HostResult, run_on
from vaulterm.system.tty.device import ask_line
from vaulterm.transport.errors import ConnectError
from vaulterm.transport.machines.registry import Machines
from vaulterm.transport.ssh.auth.credentials import PASSWORD_PROMPT
from vaulterm.transport.ssh.link import LinkPool
from vaulterm.transport.ssh.prompts import HostKeyQuestion, SecretAnswer, SecretQuestion

PasswordRequest: TypeAlias = asyncio.Task[SecretAnswer | None]


class QueuedPrompter(TerminalPrompter):
    """Asks one question at a time, and none twice that several hosts share."""

    def __init__(self, progress: ProgressLine) -> None:
        super().__init__()
        self.unasked_questions: dict[str, str] = {}  # by host, when there is no terminal
        self.tasks = TaskOwner(on_error=None)
        # By host and prompt. A request is unused until a login has taken its answer.
        self._unused_passwords: dict[tuple[str, str], PasswordRequest] = {}
        self._used_passwords: dict[tuple[str, str], PasswordRequest] = {}
        self._progress = progress
        self._terminal_lock = asyncio.Lock()
        self._trusted: dict[tuple[str, str], bool] = {}
        self._declined_passphrases: set[str] = set()
        self._postponed_notices: list[tuple[str, str]] = []
        self._asking_host: str | None = None
        self._asked_at = self._seconds_asking = 0.0

    def clock(self) -> float:
        """Seconds that stand still during a question, so that no host times out over one."""
        return (self._asked_at if self._asking_host else monotonic()) - self._seconds_asking

    def unused_passwords(self, hosts: Collection[str]) -> set[PasswordRequest]:
        return {request for (host, _), request in self._unused_passwords.items() if host in hosts}

    def reuse_password(self, host: str) -> None:
        """Give the password last typed for the host to its next login too."""
        for key in [key for key in self._used_passwords if key[0] == host]:
            self._unused_passwords.setdefault(key, self._used_passwords.pop(key))

    async def trust_host_key(self, question: HostKeyQuestion) -> bool:
        key = question.where, question.fingerprint
        async with self._hold_terminal(question.host):
            if key not in self._trusted or self.unasked_questions:
                self._trusted[key] = await super().trust_host_key(question)
        return self._trusted[key]

    async def ask_secret(self, question: SecretQuestion) -> SecretAnswer | None:
        """Ask in the queue. A password request outlives its server's wait, for the next login."""
        if not (question.can_remember and PASSWORD_PROMPT.fullmatch(question.prompt)):
            return await self._ask_queued(question)
        key = question.host, question.prompt
        if key not in self._unused_passwords:
            self._unused_passwords[key] = self.tasks.start(self._ask_queued(question))
        request = self._unused_passwords[key]
        answer = await asyncio.shield(request)
        self._used_passwords[key] = self._unused_passwords.pop(key, request)
        return answer

    async def _ask_queued(self, question: SecretQuestion) -> SecretAnswer | None:
        async with self._hold_terminal(question.host):
            if question.prompt in self._declined_passphrases:
                return None
            answer = await super().ask_secret(question)
            if answer is None and "assphrase" in question.prompt and not self.unasked_questions:
                self._declined_passphrases.add(question.prompt)
        return answer

    def tell(self, host: str, text: str) -> None:
        if self._asking_host in (None, host):
            self._progress.show("")
            super().tell(host, text)
        else:
            self._postponed_notices.append((host, text))

    async def _ask(self, host: str, prompt: str, *, echo: bool = True) -> str | None:
        prompt = prompt if prompt.startswith(f"({host})") else f"({host}) {prompt}"
        try:
            return await ask_line(clean_lines(prompt), echo=echo)
        except OSError:
            self.unasked_questions[host] = clean(prompt.removeprefix(f"({host})"), 300).rstrip(":")
            return None

    @contextlib.asynccontextmanager
    async def _hold_terminal(self, host: str) -> AsyncIterator[None]:
        async with self._terminal_lock:
            self._asking_host = host
            self._asked_at = monotonic()
            try:
                with self._progress.hide():
                    yield
            finally:
                self._asking_host = None
                self._seconds_asking += monotonic() - self._asked_at
                while self._postponed_notices:
                    self.tell(*self._postponed_notices.pop(0))


class DirectRunner:
    """Runs the command on hosts that no hub has open."""

    def __init__(self, progress: ProgressLine) -> None:
        self._prompter = QueuedPrompter(progress)
        self._links = LinkPool(self._prompter, self._prompter.secrets)
        self._machines = Machines(self._links)

    async def run(self, host: Host, words: Sequence[str], seconds: float | None) -> HostResult:
        machine = self._machines.of(host)
        server = host.via or host
        log_in = partial(self._log_in, server)
        clock = self._prompter.clock
        result = await run_on(machine, host, words, seconds, log_in=log_in, clock=clock)
        for hop in (server, *server.jump) if result.exit_code is None else ():
            if question := self._prompter.unasked_questions.get(hop.name):
                return result._replace(problem=f"{NO_TERMINAL}: {question}")
        return result

    async def close(self) -> None:
        await self._links.close()
        await self._prompter.tasks.close()

    async def _log_in(self, server: Host) -> None:
        """Log in, and again if the server hung up before it had judged a typed password.

        A server waits about two minutes, which is not enough at the end of a queue of hosts.
        Each typed password earns one further login, so a server that always hangs up still fails.
        """
        route = [hop.name for hop in (server, *server.jump)]
        retried: set[PasswordRequest] = set()
        while not server.container:  # a container on this computer needs no login
            try:
                await self._links.link(server).connection()
                return
            except ConnectError as error:
                if error.retryable:  # the password may have been sent as the server hung up
                    for name in filter(self._has_failed, route):
                        self._prompter.reuse_password(name)
                unused = self._prompter.unused_passwords(route)
                if unused <= retried:
                    raise
            retried |= unused
            await asyncio.wait(unused)

    def _has_failed(self, host: str) -> bool:
        link = self._links.find(host)
        return link is not None and link.state == "failed"
