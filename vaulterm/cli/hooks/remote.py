"""`vaulterm hooks --host`: changing Claude Code's settings on a host, over SFTP."""

import asyncio
import contextlib
import os
import posixpath
import re
import shlex
import stat

from vaulterm.base.text import clean_lines
from vaulterm.cli.hooks.claude_settings import Hook, backup_name, edit, print_hooks_outcome
from vaulterm.cli.login import logged_in
from vaulterm.cli.output import is_yes
from vaulterm.client.instances import ClientError
from vaulterm.config.files import MAX_FILE_BYTES
from vaulterm.config.hosts.store import load_hosts
from vaulterm.config.models import Host
from vaulterm.transport.errors import MachineError
from vaulterm.transport.machines.machine import Machine, SftpMachine
from vaulterm.transport.scripts import remote_script
from vaulterm.transport.ssh.adapter import asyncssh

SCRIPT_NAME = "vaulterm-agent-hook.sh"
SCRIPT_SIGNATURE = re.escape(SCRIPT_NAME) + "'?"
WORK_SECONDS = 60.0
SHELL_SECONDS = 20.0  # for start-up files
MAX_PRINTED = 1 << 20
SFTP_WINDOW = 2 << 20


def change_on_host(name: str, *, install: bool, confirmed: bool) -> None:
    host = asyncio.run(load_hosts().resolve(name))
    if host.container:
        raise ClientError(f"{host.name} is a container. Hooks are changed over SFTP, on a host.")
    if not confirmed:
        _confirm(host, install)
    asyncio.run(_connect_and_change(host, install))


def _confirm(host: Host, install: bool) -> None:
    script = "write" if install else "delete"
    hooks = "add its hooks to" if install else "remove its hooks from"
    question = (
        f"On {host.name} ({host.user}@{host.address}), Vaulterm will {script} "
        f"~/.claude/{SCRIPT_NAME} and {hooks} ~/.claude/settings.json, after a backup.\n"
        "If CLAUDE_CONFIG_DIR is set there, that folder stands for ~/.claude.\n"
        "Go ahead? [y/N] "
    )
    try:
        answer = input(clean_lines(question))
    except EOFError:
        raise ClientError("No answer came, so nothing was changed. --yes gives one.") from None
    if not is_yes(answer):
        raise ClientError("Nothing was changed.")


async def _connect_and_change(host: Host, install: bool) -> None:
    async with logged_in(host) as machine:
        assert isinstance(machine, SftpMachine)
        try:
            async with asyncio.timeout(WORK_SECONDS):
                folder = await _claude_folder(machine)
                async with machine.open_sftp(SFTP_WINDOW) as sftp:
                    await _edit_settings(sftp, folder, host.name, install)
        except TimeoutError:
            raise ClientError(f"{host.name} stopped answering.") from None
        except (asyncssh.Error, MachineError) as error:
            cause = str(error)[:200].rstrip(".")
            raise ClientError(
                f"Cannot change Claude Code's settings on {host.name} over SFTP: {cause}."
            ) from None


async def _claude_folder(machine: Machine) -> str:
    """The host's CLAUDE_CONFIG_DIR, or the usual folder if it has none or runs no commands."""
    with contextlib.suppress(MachineError):
        argv = ["sh", "-c", remote_script("claude-folder.sh")]
        result = await machine.run(argv, max_bytes=MAX_PRINTED, seconds=SHELL_SECONDS)
        if found := re.search(r"^vaulterm-claude:(.+)", result.text, re.MULTILINE):
            return found[1]
    return ".claude"


async def _edit_settings(sftp: asyncssh.SFTPClient, folder: str, host: str, install: bool) -> None:
    home = os.fsdecode(await sftp.realpath("."))
    folder = posixpath.join(home, folder.removeprefix("~/")).rstrip("/")
    settings = f"{folder}/settings.json"
    script = f"{folder}/{SCRIPT_NAME}"
    place = f"{host}:{settings}"
    old = await _read_file(sftp, settings, place)
    new = edit(old, place, Hook(f"sh {shlex.quote(script)}", SCRIPT_SIGNATURE), install=install)
    if install:
        await sftp.makedirs(folder, asyncssh.SFTPAttrs(permissions=0o700), exist_ok=True)
        await _replace_file(sftp, script, remote_script("agent-hook.sh").encode())
    backup = None
    if new is not None:
        if old is not None:
            backup = backup_name(settings)
            await _create_file(sftp, backup, old)
        await _replace_file(sftp, settings, new)
    if not install:
        with contextlib.suppress(asyncssh.SFTPNoSuchFile):
            await sftp.remove(script)
    print_hooks_outcome(place, backup, install=install, changed=new is not None)


async def _read_file(sftp: asyncssh.SFTPClient, path: str, place: str) -> bytes | None:
    try:
        size = await sftp.getsize(path) or 0
    except asyncssh.SFTPNoSuchFile:
        return None
    if size > MAX_FILE_BYTES:
        raise ClientError(f"{place} is larger than {MAX_FILE_BYTES >> 20} MB. Nothing was changed.")
    async with sftp.open(path, "rb") as file:
        content: bytes = await file.read(size)
    return content


async def _create_file(sftp: asyncssh.SFTPClient, path: str, content: bytes) -> None:
    async with sftp.open(path, "xb", asyncssh.SFTPAttrs(permissions=0o600)) as file:
        await file.write(content)


async def _replace_file(sftp: asyncssh.SFTPClient, path: str, content: bytes) -> None:
    """Replace a file atomically, keeping the file's mode and any symlink to it."""
    mode = 0o600
    with contextlib.suppress(asyncssh.SFTPNoSuchFile):
        mode = stat.S_IMODE((await sftp.stat(path)).permissions or mode)
        path = os.fsdecode(await sftp.realpath(path))
    draft = f"{path}.saving-{os.urandom(6).hex()}"
    try:
        await _create_file(sftp, draft, content)
        await sftp.chmod(draft, mode)
        await sftp.posix_rename(draft, path)
    except asyncssh.SFTPError:
        with contextlib.suppress(asyncssh.SFTPError):
            await sftp.remove(draft)
        raise
