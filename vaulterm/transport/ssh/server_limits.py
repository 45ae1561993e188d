"""What a server cannot bear: known from its version line, or learnt once and remembered."""

import asyncio
import os
import time
from typing import TYPE_CHECKING

from vaulterm.base.patterns import regex
from vaulterm.base.tasks import TaskOwner
from vaulterm.config.state import StateStore
from vaulterm.transport.ssh.auth.credentials import route_name

if TYPE_CHECKING:
    from asyncssh import SSHClientConnection

    from vaulterm.transport.ssh.login import Login

WINDOWS, DEVICE = "a Windows server", "a network device"
HANGS_UP, SHARES, CLEARED = "hangs up", "shares", "cleared"  # the verdicts, as they are stored
HANG_UP_CLAUSE = "ends the connection over a second channel"

PROOF_SECONDS = 60.0  # after a second session opened or closed; a later loss has another cause
CLOSE_SECONDS = 5.0  # the same for a proven server, until it has borne the end of a session
RETEST_MARGIN_SECONDS = 2.0
# Once a distribution's sshd has run the probe this long, a few losses are put down to the network.
STOCK_PROOF_SECONDS, STOCK_EXCUSED_LOSSES = 2.0, 2

_WINDOWS = regex(r"for_Windows|WinSSHD")
_DEVICE = regex(r"(?i)SSH-[0-9.]+-(?:Cisco|ROSSSH|HUAWEI|Comware|RomSShell|Mocana|NetScreen|IPSSH)")
# Devices run changed copies of OpenSSH, but do not name a distribution.
_STOCK = regex(r"OpenSSH\S* (?:Debian|Ubuntu|Raspbian|FreeBSD|NetBSD)")


def _proof_seconds() -> float:
    """Tests that cut a new server's link on purpose set the variable to 0."""
    return float(os.environ.get("VAULTERM_TEST_PROOF_SECONDS", PROOF_SECONDS))


def close_blamelessly(connection: "SSHClientConnection") -> None:
    connection.set_extra_info(blameless=True)
    connection.close()


class ServerLimits:
    """The rule for one host: a server that ends a connection soon after it was asked for a second
    session is not asked for one again, unless it has once kept a probe for PROOF_SECONDS.

    A bad link looks the same, so the verdict is tested again on a connection that has no panes.
    """

    def __init__(self) -> None:
        self.kind: str | None = None  # WINDOWS or DEVICE
        self.lacks_sh = False  # seen in this run, so it is not asked twice for a kept shell
        self.just_learnt = False  # that it hangs up, which the user has not been told
        self.in_doubt = False  # it ran sh and then hung up once, so the link is the likelier cause
        self.times_blamed = 0  # in this run
        self.retest_seconds = PROOF_SECONDS  # how long a connection must last to clear it
        self._verdict: str | None = None
        self._excused_losses = 0
        self._ran_sh = self._bore_a_close = False
        self._key = self._version = ""
        self._state: StateStore | None = None
        self._saving = TaskOwner()

    @property
    def hangs_up(self) -> bool:
        return self._verdict == HANGS_UP

    @property
    def one_session(self) -> bool:
        """Each shell or command needs a connection that nothing else has used."""
        return self.hangs_up or self.kind == DEVICE

    @property
    def plain(self) -> bool:
        """Its panes get a login shell and nothing more: no probe, no folder and no tmux."""
        return (self.hangs_up and not self.in_doubt) or self.kind is not None

    @property
    def may_lack_sh(self) -> bool:
        return not (self._ran_sh or self._verdict == SHARES or _STOCK.search(self._version))

    @property
    def allows_no_folder(self) -> bool:
        """It takes sh to start a shell in a folder."""
        return self.plain or (self.lacks_sh and self.may_lack_sh)

    @property
    def description(self) -> str:
        """What follows the name of a `plain` server in a sentence."""
        return f"is {self.kind}" if self.kind else HANG_UP_CLAUSE

    def remember_in(self, state: StateStore) -> None:
        self._state, self._verdict = state, state.servers.get(self._key)

    def logged_in(self, login: "Login") -> None:
        connection = login.connection
        login.on_hang_up = lambda: self._hung_up(connection)
        version = self._version = connection.get_extra_info("server_version", "")
        if (key := f"{route_name(login.host)} {version}") != self._key:
            self._key = key
            self.lacks_sh = self.in_doubt = self._ran_sh = self._bore_a_close = False
            self._verdict = self._state.servers.get(key) if self._state else None
        self.kind = (
            WINDOWS if _WINDOWS.search(version) else DEVICE if _DEVICE.match(version) else None
        )

    async def refresh(self) -> None:
        """Before a login: `vaulterm doctor` may have cleared the server since the last."""
        if self._state and self.hangs_up:
            await self._saving.wait()
            if (await self._state.read_servers()).get(self._key) == CLEARED:
                self.clear()

    def clear(self) -> None:
        """It has passed a test, and is treated as a new server."""
        self.in_doubt = self.just_learnt = False
        self._remember(CLEARED)

    def at_risk(self, connection: "SSHClientConnection") -> None:
        """A second session opens now, or a pane was given a command to start with."""
        now = time.monotonic()
        connection.set_extra_info(
            at_risk_since=connection.get_extra_info("at_risk_since", now),
            blamed_until=now + _proof_seconds(),
        )
        if connection.get_extra_info("hung_up"):
            self._judge(connection)

    def session_closed(self, connection: "SSHClientConnection") -> None:
        """One of several. A server may bear an open session, but not its end."""

        def borne() -> None:
            self._bore_a_close |= not connection.is_closed()

        self.at_risk(connection)
        if not self._bore_a_close:
            seconds = min(CLOSE_SECONDS, _proof_seconds())
            connection.set_extra_info(close_blamed_until=time.monotonic() + seconds)
            asyncio.get_running_loop().call_later(seconds, borne)

    def sh_answered(self, connection: "SSHClientConnection") -> None:
        """On a second session. The server is proven if it now keeps the connection."""

        def proven() -> None:
            if not (connection.is_closed() or self.hangs_up):
                self._remember(SHARES)

        self.lacks_sh, self._ran_sh = False, True
        asyncio.get_running_loop().call_later(_proof_seconds(), proven)

    def sh_did_not_answer(self, connection: "SSHClientConnection") -> None:
        """On a second session that the server had accepted."""
        if not (connection.is_closed() or self.hangs_up):
            self.lacks_sh, self._ran_sh = True, False
            self._remember(None)
        self.at_risk(connection)

    async def save_in(self, state: StateStore) -> None:
        """Put a fresh test's verdict in place of the stored one. It is too short to be a proof."""
        if self.hangs_up:
            await state.note_server(self._key, HANGS_UP)
        elif self._ran_sh and (await state.read_servers()).get(self._key) == HANGS_UP:
            await state.note_server(self._key, CLEARED)

    async def close(self) -> None:
        await self._saving.wait()

    def _hung_up(self, connection: "SSHClientConnection") -> None:
        if connection.get_extra_info("blameless"):
            return
        connection.set_extra_info(hung_up=True)
        if self.in_doubt and connection.get_extra_info("one_session"):
            self.in_doubt, self.just_learnt = False, True
        self._judge(connection)

    def _judge(self, connection: "SSHClientConnection") -> None:
        now = time.monotonic()
        deadline = "close_blamed_until" if self._verdict == SHARES else "blamed_until"
        if not self.hangs_up and now < connection.get_extra_info(deadline, 0):
            lasted = now - connection.get_extra_info("at_risk_since")
            if self._is_excused(lasted):
                connection.set_extra_info(hung_up=False)  # so that it counts once
                self._excused_losses += 1
                return
            self.retest_seconds = min(lasted * 1.5, PROOF_SECONDS) + RETEST_MARGIN_SECONDS
            self.times_blamed += 1
            self.in_doubt = self._ran_sh
            self.just_learnt = not (self.kind or self.in_doubt)
            self._remember(HANGS_UP)

    def _is_excused(self, lasted: float) -> bool:
        stock = self._ran_sh and lasted >= STOCK_PROOF_SECONDS and _STOCK.search(self._version)
        return bool(stock) and self._excused_losses < STOCK_EXCUSED_LOSSES

    def _remember(self, verdict: str | None) -> None:
        self._verdict = verdict
        if self._state and self._state.servers.get(self._key) != verdict:
            self._saving.start(self._state.note_server(self._key, verdict))
