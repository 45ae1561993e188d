"""Installing and removing Claude Code's hooks on this computer."""

import os
import shlex
import sys
from argparse import Namespace
from pathlib import Path

from vaulterm.cli.output import say_hooks_outcome
from vaulterm.client.claude_settings import Hook, backup_name, edit
from vaulterm.config.files import read_file, update_file

SIGNATURE = r"""\bvaulterm['"]? agent-event"""


def hooks(arguments: Namespace) -> None:
    install = arguments.action == "install"
    if arguments.host is not None:
        from vaulterm.cli.host_hooks import change_on_host

        change_on_host(arguments.host, install=install, confirmed=arguments.yes)
        return
    path = Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude") / "settings.json"
    hook = Hook(shlex.join([*_this_program(), "agent-event"]), SIGNATURE)
    backup = None

    def change(old: bytes | None) -> bytes:
        nonlocal backup
        new = edit(old, str(path), hook, install=install)
        if new and old is not None:
            backup = backup_name(str(path))
            _write_private(backup, old)
        return new or old or b""

    needed = edit(read_file(path), str(path), hook, install=install) is not None
    if needed:
        update_file(path, change)
    say_hooks_outcome(str(path), backup, install=install, changed=needed)


def _write_private(path: str, content: bytes) -> None:
    """Settings can hold API keys."""
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
        file.write(content)


def _this_program() -> list[str]:
    """By its whole path, since an agent's PATH need not have it."""
    script = Path(sys.argv[0])
    if script.name == "vaulterm" and script.is_file():
        return [os.path.abspath(script)]
    return [sys.executable, "-m", "vaulterm"]
