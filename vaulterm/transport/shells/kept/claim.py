"""What a pane knows of its kept session, from one connection to the next."""

import re
import secrets

from vaulterm.transport.scripts import script_command
from vaulterm.transport.shells.kept.backlog import Backlog

FEWEST_HISTORY_ROWS = 2_000
MOST_HISTORY_ROWS = 100_000


def is_name(text: str) -> bool:
    return bool(re.fullmatch(r"[\w-]{1,64}", text, re.ASCII))


def is_other_join(token: str, own: str) -> bool:
    """Whether it is of the same pane, but not this one."""
    return token != own and token.partition(".")[0] == own.partition(".")[0]


class Claim:
    """A kept session's name, chosen before it starts, so that no command is ever run twice."""

    def __init__(self, name: str | None = None) -> None:
        self.name = name if name and is_name(name) else f"vt-{secrets.token_hex(8)}"
        self.started = name is not None  # a shell is known to have been there
        self.backlog = Backlog()
        self.viewer = f"vaulterm-{secrets.token_hex(6)}"
        self._joins = 0

    def next_token(self) -> str:
        self._joins += 1
        return f"{self.viewer}.{self._joins}"

    def command(self, token: str, size: tuple[int, int], scrollback: int, launch: str) -> str:
        # A full history loses a tenth at a time.
        history = max(FEWEST_HISTORY_ROWS, min(scrollback * 9 // 8, MOST_HISTORY_ROWS))
        return script_command("keep.sh", self.name, token, *map(str, (*size, history)), launch)
