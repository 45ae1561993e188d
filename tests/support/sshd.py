"""OpenSSH's sshd on loopback, whose sessions get a throwaway home folder."""

import contextlib
import math
import os
import pwd
import re
import shlex
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import psutil
import pytest
from msgspec.structs import fields, replace

from tests.support.containers import no_engines
from tests.support.programs import require
from tests.support.waiting import wait_for
from vaulterm.config.models import Host, SshOptions
from vaulterm.config.openssh.query import file_arguments, key_arguments

PORT_ATTEMPTS = 5
# VAULTERM_TEST_LOGIN=openssh runs the transport's tests over the borrowed login.
DEFAULT_LOGIN = os.environ.get("VAULTERM_TEST_LOGIN", "builtin")
builtin_only = pytest.mark.skipif(
    DEFAULT_LOGIN != "builtin", reason="about the built-in login's own words or dialogs"
)

# sshd takes the shell and the folder from the account database. This replaces both and leaves
# no process between sshd and the shell.
LOGIN_SCRIPT = """\
#!{bash}
cd "$HOME" || exit
unset SHLVL OLDPWD
if [ -n "${{SSH_ORIGINAL_COMMAND+set}}" ]; then
    command=$SSH_ORIGINAL_COMMAND
    unset SSH_ORIGINAL_COMMAND
    exec -a {name} {shell} -c "$command"
fi
exec -a -{name} {shell}
"""


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def keygen(*arguments):
    command = [require("ssh-keygen"), *arguments]
    return subprocess.check_output(command, stdin=subprocess.DEVNULL, text=True)


def make_key(path, *, kind="ed25519", passphrase="", options=()):
    keygen("-t", kind, "-a", "1", "-N", passphrase, "-C", "test", *options, "-f", path)
    return Path(path)


def public_key(private_file):
    return " ".join(Path(f"{private_file}.pub").read_text().split()[:2])


def _arguments(host):
    """What tells ssh about a Host that no config describes."""
    options = {
        "ProxyCommand": host.ssh.proxy_command and host.ssh.proxy_command.replace("%", "%%"),
        "StrictHostKeyChecking": host.ssh.strict_host_key_checking,
        "ServerAliveInterval": math.ceil(host.ssh.server_alive_interval or 0),
        "ConnectTimeout": math.ceil(host.ssh.connect_timeout or 0),
    }
    return (
        *("-F", os.devnull, "-p", str(host.port), "-l", host.user),
        *(f"-o{name}={value}" for name, value in options.items() if value),
        *key_arguments(host.identity_files),
        *file_arguments(host.ssh),
        *("--", host.address),
    )


class Sshd:
    """`options` are sshd_config keywords, `env` is set in every session.

    With an `account` from `throwaway_account`, sessions use its real shell and home folder.
    """

    def __init__(
        self, folder, *, accept_env=True, shell="bash", options=None, env=None, account=None
    ):
        Path(folder).mkdir(parents=True, exist_ok=True)
        self.folder = Path(tempfile.mkdtemp(prefix="sshd-", dir=folder))
        self.user = account.name if account else pwd.getpwuid(os.getuid()).pw_name
        self.home = account.home if account else self.folder / "home"
        self.key_file = make_key(self.folder / "user_key")
        self.host_key_file = make_key(self.folder / "host_key")
        self.known_hosts_file = self.folder / "known_hosts"
        self.log_file = self.folder / "log"
        self.options = dict(options or {})
        self.port = 0
        self._account = account
        self._accept_env = accept_env
        self._shell = shell
        self.env = dict(env or {})
        self._authorized_keys = (account.home if account else self.folder) / "authorized_keys"
        self._process = None
        self.home.mkdir(exist_ok=True)
        self.authorize(public_key(self.key_file))

    def __enter__(self):
        # Short, because a socket's path is limited to about 100 bytes.
        self.tmux_folder = Path(tempfile.mkdtemp(prefix="vt-tmux-"))
        if self._account:
            shutil.chown(self.tmux_folder, self.user)
        for _ in range(PORT_ATTEMPTS):
            self.port = free_port()
            if self._listen():
                self.known_hosts_file.write_text(self.known_hosts_line + "\n")
                return self
        shutil.rmtree(self.tmux_folder)
        raise AssertionError(f"sshd did not start:\n{self.log()}")

    def __exit__(self, *_):
        self.stop()
        for server in self.tmux_folder.glob("tmux-*/*"):
            subprocess.run(["tmux", "-S", server, "kill-server"], capture_output=True)
        shutil.rmtree(self.tmux_folder, ignore_errors=True)

    @property
    def known_hosts_line(self):
        """Vouches for its key on every loopback port, so also through a FaultyProxy."""
        return f"[127.0.0.1]:{self.port},[127.0.0.1]:* {public_key(self.host_key_file)}"

    def host(self, **overrides):
        """A Host that logs in here. Takes the fields of both Host and SshOptions."""
        ssh_fields = {field.name for field in fields(SshOptions)}
        ssh = {"known_hosts_files": (str(self.known_hosts_file),), "identity_agent": "none"}
        ssh |= {name: overrides.pop(name) for name in ssh_fields & set(overrides)}
        values = {
            "name": "web",
            "address": "127.0.0.1",
            "port": self.port,
            "user": self.user,
            "identity_files": (str(self.key_file),),
            "ssh": SshOptions(**ssh),
        }
        host = Host(**{"login": DEFAULT_LOGIN} | values | overrides)
        options = replace(host.ssh, arguments=host.ssh.arguments or _arguments(host))
        return replace(host, ssh=options)

    def authorize(self, line):
        with self._authorized_keys.open("a") as file:
            file.write(line + "\n")

    def log(self):
        return self.log_file.read_text(errors="replace") if self.log_file.exists() else ""

    def logins(self):
        return len(re.findall(r"^Accepted \S+ for ", self.log(), re.MULTILINE))

    def processes(self):
        """Everything that runs under it: connections, shells and their programs."""
        return psutil.Process(self._process.pid).children(recursive=True)

    def stop(self):
        if self._process is None:
            return
        for process in self.processes():
            with contextlib.suppress(psutil.Error):
                process.kill()
        self._process.kill()
        self._process.wait()
        self._process = None

    def restart(self):
        """Start again on the same port, with `options` as they are now."""
        self.stop()
        assert self._listen(), self.log()

    def _listen(self):
        if os.getuid() == 0:
            Path("/run/sshd").mkdir(exist_ok=True)
        config = self.folder / "sshd_config"
        config.write_text("".join(f"{key} {value}\n" for key, value in self._settings()))
        ready = f"Server listening on 127.0.0.1 port {self.port}."
        before = self.log().count(ready)
        process = subprocess.Popen(
            [require("sshd"), "-D", "-f", config, "-E", self.log_file],
            stdin=subprocess.DEVNULL,
            start_new_session=True,
        )
        wait_for(lambda: process.poll() is not None or self.log().count(ready) > before, self.log)
        self._process = process if process.poll() is None else None
        return self._process is not None

    def _settings(self):
        settings = {
            "ListenAddress": f"127.0.0.1:{self.port}",
            "HostKey": self.host_key_file,
            "PidFile": "none",
            "AuthorizedKeysFile": self._authorized_keys,
            "StrictModes": "no",
            "UsePAM": "no",
            "PermitRootLogin": "prohibit-password",
            "PasswordAuthentication": "no",
            "KbdInteractiveAuthentication": "no",
            "PermitUserRC": "no",
            "PrintMotd": "no",
            "PrintLastLog": "no",
            "MaxStartups": "200",
            "Subsystem": f"sftp {require('sftp-server')}",
        }
        env = {"TMUX_TMPDIR": self.tmux_folder, "LANG": "C.UTF-8", **no_engines(self.folder)}
        if self._accept_env:
            settings["AcceptEnv"] = "LANG LC_*"
        if not self._account:
            shell = require(self._shell)
            settings["ForceCommand"] = f"exec {shlex.quote(str(self._login_script(shell)))}"
            # A nested SHLVL keeps the account's own bash from reading the start-up files too.
            env |= {"HOME": self.home, "SHELL": shell, "SHLVL": 2}
        settings["SetEnv"] = " ".join(f'"{k}={v}"' for k, v in (env | self.env).items())
        for key, value in (settings | self.options).items():
            if value is not None:
                yield from ((key, one) for one in (value if isinstance(value, list) else [value]))

    def _login_script(self, shell):
        name = "sh" if self._shell == "busybox" else Path(shell).name
        if name == "zsh":
            (self.home / ".zshrc").touch()  # or it opens its first-run menu
        script = self.folder / "login"
        script.write_text(LOGIN_SCRIPT.format(bash=require("bash"), name=name, shell=shell))
        script.chmod(0o755)
        return script
