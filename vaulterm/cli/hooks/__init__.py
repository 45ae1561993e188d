"""`vaulterm hooks`: installing and removing Claude Code's hooks."""

import os
import shlex
import sys
from argparse import Namespace
from pathlib import Path

from vaulterm.cli.hooks.claude_settings import (
    SIGNATURE,
    Hook,
    backup_name,
    edit,
    print_hooks_outcome,
)
from vaulterm.config.files import create_private, read_file, update_file


def hooks(arguments: Namespace) -> None:
    install = arguments.action == "install"
    if arguments.host is not None:
        from vaulterm.cli.hooks.remote import change_on_host  # asyncssh is slow to import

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
            with create_private(backup) as file:  # settings can hold API keys
                file.write(old)
        return new or old or b""

    needed = edit(read_file(path), str(path), hook, install=install) is not None
    if needed:
        update_file(path, change)
    print_hooks_outcome(str(path), backup, install=install, changed=needed)


def _this_program() -> list[str]:
    """The command that runs Vaulterm, by its full path, since an agent's PATH may lack it."""
    script = Path(sys.argv[0])
    if script.name == "vaulterm" and script.is_file():
        return [os.path.abspath(script)]
    return [sys.executable, "-m", "vaulterm"]
