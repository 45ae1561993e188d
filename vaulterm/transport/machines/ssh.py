"""An SSH host as a Machine."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from vaulterm.base.tasks import shield_and_undo
from vaulterm.base.text import clean
from vaulterm.config.hosts.targets import join_port
from vaulterm.config.models import Host, TunnelSpec
from vaulterm.transport.errors import (
    ConnectError,
    LinkLostError,
    MachineError,
    MachineUnreachable,
    PortUnreachable,
)
from vaulterm.transport.machines.command import ShProcess, run_script
from vaulterm.transport.machines.connections import ConnectionPool
from vaulterm.transport.machines.machine import SftpMachine, Terminal
from vaulterm.transport.probe.sources.via_script import ProcessSource
from vaulterm.transport.scripts import sh_command
from vaulterm.transport.ssh.link import Link, load_ssh_library

if TYPE_CHECKING:
    from asyncssh import SFTPClient, SSHClientConnection, SSHListener

    from vaulterm.transport.files.remote import RemoteDisk
    from vaulterm.transport.tunnels.scheduler import ConnectionScheduler

MAX_COMMAND_LINE_BYTES = 120_000  # Linux passes no longer word to the login shell


class SshMachine(SftpMachine):
    """An SSH host. Each command and terminal gets a session channel, on a connection with room."""

    can_listen = True

    def __init__(self, link: Link) -> None:
        self.link = link
        self.connections = ConnectionPool(link)

    @property
    def host(self) -> Host:
        return self.link.host

    @property
    def name(self) -> str:
        return self.link.host.name

    @property
    def connected(self) -> bool:
        return self.link.state == "connected"

    @contextlib.asynccontextmanager
    async def start_sh(
        self, command: ShProcess, *, seconds: float | None, log_in: bool
    ) -> AsyncIterator[None]:
        line = sh_command(command.script)
        if len(line) > MAX_COMMAND_LINE_BYTES:
            raise MachineError(f"That command is too long for {self.name}.")
        async with self._logged_in(log_in):
            from vaulterm.transport.machines.ssh_pipes import explaining_diversion, open_pipes

            if kind := self.link.limits.non_unix_kind:
                raise MachineError(f"{self.name} is {kind}, and has no sh to run a command with.")

            async def open_channel(connection: "SSHClientConnection") -> "SSHClientConnection":
                try:
                    async with asyncio.timeout(seconds):
                        await open_pipes(connection, line, command, self.name)
                except TimeoutError:
                    raise MachineUnreachable(f"{self.name} does not answer.") from None
                return connection

            async with (
                self.connections.command_slot(open_channel, log_in=log_in) as connection,
                explaining_diversion(connection, command, self.name),
            ):
                yield

    @contextlib.asynccontextmanager
    async def open_terminal(
        self,
        argv: Sequence[str],
        size: tuple[int, ...],
        on_output: Callable[[bytes], None],
        *,
        folder: str | None = None,
        variables: Mapping[str, str] | None = None,
    ) -> AsyncIterator[Terminal]:
        line = sh_command(run_script(argv, folder, variables))
        async with self._logged_in(log_in=True):
            from vaulterm.transport.machines.ssh_terminal import TerminalChannel

            channel = TerminalChannel(lambda: None, on_output)
            async with self.connections.shell_slot(
                lambda pooled: channel.open(pooled.connection, line, {}, size),
                channel.close,
                with_probe=False,
            ):
                yield channel

    async def connect(
        self, factory: Callable[[], Any], address: str, port: int | None, **options: Any
    ) -> None:
        connection = self._connection
        from vaulterm.transport.ssh.adapter import asyncssh

        try:
            if port is None:
                await connection.create_unix_connection(factory, address, **options)
            else:
                await connection.create_connection(factory, address, port, **options)
        except asyncssh.ChannelOpenError as error:
            if connection.is_closed():
                raise LinkLostError(self.name) from error
            target = address if port is None else join_port(address, port)
            reason = clean(error.reason).rstrip(".").lower()
            raise PortUnreachable(
                f"{self.name} could not reach {target}: {reason}.",
                refused="refused" in reason,
                prohibited=error.code == asyncssh.OPEN_ADMINISTRATIVELY_PROHIBITED,
            ) from error

    async def listen(
        self, factory: Callable[[], Any], address: str, port: int | None, **options: Any
    ) -> "SSHListener":
        connection = self._connection
        from vaulterm.transport.ssh.adapter import asyncssh

        if port is None:
            place, cause = address, "the file is there already, its folder is not"
            opening = connection.create_unix_server(factory, address, **options)
        else:
            place, cause = f"port {port}", "the port is busy there"
            opening = connection.create_server(lambda *_: factory(), address, port, **options)
        try:
            return await shield_and_undo(opening, lambda listener: listener.close())
        except asyncssh.ChannelListenError:
            raise PortUnreachable(
                f"{self.name} would not listen on {place}: {cause}, or forwarding is prohibited."
            ) from None

    async def share_forward(self, spec: TunnelSpec) -> bool:
        from vaulterm.transport.ssh.openssh.user_master import UserMasterConnection

        master = self.link.login.connection if self.link.login else None
        return isinstance(master, UserMasterConnection) and await master.share_forward(spec)

    @property
    def scheduler(self) -> "ConnectionScheduler":
        from vaulterm.transport.tunnels.scheduler import ConnectionScheduler

        return ConnectionScheduler.of(self._connection)

    @contextlib.asynccontextmanager
    async def open_sftp(self, window: int) -> AsyncIterator["SFTPClient"]:
        """Start SFTP where a session is free. Waits for a lost link to return."""
        await self.link.connection()
        from vaulterm.transport.machines.ssh_pipes import open_sftp

        async with self.connections.command_slot(
            lambda connection: open_sftp(connection, self.name, window), log_in=True
        ) as sftp:
            yield sftp

    async def connect_disk(self) -> "RemoteDisk":
        await load_ssh_library()
        from vaulterm.transport.files.remote import RemoteDisk

        return await RemoteDisk.connect(self)

    async def probe(self) -> ProcessSource:
        return await self.connections.probe()

    async def close(self) -> None:
        await self.connections.close()

    @property
    def _connection(self) -> "SSHClientConnection":
        if not self.link.login:
            raise MachineUnreachable(f"{self.name} is not connected.")
        return self.link.login.connection

    @contextlib.asynccontextmanager
    async def _logged_in(self, log_in: bool) -> AsyncIterator[None]:
        """Hold the link for the block. A lost one is reported at once, and not waited for."""
        if self.link.state == "reconnecting" or not (log_in or self.connected):
            raise MachineUnreachable(self.link.problem or f"{self.name} is not connected.")
        release = self.link.hold()
        try:
            await self.link.connection()
            yield
        except ConnectError as error:
            raise MachineUnreachable(str(error)) from error
        finally:
            release()
