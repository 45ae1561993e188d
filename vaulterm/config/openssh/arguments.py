"""Command-line arguments that make ssh mean the same host, and the same files, as we do."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from vaulterm.config.models import SshOptions
from vaulterm.config.paths import Paths
from vaulterm.system.account import local_account


def is_default_config(paths: Paths) -> bool:
    return paths.ssh_config == Path(local_account()[1], ".ssh", "config")


def host_arguments(
    paths: Paths, name: str, given: Mapping[str, str], flags: Sequence[str]
) -> tuple[str, ...]:
    """The user's own `flags` come first, where they win, and the host's name last."""
    arguments = [*flags]
    if not is_default_config(paths):
        arguments += [
            "-F",
            str(paths.ssh_config) if os.path.exists(paths.ssh_config) else os.devnull,
        ]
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
    """For when $HOME is not the account's home folder, which is what ssh takes `~` to be."""
    arguments = [*path_option("UserKnownHostsFile", *options.known_hosts_files or [os.devnull])]
    if options.update_host_keys:  # naming the file turns it off by default
        arguments += ["-o", "UpdateHostKeys=yes"]
    for file in options.certificate_files:
        arguments += path_option("CertificateFile", file)
    if options.identity_agent:
        arguments += path_option("IdentityAgent", options.identity_agent)
    return tuple(arguments)
