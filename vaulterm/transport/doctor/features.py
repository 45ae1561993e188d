"""Which smart features work on a connected host, and the fix for each that does not."""

import asyncio
import contextlib
import posixpath
import random
import re
from collections.abc import AsyncIterator, Iterator
from typing import Literal, NamedTuple

from vaulterm.base.text import clean
from vaulterm.config.models import Host
from vaulterm.transport.files.disk import TransferError
from vaulterm.transport.files.remote import RemoteDisk
from vaulterm.transport.scripts import remote_script
from vaulterm.transport.shells.startup.diversion import why_no_commands
from vaulterm.transport.shells.startup.prompt import HOOKED_SHELLS
from vaulterm.transport.ssh.adapter import asyncssh
from vaulterm.transport.ssh.link import Link
from vaulterm.transport.ssh.openssh.connection import MasterConnection

ANSWER_TIMEOUT = 15.0
MAX_ANSWER_BYTES = 256 * 1024
MARKER = "doctor"
UNREGISTERED_PORTS = range(49152, 65536)
FACT = re.compile(r"^vaulterm-fact (\w+) (.*)$", re.MULTILINE)
GUARD_START_UP = (
    "Make start-up files print and exec only in an interactive shell (`[[ $- == *i* ]] && ...`), "
    "or look for a ForceCommand or a command= in authorized_keys."
)
IN_SSHD = "in the server's sshd_config, and reload sshd."


class Finding(NamedTuple):
    step: str
    outcome: Literal["ok", "warn", "fail"]
    detail: str
    fix: str | None = None


def _judge(step: str, works: object, good: str, bad: str, fix: str) -> Finding:
    return Finding(step, "ok", good) if works else Finding(step, "warn", bad, fix)


async def check_features(link: Link) -> AsyncIterator[Finding]:
    connection, host = await link.connection(), link.host
    facts, second_channel = await _ask(connection)
    yield _judge(
        "Second channel",
        second_channel,
        "Vaulterm can watch the panes over the same connection.",
        "The server allows no second session on a connection, so each tab needs its own login.",
        f"Set MaxSessions 10 {IN_SSHD}",
    )
    if "end" in facts:
        for finding in _from_facts(host, facts):
            yield finding
    elif cause := await why_no_commands(connection):
        detail = f"Programs are not named, and sessions cannot be kept: {cause}."
        yield Finding("Processes", "warn", detail, GUARD_START_UP)
    else:
        yield Finding(
            "Processes",
            "warn",
            "The server did not run `sh`, so programs are named only by shell reports and titles.",
            "Look for a ForceCommand, a command= in authorized_keys, or a restricted shell.",
        )
    if connection.get_extra_info("shared_master"):  # which would print on the user's terminal
        detail = "Not checked, because a ControlMaster does not report why a forward fails."
        yield Finding("Forwarding", "ok", detail)
    else:
        yield _judge(
            "Forwarding",
            await _forwards_out(connection),
            "Address buttons, local tunnels and SOCKS tunnels are allowed.",
            "Forwarding is prohibited, or limited to listed destinations.",
            f"Set AllowTcpForwarding yes, and check PermitOpen, {IN_SSHD}",
        )
    yield _judge(
        "Remote forwarding",
        await _forwards_in(connection),
        "Remote tunnels are allowed.",
        "Remote tunnels are prohibited, or limited to listed ports.",
        f"Set AllowTcpForwarding yes, and check PermitListen, {IN_SSHD}",
    )
    try:
        (await RemoteDisk.connect(link)).close()
    except TransferError as error:
        fix = f"Keep the shell's start-up files silent; set Subsystem sftp internal-sftp {IN_SSHD}"
        yield Finding("SFTP", "warn", str(error), fix)
    else:
        yield Finding("SFTP", "ok", "Files can be sent and fetched.")


def _from_facts(host: Host, facts: dict[str, str]) -> Iterator[Finding]:
    yield _judge(
        "Processes",
        facts.get("processes"),
        f"Programs are read through {facts.get('processes')}.",
        "There is neither /proc nor ps, so programs are named only by shell reports and titles.",
        "Install ps (procps), or turn shell integration on.",
    )
    yield _judge(
        "Pane marker",
        facts.get("marker") == MARKER,
        "The server accepts LC_VAULTERM_PANE.",
        "The server drops LC_* variables, so panes are matched to shells by the order of opening.",
        f"Add AcceptEnv LC_* {IN_SSHD}",
    )
    yield _integration(host, posixpath.basename(facts.get("shell", "")) or "unknown")
    yield _judge(
        "Kept sessions",
        facts.get("tmux"),
        f"{facts.get('tmux')} is there; keep_session is {'on' if host.keep_session else 'off'}.",
        "There is no tmux, so a shell cannot outlive its connection.",
        "Install tmux on the server to use keep_session.",
    )
    if host.forward_agent:
        yield _judge(
            "Agent forwarding",
            facts.get("agent"),
            "Your agent is reachable from the server.",
            "Your agent is not reachable from the server.",
            f"Start ssh-agent here; set AllowAgentForwarding yes {IN_SSHD}",
        )


def _integration(host: Host, shell: str) -> Finding:
    if host.ssh.remote_command:
        detail = "A RemoteCommand runs in place of the shell, so no hooks are sent."
        fix = "Remove RemoteCommand for this host to get exit codes."
    elif shell not in HOOKED_SHELLS:
        detail = f"The login shell is {shell}; exit codes need bash, zsh or fish."
        fix = "Change it with chsh, or have that shell print OSC 133 reports itself."
    elif not host.shell_integration:
        detail = f"The login shell is {shell}, but integration is off: exit codes are unknown."
        fix = "Set Shell integration to On under More options in the host's editor."
    else:
        return Finding("Shell integration", "ok", f"It is on, and the login shell is {shell}.")
    return Finding("Shell integration", "warn", detail, fix)


async def _ask(connection: asyncssh.SSHClientConnection) -> tuple[dict[str, str], bool]:
    """The script's facts, and whether a second session opens while the first is held."""
    answer, second_channel = b"", False
    with contextlib.suppress(asyncssh.Error, OSError):
        async with asyncio.timeout(ANSWER_TIMEOUT), _shell(connection) as first:
            with contextlib.suppress(asyncssh.ChannelOpenError):
                async with _shell(connection):
                    second_channel = True
            first.stdin.write(remote_script("doctor.sh").encode())
            first.stdin.write_eof()
            while len(answer) < MAX_ANSWER_BYTES and (data := await first.stdout.read(4096)):
                answer += data
    facts = FACT.findall(answer.decode(errors="replace"))
    return {name: clean(value) for name, value in facts}, second_channel


@contextlib.asynccontextmanager
async def _shell(
    connection: asyncssh.SSHClientConnection,
) -> AsyncIterator[asyncssh.SSHClientProcess[bytes]]:
    process: asyncssh.SSHClientProcess[bytes] = await connection.create_process(
        "exec sh", env={"LC_VAULTERM_PANE": MARKER}, stderr=asyncssh.DEVNULL, encoding=None
    )
    with contextlib.closing(process):
        yield process


async def _forwards_out(connection: asyncssh.SSHClientConnection) -> bool:
    try:
        # Nothing can listen on port 0, so asking for it disturbs no service.
        _, writer = await connection.open_connection("localhost", 0)
    except asyncssh.ChannelOpenError as error:
        return error.code == asyncssh.OPEN_CONNECT_FAILED
    writer.close()
    return True


async def _forwards_in(connection: asyncssh.SSHClientConnection) -> bool:
    # A master cannot give back a port that the server chose, so for one we choose.
    chosen = isinstance(connection, MasterConnection)
    for port in random.sample(UNREGISTERED_PORTS, 3) if chosen else [0]:
        with contextlib.suppress(asyncssh.ChannelListenError):
            (await connection.create_server(_refuse, "localhost", port)).close()
            return True
    return False


def _refuse(address: str, port: int) -> asyncssh.SSHTCPSession[bytes]:
    raise asyncssh.ChannelOpenError(asyncssh.OPEN_CONNECT_FAILED, "Only a test")
