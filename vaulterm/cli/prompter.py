"""A login's questions, asked on the terminal of a command that runs without the app."""

import sys

from vaulterm.base.text import clean_lines
from vaulterm.config.secrets import Secrets
from vaulterm.system.tty import ask_line
from vaulterm.transport.ssh.prompts import HostKeyQuestion, SecretAnswer, SecretQuestion


def is_yes(answer: str | None) -> bool:
    return (answer or "").strip().lower() in ("y", "yes")


class TerminalPrompter:
    """Asks a login's questions on the controlling terminal, whatever stdin is."""

    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets

    async def trust_host_key(self, question: HostKeyQuestion) -> bool:
        return is_yes(
            await self._ask(
                question.host,
                f"The host key of {question.where} is new.\n"
                f"{question.key_type} {question.fingerprint}\nTrust it? [y/N] ",
            )
        )

    async def ask_secret(self, question: SecretQuestion) -> SecretAnswer | None:
        if question.instructions:
            self.tell(question.host, question.instructions)
        prompt = f"({question.host}) {question.prompt.strip().rstrip(':')}: "
        if (text := await self._ask(question.host, prompt, echo=question.echo)) is None:
            return None
        if not (question.can_remember and await self._secrets.available()):
            return SecretAnswer(text)
        answer = await self._ask(question.host, "Remember it in the keyring? [y/N] ")
        return SecretAnswer(text, is_yes(answer))

    def tell(self, host: str, text: str) -> None:
        print(clean_lines(f"{host}: {text.rstrip()}"), file=sys.stderr)

    async def _ask(self, host: str, prompt: str, *, echo: bool = True) -> str | None:
        try:
            return await ask_line(clean_lines(prompt), echo=echo)
        except OSError:
            self.tell(host, "The login has a question, and there is no terminal to ask it on.")
            return None
