"""Logging in without the app, with the login's questions asked on the terminal."""

import contextlib
import logging
import sys
from collections.abc import AsyncIterator

from vaulterm.base.text import clean_lines
from vaulterm.cli.output import is_yes
from vaulterm.client.instances import ClientError
from vaulterm.config.models import Host
from vaulterm.config.secrets import Secrets
from vaulterm.system.tty.device import ask_line
from vaulterm.transport.containers.runtimes import ContainerError
from vaulterm.transport.errors import ConnectError, MachineError
from vaulterm.transport.machines.machine import Machine
from vaulterm.transport.machines.registry import Machines
from vaulterm.transport.ssh.link import LinkPool
from vaulterm.transport.ssh.prompts import HostKeyQuestion, SecretAnswer, SecretQuestion

NO_TERMINAL = "The login has a question, and there is no terminal to ask it on"


class TerminalPrompter:
    """Asks a login's questions on the controlling terminal, whatever stdin is."""

    def __init__(self) -> None:
        logging.getLogger().addHandler(logging.NullHandler())  # errors are printed, not logged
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
            self.tell(host, f"{NO_TERMINAL}.")
            return None


@contextlib.asynccontextmanager
async def terminal_links() -> AsyncIterator[LinkPool]:
    """A LinkPool for the block. A transport error becomes a ClientError, with its fix."""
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


@contextlib.asynccontextmanager
async def logged_in(host: Host | None) -> AsyncIterator[Machine]:
    """The connected machine of the host, or the one that runs it if it is a container."""
    async with terminal_links() as links:
        machines = Machines(links)
        machine = machines.of(host.via if host and host.container else host)
        machine.hold()
        try:
            await machine.log_in()
            yield machine
        finally:
            await machines.close()
