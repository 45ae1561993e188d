"""Asking `ssh -G` for the options that it would use."""

import asyncio
import contextlib
import os
import re
import shutil
import signal
from collections.abc import Sequence
from pathlib import Path

from vaulterm.base.text import escaped
from vaulterm.config.models import ConfigError
from vaulterm.config.openssh.arguments import is_default_config
from vaulterm.config.openssh.reader import Options, SshConfig
from vaulterm.config.paths import Paths
from vaulterm.system import environment
from vaulterm.system.account import local_account

SSH_QUERY_TIMEOUT = 30.0  # `Match exec` may run anything

_SYSTEM_CONFIG = Path("/etc/ssh/ssh_config")
_FILE_LISTS = ("userknownhostsfile", "globalknownhostsfile")
_EXPANDED_BY_SSH = ("userknownhostsfile", "identityagent", "forwardagent", "controlpath")

_defaults: dict[str, Options] = {}  # by the path of the ssh that printed them


def find_ssh() -> str | None:
    # ssh refuses to run for a user without an account.
    path = environment.variables().get("PATH")
    return shutil.which("ssh", path=path) if local_account()[1] else None


def read_ssh_config(paths: Paths) -> SshConfig:
    # Given another file with -F, ssh skips the system's too.
    system_file = _SYSTEM_CONFIG if is_default_config(paths) else None
    return SshConfig(paths, local_account()[0], system_file)


async def query_ssh(
    paths: Paths, config: SshConfig, arguments: Sequence[str]
) -> tuple[Options, set[str]] | None:
    """The options, and the keywords of those not at ssh's default. None if there is no ssh."""
    ssh, account_home = find_ssh(), local_account()[1]
    if not ssh:
        return None
    if ssh in _defaults:
        options = await _ask(ssh, arguments, paths)
    else:
        bare = ("-F", os.devnull, "--", "localhost")
        _defaults[ssh], options = await asyncio.gather(
            _ask(ssh, bare, paths), _ask(ssh, arguments, paths)
        )
    changed = {word for word, value in options.items() if value != _defaults[ssh].get(word)}
    for keyword in options.keys() & _EXPANDED_BY_SSH:
        options[keyword] = [_rehome(p, account_home, paths, config) for p in options[keyword]]
    return options, changed


async def _ask(ssh: str, arguments: Sequence[str], paths: Paths) -> Options:
    options: Options = {}
    for line in filter(None, (await _run([ssh, "-G", *arguments], paths)).split("\n")):
        keyword, _, value = line.partition(" ")
        # The files of a list are printed unquoted, and their names may hold spaces.
        found = re.split(" (?=[/~])", value) if keyword in _FILE_LISTS else [value]
        options.setdefault(keyword.lower(), []).extend(found)
    return options


def _rehome(path: str, account_home: str, paths: Paths, config: SshConfig) -> str:
    """Move a path that ssh made from `~` to our home folder; leave one that was spelt out."""
    prefix = account_home.rstrip("/") + "/"
    ours = f"{paths.home}/"
    already_ours = path.startswith(ours) and len(ours) >= len(prefix)
    if path.startswith(prefix) and not already_ours and not config.mentions(path):
        return ours + path.removeprefix(prefix)
    return path


async def _run(command: list[str], paths: Paths) -> str:
    name, folder = command[-1], environment.folder()
    try:
        process = await asyncio.create_subprocess_exec(
            *command,
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
            env={**environment.variables(), "HOME": str(paths.home)},
            cwd=folder if os.path.isdir(folder) else "/",  # noqa: ASYNC240
            start_new_session=True,  # `Match exec` must not reach our terminal
        )
    except OSError as error:
        raise ConfigError(f"Cannot run {command[0]}: {error.strerror}.") from error
    try:
        async with asyncio.timeout(SSH_QUERY_TIMEOUT):
            output, complaints = await process.communicate()
    except TimeoutError:
        advice = f"Check the Match exec lines in {paths.ssh_config}."
        raise ConfigError(f'"ssh -G {name}" did not finish. {advice}') from None
    finally:
        if process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            await process.wait()
    # A missing agent socket is reported only after the options, by some versions.
    if process.returncode and b"\nhostname " not in output:
        lines = complaints.decode(errors="replace").splitlines()
        causes = [line for line in lines if not re.search("Pseudo-terminal|terminating,", line)]
        cause = escaped(causes[-1] if causes else f"exit status {process.returncode}", 300)
        raise ConfigError(f"ssh cannot work out the settings of {name}: {cause}")
    return os.fsdecode(output)
