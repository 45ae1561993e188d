"""Logging in without the app, with the login's questions asked on the terminal."""

import contextlib
import logging
import sys
from collections.abc import AsyncIterator

from vaulterm.base.text import clean_lines
from vaulterm.cli.output import is_yes
from vaulterm.client.instances import ClientError
from vaulterm.config.secrets import Secrets
from vaulterm.system.tty.device import ask_line
from vaulterm.transport.containers.runtimes import ContainerError
from vaulterm.transport.errors import ConnectError, MachineError
from vaulterm.transport.ssh.link import LinkPool
from vaulterm.transport.ssh.prompts import HostKeyQuestion, SecretAnswer, SecretQuestion


class TerminalPrompter:
    """Asks a login's questions on the controlling terminal, whatever stdin is."""

    def __init__(self) -> None:
        logging.getLogger().addHandler(logging.NullHandler())  # failures are told as sentences
        self.secrets = Secrets()

    async def trust_host_key(self, question: HostKeyQuestion) -> bool:
        fingerprint = f"{question.key_type} {question.fingerprint}"
        prompt = f"The host key of {question.where} is new.\n{fingerprint}\nTrust it? [y/N] "
        return is_yes(await self._ask(question.host, prompt))

    async def ask_secret(self, question: SecretQuestion) -> SecretAnswer | None:
        if question.instructions:
            self.tell(question.host, question.instructions)
        prompt = f"({question.host}) {question.prompt.strip().rstrip(':')}: "
        if (text := await self._ask(question.host, prompt, echo=question.echo)) is None:
            return None
        if not (question.can_remember and await self.secrets.available()):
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


@contextlib.asynccontextmanager
async def terminal_links() -> AsyncIterator[LinkPool]:
    """Links that last for the block. A failure in it is reported with the advice that it has."""
    prompter = TerminalPrompter()
    links = LinkPool(prompter, prompter.secrets)
    try:
        yield links
    except (ConnectError, ContainerError) as error:
        raise ClientError(f"{error} {error.fix}".strip()) from None
    except MachineError as error:
        raise ClientError(str(error)) from None
    finally:
        await links.close()
