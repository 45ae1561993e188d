"""Who logs in: asyncssh wherever it can, and otherwise OpenSSH."""

from vaulterm.config.models import Host
from vaulterm.config.openssh.query import find_ssh
from vaulterm.transport.errors import ConnectError, NeedsOpenSsh
from vaulterm.transport.ssh import builtin
from vaulterm.transport.ssh.adapter import asyncssh
from vaulterm.transport.ssh.auth.credentials import Credentials
from vaulterm.transport.ssh.console import LoginConsole
from vaulterm.transport.ssh.login import Login
from vaulterm.transport.ssh.openssh.login import OpenSshLogin, OwnMaster

SET_TO_OPENSSH = "its login is set to openssh"


class LoginChooser:
    """Makes one link's logins. A refusal is final: only a `NeedsOpenSsh` leads to OpenSSH."""

    def __init__(self, credentials: Credentials, console: LoginConsole) -> None:
        self.reason: str | None = None  # why OpenSSH made the latest attempt, if it did
        self._credentials = credentials
        self._console = console
        self._needed_openssh: tuple[Host, str] | None = None  # a reconnection skips asyncssh

    async def log_in(
        self, host: Host, bastion: asyncssh.SSHClientConnection | None, *, extra: bool
    ) -> Login:
        """Log in with asyncssh or OpenSSH. `extra` means that the host has a login already."""
        ssh = None if host.login == "builtin" else find_ssh()
        self.reason = self._known_reason(host) if ssh else None
        if not ssh:
            self._check_builtin_suffices(host)
        if not self.reason:
            try:
                return await builtin.log_in(
                    host, self._credentials, self._console, bastion, may_use_openssh=bool(ssh)
                )
            except NeedsOpenSsh as need:
                self.reason = str(need)
                self._needed_openssh = host, self.reason
        assert ssh
        master = OwnMaster(host, self._console)
        connection = await master.log_in(ssh, bastion, extra=extra)
        return OpenSshLogin(host, connection, self.reason, master)

    def _known_reason(self, host: Host) -> str | None:
        if host.login == "openssh":
            return SET_TO_OPENSSH
        if options := host.ssh.review.for_openssh:
            return f"the ssh config has {', '.join(options)}"
        if self._needed_openssh and self._needed_openssh[0] == host:
            return self._needed_openssh[1]
        return None

    def _check_builtin_suffices(self, host: Host) -> None:
        options = host.ssh.review.for_openssh
        cause = "its login is set to builtin" if host.login == "builtin" else "ssh is not installed"
        if host.login == "openssh" or "RevokedHostKeys" in options:
            need = SET_TO_OPENSSH if host.login == "openssh" else "of RevokedHostKeys"
            raise ConnectError(
                f"{host.label} needs OpenSSH because {need}, but {cause}.",
                fix="Install the OpenSSH client, and set the host's login to auto.",
            )
        if options:
            notice = f"Not applied, because {cause}: {', '.join(options)}."
            self._credentials.notify_once(host.name, notice)
