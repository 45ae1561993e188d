"""Passwords and passphrases: from memory, from the keyring, or from the user."""

import asyncio
import hashlib
import os
import re
from collections import defaultdict, deque
from collections.abc import Coroutine, Sequence
from typing import Any, NamedTuple, TypeVar

from msgspec.structs import replace

from vaulterm.base.patterns import regex
from vaulterm.base.tasks import TaskOwner
from vaulterm.config.hosts.targets import join_port
from vaulterm.config.models import Host
from vaulterm.config.secrets import Secrets
from vaulterm.transport.errors import ConnectError
from vaulterm.transport.ssh.prompts import Prompter, SecretAnswer, SecretQuestion

T = TypeVar("T")

KEYRING_WAIT_SECONDS = 1.0
MAX_REMEMBERED_NOTICES = 200
WAITING_FOR_KEYRING = (
    "Waiting for the keyring, which may be locked. Unlock it, or type the answer here."
)
MAX_QUESTIONS = 30

# Only what plainly asks for the account's password. Any other answer, such as to "One-time
# password:" or "New password:", is never stored and never filled in.
PASSWORD_PROMPT = regex(r"(\(\S+\) )?(\S+'s )?password( for \S+)?:?", re.IGNORECASE)
NEW_PASSWORD_PROMPT = regex(r"\bnew\b.*\bpassword", re.IGNORECASE)
MAX_PROMPT_LENGTH = 500


class RecalledSecret(NamedTuple):
    answer: SecretAnswer
    typed: bool  # by the user, while the keyring was locked


def route_name(host: Host) -> str:
    """An account and the way to it: behind two bastions, one address is two machines."""
    hops = (host, *reversed(host.jump))
    route = [f"{hop.user}@{join_port(hop.address, hop.port)}" for hop in hops]
    if command := hops[-1].ssh.proxy_command:
        route.append(hashlib.sha256(os.fsencode(command)).hexdigest()[:12])  # may hold a token
    return " via ".join(route)


def password_key(host: Host) -> str:
    return f"password:{route_name(host)}"


def passphrase_key(key_file: str) -> str:
    return f"passphrase:{os.path.abspath(key_file)}"


class Credentials:
    """The secrets that every login of a run shares. It reuses only those that have worked."""

    def __init__(self, prompter: Prompter, secrets: Secrets) -> None:
        self.prompter = prompter
        self.accepted_host_keys: set[tuple[str, bytes]] = set()
        # Ten hosts that need one locked key, or one account's password, ask once.
        self.locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._secrets = secrets
        self._verified: dict[str, str] = {}
        self._unverified: dict[str, str] = {}
        self._notified: deque[tuple[str, str]] = deque(maxlen=MAX_REMEMBERED_NOTICES)
        self._requests = TaskOwner()
        self._blocked_requests: set[asyncio.Future[Any]] = set()  # by a locked keyring

    def notify_once(self, host_name: str, text: str) -> None:
        """Show a banner or a warning, unless an earlier connection showed it."""
        if (host_name, text) not in self._notified:
            self._notified.append((host_name, text))
            self.prompter.tell(host_name, text)

    async def recall(self, key: str, question: SecretQuestion) -> RecalledSecret | None:
        """A secret from memory or the keyring. If that is locked, the user may type it."""
        if key in self._verified:
            return RecalledSecret(SecretAnswer(self._verified[key]), typed=False)
        if key in self._unverified or self._blocked_requests:
            return None
        lookup = await self._ask_keyring(self._secrets.get(key))
        if not lookup.done():
            waiting = replace(question, instructions=WAITING_FOR_KEYRING, can_remember=False)
            asking = asyncio.create_task(self.prompter.ask_secret(waiting))
            try:
                await asyncio.wait([lookup, asking], return_when=asyncio.FIRST_COMPLETED)
                if asking.done() or lookup.result() is None:
                    answer = await asking
                    return RecalledSecret(answer, typed=True) if answer and answer.text else None
            finally:
                asking.cancel()
        stored = lookup.result()
        return None if stored is None else RecalledSecret(SecretAnswer(stored), typed=False)

    async def ask(self, question: SecretQuestion) -> SecretAnswer:
        if self._blocked_requests:
            question = replace(question, can_remember=False)
        answer = await self.prompter.ask_secret(question)
        if answer is None:
            raise ConnectError(f"The login to {question.host} was cancelled.", step="Login")
        return answer

    def mark_unverified(self, key: str, secret: str) -> None:
        """Stop reusing a secret until it is seen to work: it may be wrong."""
        self._verified.pop(key, None)
        self._unverified.setdefault(key, secret)

    async def mark_verified(self, host: Host, key: str, answer: SecretAnswer) -> None:
        self._verified[key] = answer.text
        unverified = self._unverified.pop(key, answer.text)
        if answer.remember:
            await self._ask_keyring(self._remember(host, key, answer.text))
        elif unverified != answer.text:
            await self.discard(key, unverified)

    async def discard(self, key: str, secret: str) -> None:
        """Take a secret that is certainly wrong out of the keyring."""

        async def remove() -> None:
            if await self._secrets.get(key) == secret:
                await self._secrets.forget(key)

        if not self._blocked_requests:
            await self._ask_keyring(remove())

    async def forget(self, host: Host) -> bool:
        """Drop the host's password and passphrases, from memory and from the keyring."""
        forgotten = False
        for key in (password_key(host), *map(passphrase_key, host.identity_files)):
            forgotten |= self._verified.pop(key, None) is not None
            forgotten |= await self._secrets.forget(key)
        return forgotten

    async def _remember(self, host: Host, key: str, secret: str) -> None:
        if not await self._secrets.remember(key, secret):
            self.prompter.tell(
                host.name, "There is no keyring, so it is remembered only until you quit."
            )

    async def _ask_keyring(self, request: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """Wait a moment for the keyring. A slower request continues in the background."""
        task = self._requests.start(request)
        await asyncio.wait([task], timeout=KEYRING_WAIT_SECONDS)
        if not task.done():
            self._blocked_requests.add(task)
            task.add_done_callback(self._blocked_requests.discard)
        return task


class Passwords:
    """Answers a login's questions: from memory once, then from the user."""

    def __init__(self, host: Host, credentials: Credentials) -> None:
        self.question_count = 0
        self._host = host
        self._credentials = credentials
        self._key = password_key(host)
        self._typed_count = 0
        self._sent: SecretAnswer | None = None
        # The password's method. None once another answer follows, since either may be wrong.
        self._sent_alone_by: str | None = None
        self._lock: asyncio.Lock | None = None  # the account's, once this login holds it
        self._ended = False

    @property
    def exhausted(self) -> bool:
        return self._typed_count >= self._host.ssh.password_prompts

    async def password(self, method: str, instructions: str = "") -> str | None:
        host, credentials = self._host, self._credentials
        if not self._lock:
            await credentials.locks[self._key].acquire()
            self._lock = credentials.locks[self._key]
        if self._ended:  # the login ended during the wait for the lock
            self.release_lock()
            return None
        if self._sent:
            if self._sent_alone_by == method:
                await credentials.discard(self._key, self._sent.text)
            which = "That" if self._typed_count else "The remembered"
            instructions = f"{which} password was not accepted. {instructions}".strip()
        if self.exhausted:
            return None
        prompt = f"Password for {host.user}@{host.address}:"
        question = SecretQuestion(host.name, prompt, instructions, can_remember=True)
        recalled = await credentials.recall(self._key, question)
        answer, typed = recalled or (await credentials.ask(question), True)
        if typed:
            self._typed_count += 1
        # However this login ends, the password is not reused until it is seen to work.
        credentials.mark_unverified(self._key, answer.text)
        self._sent = answer
        self._sent_alone_by = method
        return answer.text

    async def answers(
        self, instructions: str, prompts: Sequence[tuple[str, bool]]
    ) -> list[str] | None:
        self.question_count += len(prompts) or 1
        if self.question_count > MAX_QUESTIONS:
            raise ConnectError(f"{self._host.label} asked too many questions.", step="Login")
        if not prompts and instructions:
            self._credentials.prompter.tell(self._host.name, instructions)
        answers = []
        for text, echo in prompts:
            prompt = text.strip()[:MAX_PROMPT_LENGTH]
            if echo or not PASSWORD_PROMPT.fullmatch(prompt):
                answers.append(await self._ask_user(prompt, instructions, echo))
            elif (password := await self.password("interactive", instructions)) is not None:
                answers.append(password)
            else:
                return None
        return answers

    async def change(self, instructions: str) -> tuple[str, str]:
        old = await self._ask_user("Current password:", instructions, echo=False)
        return old, await self._ask_user("New password:", instructions, echo=False)

    async def confirm(self) -> None:
        if self._sent:
            await self._credentials.mark_verified(self._host, self._key, self._sent)

    def release_lock(self) -> None:
        """Let the next login to this account go on, now that the password has been judged."""
        self._ended = True
        if self._lock:
            self._lock.release()
            self._lock = None

    async def _ask_user(self, prompt: str, instructions: str, echo: bool) -> str:
        self._sent_alone_by = None
        if self._sent and NEW_PASSWORD_PROMPT.search(prompt):
            await self._credentials.discard(self._key, self._sent.text)
            self._sent = None
        question = SecretQuestion(self._host.name, prompt, instructions, echo)
        return (await self._credentials.ask(question)).text
