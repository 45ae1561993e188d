"""What a login may need to ask the user."""

from typing import NamedTuple, Protocol

from msgspec import Struct


class HostKeyQuestion(Struct, frozen=True):
    host: str
    where: str  # as known_hosts will name it
    key_type: str
    fingerprint: str


class SecretQuestion(Struct, frozen=True):
    """A password, passphrase or one-time code. The server may have written the text."""

    host: str
    prompt: str
    instructions: str = ""
    echo: bool = False
    can_remember: bool = False


class SecretAnswer(NamedTuple):
    text: str
    remember: bool = False


class Prompter(Protocol):
    async def trust_host_key(self, question: HostKeyQuestion) -> bool: ...

    async def ask_secret(self, question: SecretQuestion) -> SecretAnswer | None:
        """Ask for a password, passphrase or code. None gives up the login."""

    def tell(self, host: str, text: str) -> None:
        """Show a login banner or a warning. The server may have written the text."""
