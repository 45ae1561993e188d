"""What a server cannot do: known from its version line, or learnt once and remembered.

Some servers end the whole connection when a second session opens or closes. A server is blamed
for that if a connection is lost soon after such a moment, and is then never asked for a second
session. A bad link looks the same, so `machines/ssh_probe.py` tests the verdict again.
"""

import asyncio
import math
from time import monotonic
from typing import TYPE_CHECKING

from vaulterm.base.patterns import regex
from vaulterm.base.signals import Signal
from vaulterm.base.tasks import TaskOwner
from vaulterm.config.state import StateStore
from vaulterm.transport.ssh.auth.credentials import route_name

if TYPE_CHECKING:
    from asyncssh import SSHClientConnection

    from vaulterm.transport.ssh.login import Login

WINDOWS, DEVICE = "a Windows server", "a network device"

# The verdicts, as they are stored.
HANGS_UP = "hangs up"
CLEARED = "cleared"  # the server was blamed and then passed a test, so it counts as new
SHARES = "shares"  # a probe has lasted PROOF_SECONDS; only a loss after a close is blamed
PROVEN = "proven"  # the server has also survived a session's close, and is never blamed

PROOF_SECONDS = 60.0  # a loss this long after a second session opened or closed has another cause
CLOSE_SECONDS = 5.0  # the same after a close, for a server that SHARES
RETEST_MARGIN_SECONDS = 2.0

_WINDOWS = regex(r"for_Windows|WinSSHD")
_DEVICE = regex(r"(?i)SSH-[0-9.]+-(?:Cisco|ROSSSH|HUAWEI|Comware|RomSShell|Mocana|NetScreen|IPSSH)")
# Devices run changed copies of OpenSSH, but do not name a distribution.
_STOCK = regex(r"OpenSSH\S* (?:Debian|Ubuntu|Raspbian|FreeBSD|NetBSD)")


def close_without_blame(connection: "SSHClientConnection") -> None:
    connection.set_extra_info(closed_by_us=True)
    connection.close()


class ServerLimits:
    """What is known of one host's server."""

    def __init__(self) -> None:
        self.non_unix_kind: str | None = None  # WINDOWS or DEVICE
        self.lacks_sh = False  # seen in this run, so a kept shell is not asked for twice
        self.notice_due = False  # the user has yet to be notified that the server hangs up
        self.verdict_in_doubt = False  # sh ran before the one hang-up, so the link is suspect
        self.blamed_in_this_run = False
        self.retest_seconds = PROOF_SECONDS  # how long a connection must last in a retest
        self.retest_tasks = TaskOwner()
        self.cleared = Signal[[]]()
        self._verdict: str | None = None
        self._ran_sh = False
        self._key = self._version = ""
        self._state: StateStore | None = None
        self._saving = TaskOwner()

    @property
    def hangs_up(self) -> bool:
        return self._verdict == HANGS_UP

    @property
    def one_session(self) -> bool:
        """Whether each shell or command needs a connection that nothing else has used."""
        return self.hangs_up or self.non_unix_kind == DEVICE

    @property
    def plain_only(self) -> bool:
        """Whether panes get only a login shell: no probe, no folder and no tmux."""
        return (self.hangs_up and not self.verdict_in_doubt) or self.non_unix_kind is not None

    @property
    def may_lack_sh(self) -> bool:
        has_run_sh = self._ran_sh or self._verdict in (SHARES, PROVEN)
        return not (has_run_sh or _STOCK.search(self._version))

    @property
    def forbids_folder(self) -> bool:
        """Whether a shell cannot be started in a chosen folder, which takes sh."""
        return self.plain_only or (self.lacks_sh and self.may_lack_sh)

    @property
    def description(self) -> str:
        """What follows the name of a `plain_only` server in a sentence."""
        return (
            f"is {self.non_unix_kind}"
            if self.non_unix_kind
            else "ends the connection over a second channel"
        )

    def use_state_store(self, state: StateStore) -> None:
        self._state = state
        self._verdict = state.servers.data.get(self._key)

    def on_login(self, login: "Login") -> None:
        """Forget what was learnt if the server changed, and tell its kind from its version."""
        login.on_hang_up = lambda: self._on_hang_up(login.connection)
        version = self._version = login.connection.get_extra_info("server_version", "")
        if (key := f"{route_name(login.host)} {version}") != self._key:
            self._key = key
            self.retest_tasks.cancel()
            self.lacks_sh = self.verdict_in_doubt = self._ran_sh = False
            self._verdict = self._state.servers.data.get(key) if self._state else None
        self.non_unix_kind = WINDOWS if _WINDOWS.search(version) else None
        if _DEVICE.match(version):
            self.non_unix_kind = DEVICE

    async def reload_verdict(self) -> None:
        """Read the verdict again before a login, since `vaulterm doctor` may have cleared it."""
        if self._state and self.hangs_up:
            await self._saving.wait()
            if (await self._state.servers.read_after_saves()).get(self._key) == CLEARED:
                self.clear_verdict()

    def clear_verdict(self) -> None:
        """Drop the verdict HANGS_UP, since the server has passed a test."""
        self.verdict_in_doubt = self.notice_due = False
        self._set_verdict(CLEARED)
        self.retest_tasks.cancel()
        self.cleared.emit()

    def record_risky_request(self, connection: "SSHClientConnection") -> None:
        """Record that a second session opens now, or that a pane was given a command to start."""
        first_risk_at = connection.get_extra_info("first_risk_at", monotonic())
        connection.set_extra_info(first_risk_at=first_risk_at, last_risk_at=monotonic())
        if connection.get_extra_info("hung_up"):  # some callers learn of the risk only afterwards
            self._blame_if_at_risk(connection)

    def on_session_closed(self, connection: "SSHClientConnection") -> None:
        """Record the close of one session of several. Some servers hang up only then."""
        connection.set_extra_info(session_closed_at=monotonic())
        self.record_risky_request(connection)
        if self._verdict == SHARES:
            self._promote_if_it_lasts(connection, CLOSE_SECONDS, PROVEN)

    def on_sh_answered(self, connection: "SSHClientConnection") -> None:
        """Record that sh runs on a second session."""
        self.lacks_sh, self._ran_sh = False, True
        self._promote_if_it_lasts(connection, PROOF_SECONDS, SHARES)

    def on_sh_missing(self, connection: "SSHClientConnection") -> None:
        """Record that the server accepted a second session, but did not run sh on it."""
        if not (connection.is_closed() or self.hangs_up):
            self.lacks_sh, self._ran_sh = True, False
            self._set_verdict(None)
        self.record_risky_request(connection)

    async def save_doctor_result(self, state: StateStore) -> None:
        """Store the result of the doctor's test, which is too short to prove the verdict SHARES."""
        if self.hangs_up:
            await state.servers.set(self._key, HANGS_UP)
        elif self._ran_sh and (await state.servers.read_after_saves()).get(self._key) == HANGS_UP:
            await state.servers.set(self._key, CLEARED)

    async def close(self) -> None:
        await self.retest_tasks.close()
        await self._saving.wait()

    def _promote_if_it_lasts(
        self, connection: "SSHClientConnection", seconds: float, verdict: str
    ) -> None:
        def promote() -> None:
            if not connection.is_closed() and self._verdict not in (HANGS_UP, PROVEN):
                self._set_verdict(verdict)

        asyncio.get_running_loop().call_later(seconds, promote)

    def _on_hang_up(self, connection: "SSHClientConnection") -> None:
        if connection.get_extra_info("closed_by_us"):
            return
        connection.set_extra_info(hung_up=True)
        used_since_verdict = connection.get_extra_info("one_session")
        if self.verdict_in_doubt and used_since_verdict:
            self.verdict_in_doubt = False
            self.notice_due = True
        self._blame_if_at_risk(connection)

    def _blame_if_at_risk(self, connection: "SSHClientConnection") -> None:
        def seconds_since(moment: str) -> float:
            return monotonic() - float(connection.get_extra_info(moment, -math.inf))

        if self._verdict in (HANGS_UP, PROVEN) or seconds_since("last_risk_at") >= PROOF_SECONDS:
            return
        if self._verdict == SHARES and seconds_since("session_closed_at") >= CLOSE_SECONDS:
            return
        lasted = seconds_since("first_risk_at")
        self.retest_seconds = min(lasted * 1.5, PROOF_SECONDS) + RETEST_MARGIN_SECONDS
        self.blamed_in_this_run = True
        self.verdict_in_doubt = self._ran_sh
        self.notice_due = not (self.non_unix_kind or self.verdict_in_doubt)
        self._set_verdict(HANGS_UP)

    def _set_verdict(self, verdict: str | None) -> None:
        self._verdict = verdict
        if self._state and self._state.servers.data.get(self._key) != verdict:
            self._saving.start(self._state.servers.set(self._key, verdict))
