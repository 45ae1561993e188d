"""Running ssh: arguments that make it mean the same host as we do, and what `ssh -G` says."""

import asyncio
import os
import re
from collections.abc import Mapping, Sequence
from os.path import realpath
from pathlib import Path
from weakref import WeakValueDictionary

from vaulterm.base.text import escaped
from vaulterm.config.models import ConfigError, SshOptions
from vaulterm.config.openssh.reader import OptionValues, SshConfig
from vaulterm.config.paths import Paths
from vaulterm.system import environment
from vaulterm.system.environment import local_account
from vaulterm.system.processes import programs
from vaulterm.system.processes.spawn import find_program

SSH_QUERY_TIMEOUT = 30.0  # `Match exec` may run anything

_SYSTEM_CONFIG = Path("/etc/ssh/ssh_config")
_FILE_LISTS = ("userknownhostsfile", "globalknownhostsfile")
PATHS_EXPANDED_BY_SSH = ("userknownhostsfile", "identityagent", "forwardagent", "controlpath")

_defaults: dict[str, OptionValues] = {}  # by the path of the ssh that printed them
_asking_defaults: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()


def is_default_config(paths: Paths) -> bool:
    """Whether ssh reads this config by default, even if $HOME leads to it through a symlink."""
    default = Path(local_account()[1], ".ssh", "config")
    return paths.ssh_config == default or realpath(paths.ssh_config) == realpath(default)


def host_arguments(
    paths: Paths, name: str, given: Mapping[str, str], flags: Sequence[str]
) -> tuple[str, ...]:
    """ssh's arguments for a host. The user's `flags` come first, where they win."""
    arguments = [*flags]
    if not is_default_config(paths):
        file = paths.ssh_config if os.path.exists(paths.ssh_config) else os.devnull
        arguments += ["-F", str(file)]
    for keyword, value in given.items():
        arguments += ["-l", value] if keyword == "user" else ["-o", f"{keyword}={value}"]
    return (*arguments, "--", name)


def path_option(keyword: str, *paths: str) -> tuple[str, str]:
    quoted = (re.sub(r'["\\]', r"\\\g<0>", path).replace("%", "%%") for path in paths)
    return "-o", f"{keyword}=" + " ".join(f'"{path}"' for path in quoted)


def key_arguments(files: Sequence[str]) -> tuple[str, ...]:
    present = [file for file in files if os.path.exists(file)] or ["none"]
    return tuple(word for file in present for word in path_option("IdentityFile", file))


def file_arguments(options: SshOptions) -> tuple[str, ...]:
    """Options that spell out file paths, since ssh's `~` is the account's home and not $HOME."""
    arguments = [*path_option("UserKnownHostsFile", *options.known_hosts_files or [os.devnull])]
    if options.update_host_keys:  # naming the file turns it off by default
        arguments += ["-o", "UpdateHostKeys=yes"]
    for file in options.certificate_files:
        arguments += path_option("CertificateFile", file)
    if options.identity_agent:
        arguments += path_option("IdentityAgent", options.identity_agent)
    return tuple(arguments)


def find_ssh() -> str | None:
    # ssh refuses to run for a user without an account.
    return find_program("ssh", environment.variables()) if local_account()[1] else None


def read_ssh_config(paths: Paths) -> SshConfig:
    # Given another file with -F, ssh skips the system's too.
    system_file = _SYSTEM_CONFIG if is_default_config(paths) else None
    return SshConfig(paths, local_account()[0], system_file)


async def query_ssh(
    paths: Paths, config: SshConfig, arguments: Sequence[str]
) -> tuple[OptionValues, set[str]] | None:
    """The options, and the keywords of those not at ssh's default. None if there is no ssh."""
    if not (ssh := find_ssh()):
        return None
    defaults, options = await asyncio.gather(
        _defaults_of(ssh, paths), _query_options(ssh, arguments, paths)
    )
    changed = {word for word, value in options.items() if value != defaults.get(word)}
    for keyword in options.keys() & PATHS_EXPANDED_BY_SSH:
        options[keyword] = [_rehome(path, paths, config) for path in options[keyword]]
    return options, changed


async def _defaults_of(ssh: str, paths: Paths) -> OptionValues:
    """ssh's options with no config. When many hosts resolve at once, only the first asks."""
    async with _asking_defaults.setdefault(ssh, asyncio.Lock()):
        if ssh not in _defaults:
            _defaults[ssh] = await _query_options(ssh, ("-F", os.devnull, "--", "localhost"), paths)
    return _defaults[ssh]


async def _query_options(ssh: str, arguments: Sequence[str], paths: Paths) -> OptionValues:
    options: OptionValues = {}
    for line in filter(None, (await _run_ssh([ssh, "-G", *arguments], paths)).split("\n")):
        keyword, _, value = line.partition(" ")
        # The files of a list are printed unquoted, and their names may hold spaces.
        found = re.split(" (?=[/~])", value) if keyword in _FILE_LISTS else [value]
        options.setdefault(keyword.lower(), []).extend(found)
    return options


def _rehome(path: str, paths: Paths, config: SshConfig) -> str:
    """Move a path that ssh made from `~` to our home folder; leave one that was spelt out."""
    prefix = local_account()[1].rstrip("/") + "/"
    ours = f"{paths.home}/"
    already_ours = path.startswith(ours) and len(ours) >= len(prefix)
    if path.startswith(prefix) and not already_ours and not config.mentions(path):
        return ours + path.removeprefix(prefix)
    return path


async def _run_ssh(command: list[str], paths: Paths) -> str:
    name = command[-1]
    folder = environment.folder()
    try:
        result = await programs.run(
            command,
            {**environment.variables(), "HOME": str(paths.home)},
            seconds=SSH_QUERY_TIMEOUT,
            cwd=folder if os.path.isdir(folder) else "/",  # noqa: ASYNC240
        )
    except TimeoutError:
        advice = f"Check the Match exec lines in {paths.ssh_config}."
        raise ConfigError(f'"ssh -G {name}" did not finish. {advice}') from None
    except OSError as error:
        raise ConfigError(f"Cannot run {command[0]}: {error.strerror}.") from error
    # A missing agent socket is reported only after the options, by some versions.
    if result.returncode and b"\nhostname " not in result.stdout:
        lines = result.stderr.decode(errors="replace").splitlines()
        causes = [line for line in lines if not re.search("Pseudo-terminal|terminating,", line)]
        cause = escaped(causes[-1] if causes else f"exit status {result.returncode}", 300)
        raise ConfigError(f"ssh cannot work out the settings of {name}: {cause}")
    return os.fsdecode(result.stdout)
