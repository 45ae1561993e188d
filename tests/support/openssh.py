"""One ssh config, for OpenSSH's client and for Vaulterm alike."""

import contextlib
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.programs import require
from tests.support.waiting import wait_for
from vaulterm.config.hosts.store import HostStore
from vaulterm.config.paths import Paths
from vaulterm.system.ipc import private_socket_folder
from vaulterm.transport.ssh.openssh.login import OpenSshLogin


class SshConfig:
    """Describes `sshd` as the host "web". The lines given come first, and so they win."""

    def __init__(self, sshd, *lines, key=True):
        self.file = Path.home() / ".ssh" / "config"
        self.file.parent.mkdir(exist_ok=True)
        usual = [
            "HostName 127.0.0.1",
            f"Port {sshd.port}",
            f"User {sshd.user}",
            f"UserKnownHostsFile {sshd.known_hosts_file}",
            "GlobalKnownHostsFile /dev/null",
        ]
        if key:
            usual.append(f"IdentityFile {sshd.key_file}")
        elif not any(line.startswith("IdentityFile") for line in lines):
            usual.append(f"IdentityFile {sshd.folder}/no-key")  # or ssh tries the account's own
        self.file.write_text("\n".join(["Host web", *lines, "Host *", *usual, ""]))

    def command(self, *arguments):
        return [require("ssh"), "-F", str(self.file), *map(str, arguments)]

    def run(self, *arguments, env=None):
        """With no terminal, so that every question goes unanswered."""
        return subprocess.run(
            self.command(*arguments),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            env=os.environ | (env or {}),
            start_new_session=True,
            timeout=60,
        )

    async def host(self, name="web"):
        return await HostStore(Paths.from_environment()).resolve(name)


def way(link):
    return "openssh" if isinstance(link.login, OpenSshLogin) else "builtin"


def script(path, body):
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


@pytest.fixture
def sockets():
    """A folder whose path is short enough for Unix sockets."""
    folder = private_socket_folder()
    yield folder
    shutil.rmtree(folder)


@contextlib.contextmanager
def running(command, ready, **options):
    """A program that runs for as long as the block, which begins once `ready` holds."""
    quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL}
    with subprocess.Popen(command, start_new_session=True, **quiet | options) as process:
        try:
            wait_for(ready)
            yield process
        finally:
            process.kill()


@pytest.fixture
def agent(sockets, monkeypatch):
    """A running ssh-agent, and a function that calls ssh-add on it."""
    path = sockets / "agent"
    monkeypatch.setenv("SSH_AUTH_SOCK", str(path))

    def add(*arguments):
        command = [require("ssh-add"), *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True).stdout

    with running([require("ssh-agent"), "-D", "-a", path], path.exists):
        yield add
