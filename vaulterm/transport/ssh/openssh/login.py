"""Logins that OpenSSH has made: a master of the user's that is running, or one that we start."""

import asyncio
import contextlib
import logging
from collections.abc import Callable

from vaulterm.config.models import Host
from vaulterm.transport.errors import ConnectError
from vaulterm.transport.ssh.adapter import asyncssh
from vaulterm.transport.ssh.console import Console
from vaulterm.transport.ssh.login import (
    URGENT_KEEPALIVE_COUNT,
    URGENT_KEEPALIVE_INTERVAL,
    Login,
    LossClient,
    connection_options,
)
from vaulterm.transport.ssh.openssh.connection import MasterConnection, SharedConnection
from vaulterm.transport.ssh.openssh.master import Master
from vaulterm.transport.ssh.openssh.mux import Control, MuxError

log = logging.getLogger(__name__)

GREETING_SECONDS = 5.0  # a suspended master accepts and never answers


class BorrowedLogin(Login):
    """`reason` says why it was OpenSSH that logged in. `master` is None for the user's own."""

    connection: MasterConnection

    def __init__(
        self,
        host: Host,
        connection: MasterConnection,
        client: LossClient,
        reason: str,
        master: Master | None,
    ) -> None:
        super().__init__(host, connection, client)
        self.reason = reason
        self.master = master

    def check_now(self) -> None:
        super().check_now()
        if self.master:  # a user's master must not be refused a channel
            seconds = URGENT_KEEPALIVE_INTERVAL * (URGENT_KEEPALIVE_COUNT + 1)
            self.connection.run_errand(self.connection.expect_answer(seconds))

    def _went_silent(self, error: Exception | None) -> bool:
        return super()._went_silent(error) or bool(self.master and self.master.timed_out)

    async def _release(self) -> None:
        try:
            await self.connection.release()
        finally:
            if self.master:
                await self.master.close()


async def join_master(host: Host) -> BorrowedLogin | None:
    """None unless a master answers at the host's ControlPath."""
    if not (path := host.ssh.control_path):
        return None
    try:
        async with asyncio.timeout(GREETING_SECONDS):
            control = await Control.connect(path)
        connection, client = await _run_over(
            host, control, lambda options: SharedConnection(options, path)
        )
    except (MuxError, TimeoutError) as error:
        log.info("%s: no master at %s: %s", host.name, path, error)
        return None
    return BorrowedLogin(host, connection, client, f"its master at {path} was running", None)


async def borrow_login(
    ssh: str,
    host: Host,
    reason: str,
    console: Console,
    bastion: asyncssh.SSHClientConnection | None,
    *,
    further: bool,
) -> BorrowedLogin:
    master = Master(host)
    path = master.control_path
    try:
        await master.start(ssh, console, bastion, further=further)
        try:
            control = await Control.connect(path)
            connection, client = await _run_over(
                host, control, lambda options: MasterConnection(options, path)
            )
        except MuxError as error:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(GREETING_SECONDS):
                    raise await master.failure() from None
            raise ConnectError(f"OpenSSH would not share its login: {error}.") from None
    except BaseException:
        await master.close()
        raise
    master.logged_in()
    return BorrowedLogin(host, connection, client, reason, master)


async def _run_over(
    host: Host,
    control: Control,
    make: Callable[[asyncssh.SSHClientConnectionOptions], MasterConnection],
) -> tuple[MasterConnection, LossClient]:
    client = LossClient()
    with contextlib.ExitStack() as on_failure:
        on_failure.callback(control.close)
        await control.become_proxy()
        options = asyncssh.SSHClientConnectionOptions(
            client_factory=lambda: client, **connection_options(host)
        )
        loop = asyncio.get_running_loop()
        _, connection = await loop.create_connection(lambda: make(options), sock=control.socket)
        on_failure.pop_all()
    return connection, client
