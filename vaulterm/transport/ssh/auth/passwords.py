"""The password and the keyboard-interactive questions of one login."""

import re
from collections.abc import Sequence

from vaulterm.config.models import Host
from vaulterm.transport.errors import ConnectError
from vaulterm.transport.ssh.auth.credentials import Credentials, password_key
from vaulterm.transport.ssh.prompts import SecretAnswer, SecretQuestion

MAX_QUESTIONS = 30

# Only what plainly asks for the account's password. Any other answer, such as to "One-time
# password:" or "New password:", is never stored and never filled in.
PASSWORD_PROMPT = re.compile(r"(\(\S+\) )?(\S+'s )?password( for \S+)?:?", re.IGNORECASE)
NEW_PASSWORD_PROMPT = re.compile(r"\bnew\b.*\bpassword", re.IGNORECASE)
MAX_PROMPT_LENGTH = 500


class Passwords:
    """Answers from memory once, then from the user, and keeps only a password that worked."""

    def __init__(self, host: Host, credentials: Credentials) -> None:
        self.questions = 0
        self._host = host
        self._credentials = credentials
        self._key = password_key(host)
        self._typed = 0
        self._sent: SecretAnswer | None = None
        self._sent_alone_by: str | None = None  # the method, unless another answer followed

    @property
    def exhausted(self) -> bool:
        return self._typed >= self._host.ssh.password_prompts

    async def password(self, method: str, instructions: str = "") -> str | None:
        host, credentials = self._host, self._credentials
        if self._sent:
            if self._sent_alone_by == method:
                await credentials.discard(self._key, self._sent.text)
            which = "That" if self._typed else "The remembered"
            instructions = f"{which} password was not accepted. {instructions}".strip()
        if self.exhausted:
            return None
        prompt = f"Password for {host.user}@{host.address}:"
        question = SecretQuestion(host.name, prompt, instructions, can_remember=True)
        recalled = await credentials.recall(self._key, question)
        answer, typed = recalled or (await credentials.ask(question), True)
        self._typed += typed
        # In doubt from the moment it is sent, however this login ends.
        credentials.doubt(self._key, answer.text)
        self._sent, self._sent_alone_by = answer, method
        return answer.text

    async def answers(
        self, instructions: str, prompts: Sequence[tuple[str, bool]]
    ) -> list[str] | None:
        self.questions += len(prompts) or 1
        if self.questions > MAX_QUESTIONS:
            raise ConnectError(f"{self._host.label} asked too many questions.", step="Login")
        if not prompts and instructions:
            self._credentials.prompter.tell(self._host.name, instructions)
        answers = []
        for text, echo in prompts:
            prompt = text.strip()[:MAX_PROMPT_LENGTH]
            if echo or not PASSWORD_PROMPT.fullmatch(prompt):
                answers.append(await self._ask_afresh(prompt, instructions, echo))
            elif (password := await self.password("interactive", instructions)) is not None:
                answers.append(password)
            else:
                return None
        return answers

    async def change(self, instructions: str) -> tuple[str, str]:
        old = await self._ask_afresh("Current password:", instructions, echo=False)
        return old, await self._ask_afresh("New password:", instructions, echo=False)

    async def succeeded(self) -> None:
        if self._sent:
            await self._credentials.worked(self._host, self._key, self._sent)

    async def _ask_afresh(self, prompt: str, instructions: str, echo: bool) -> str:
        self._sent_alone_by = None
        if self._sent and NEW_PASSWORD_PROMPT.search(prompt):
            await self._credentials.discard(self._key, self._sent.text)
            self._sent = None
        question = SecretQuestion(self._host.name, prompt, instructions, echo)
        return (await self._credentials.ask(question)).text
