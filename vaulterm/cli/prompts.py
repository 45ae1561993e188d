"""Logging in without the app: questions are asked on the terminal."""

import asyncio
import contextlib
import logging
import os
import select
import sys
import termios
from collections.abc import AsyncIterator

from vaulterm.base.text import clean_lines
from vaulterm.client.instances import ClientError
from vaulterm.config.secrets import Secrets
from vaulterm.transport.errors import ConnectError
from vaulterm.transport.ssh.pool import LinkPool
from vaulterm.transport.ssh.prompts import HostKeyQuestion, SecretAnswer, SecretQuestion

MAX_ANSWER_BYTES = 4096
POLL_SECONDS = 0.1
LOCAL_MODES = 3  # their place in what tcgetattr gives


def is_yes(answer: str | None) -> bool:
    return (answer or "").strip().lower() in ("y", "yes")


class TerminalPrompter:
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
            tty = os.open("/dev/tty", os.O_RDWR)
        except OSError:
            self.tell(host, "The login has a question, and there is no terminal to ask it on.")
            return None
        try:
            return await _read_line(tty, clean_lines(prompt), echo)
        finally:
            os.close(tty)


async def _read_line(tty: int, prompt: str, echo: bool) -> str | None:
    """Unlike getpass, it lets keepalives go on, and Ctrl-C end it."""
    before, modes = termios.tcgetattr(tty), termios.tcgetattr(tty)
    if not echo:
        modes[LOCAL_MODES] = modes[LOCAL_MODES] & ~termios.ECHO | termios.ECHONL
    termios.tcsetattr(tty, termios.TCSAFLUSH, modes)
    try:
        os.write(tty, prompt.encode())
        while not select.select([tty], [], [], 0)[0]:  # noqa: ASYNC110 (kqueue cannot watch it)
            await asyncio.sleep(POLL_SECONDS)
        line = os.read(tty, MAX_ANSWER_BYTES)
    finally:
        termios.tcsetattr(tty, termios.TCSANOW, before)
    return line.decode(errors="replace").rstrip("\r\n") if line else None


@contextlib.asynccontextmanager
async def terminal_links() -> AsyncIterator[LinkPool]:
    logging.getLogger().addHandler(logging.NullHandler())  # failures are told as sentences
    secrets = Secrets()
    links = LinkPool(TerminalPrompter(secrets), secrets)
    try:
        yield links
    except ConnectError as error:
        raise ClientError(f"{error} {error.fix}".strip()) from None
    finally:
        await links.close()
