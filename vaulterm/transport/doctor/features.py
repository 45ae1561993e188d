"""Checks which smart features work on a host that is logged in to."""

import asyncio
import contextlib
import posixpath
import random
import re
from collections.abc import AsyncIterator, Iterator

from vaulterm.base.patterns import regex
from vaulterm.base.text import clean
from vaulterm.config.models import Host
from vaulterm.transport.doctor import CheckResult
from vaulterm.transport.errors import MachineError, PortUnreachable
from vaulterm.transport.files.disk import TransferError
from vaulterm.transport.machines.machine import Machine, PortProtocol
from vaulterm.transport.machines.ssh import SshMachine
from vaulterm.transport.machines.ssh_pipes import run_trial, why_no_commands
from vaulterm.transport.scripts import remote_script
from vaulterm.transport.shells.startup.prompt import HOOKED_SHELLS
from vaulterm.transport.ssh.adapter import asyncssh
from vaulterm.transport.ssh.login import Login
from vaulterm.transport.ssh.openssh.login import OpenSshLogin
from vaulterm.transport.ssh.server_limits import WINDOWS

ANSWER_TIMEOUT = 15.0
HANG_UP_SECONDS = 2.0  # a device ends the connection a moment after a command
MAX_ANSWER_BYTES = 256 * 1024
UNREGISTERED_PORTS = range(49152, 65536)
FACT = regex(r"^vaulterm-fact (\w+) (.*)$", re.MULTILINE)
TRIAL_MARKER = "vaulterm-doctor"
START_UP_FIX = (
    "Make start-up files print and exec only in an interactive shell (`[[ $- == *i* ]] && ...`), "
    "or look for a ForceCommand or a command= in authorized_keys."
)
KEEP_SESSION_TEXT = {
    True: "keep_session is on",
    False: "keep_session is off",
    None: "agents' tabs are kept, and plain shells if settings.yaml says so",
}
HIDDEN_FACT_TEXT = {
    "hidepid": "It hides other accounts' processes, so what runs under sudo is not named.",
    "no_terminals": "Like gVisor, it does not say which job is in front, so that is inferred.",
}
IN_SSHD = "in the server's sshd_config, and reload sshd."


def _ok_or_warn(step: str, works: object, good: str, bad: str, fix: str) -> CheckResult:
    return CheckResult(step, "ok", good) if works else CheckResult(step, "warn", bad, fix)


async def check_features(machine: SshMachine, login: Login) -> AsyncIterator[CheckResult]:
    limits = machine.link.limits
    if limits.non_unix_kind:
        yield plain_terminals_finding(f"It is {limits.non_unix_kind}, by its version line")
    else:
        async for finding in _check_shell(machine, login):
            yield finding
    if not limits.one_session:
        async for finding in _check_forwards_and_files(machine, login):
            yield finding


def plain_terminals_finding(what: str) -> CheckResult:
    detail = f"{what}. Its panes are plain terminals: programs are not named, nor sessions kept."
    return CheckResult("System", "warn", detail, "None is needed.")


async def _try_two_sessions(connection: asyncssh.SSHClientConnection) -> tuple[bool, bool]:
    """Whether sshd passes LC_VAULTERM_PANE on, and whether it opens a second session."""

    async def start_sh() -> asyncssh.SSHClientProcess[bytes]:
        variables = {"LC_VAULTERM_PANE": TRIAL_MARKER}
        return await connection.create_process(
            "exec sh", env=variables, stderr=asyncssh.DEVNULL, encoding=None
        )

    passes_marker = second_session = False
    with contextlib.suppress(asyncssh.Error, OSError, asyncio.IncompleteReadError):
        async with asyncio.timeout(ANSWER_TIMEOUT):
            with contextlib.closing(await start_sh()) as first:
                with contextlib.suppress(asyncssh.ChannelOpenError):
                    (await start_sh()).close()
                    second_session = True
                first.stdin.write(b'echo "$LC_VAULTERM_PANE"\n')
                first.stdin.write_eof()
                passes_marker = bool(await first.stdout.readuntil(TRIAL_MARKER.encode()))
    return passes_marker, second_session


async def _check_shell(machine: SshMachine, login: Login) -> AsyncIterator[CheckResult]:
    limits = machine.link.limits
    facts = await read_facts(machine)
    limits.record_risky_request(login.connection)
    ran_sh = "end" in facts
    passes_marker, second_channel = await _try_two_sessions(login.connection)
    if ran_sh:
        hidden = (sentence for fact, sentence in HIDDEN_FACT_TEXT.items() if facts.get(fact))
        yield CheckResult("System", "ok", " ".join([f"{facts.get('system') or 'Unix'}.", *hidden]))
        if second_channel:
            if limits.may_lack_sh:  # an unfamiliar server, which may yet hang up
                await asyncio.sleep(HANG_UP_SECONDS)
            limits.on_sh_answered(login.connection)
    elif limits.may_lack_sh:
        # OpenSSH's login does not pass the version line on, so ask both of Windows' shells.
        output, _ = await run_trial(login.connection, "echo %OS% $env:OS")
        if b"Windows_NT" in output:
            yield plain_terminals_finding(f"It is {WINDOWS}")
            return
        await asyncio.sleep(HANG_UP_SECONDS)
        yield plain_terminals_finding("It runs no `sh`, like a network device or a menu")
    yield _ok_or_warn(
        "Second channel",
        second_channel,
        "Vaulterm can watch the panes over the same connection.",
        "The server allows no second session on a connection, so each tab needs its own login.",
        f"Set MaxSessions 10 {IN_SSHD}",
    )
    if ran_sh:
        for finding in _findings_from_facts(login.host, facts, passes_marker):
            yield finding
    elif cause := await why_no_commands(login.connection):
        detail = f"Programs are not named, and sessions cannot be kept: {cause}."
        yield CheckResult("Processes", "warn", detail, START_UP_FIX)
    else:
        yield CheckResult(
            "Processes",
            "warn",
            "The server did not run `sh`, so programs are named only by shell reports and titles.",
            "Look for a ForceCommand, a command= in authorized_keys, or a restricted shell.",
        )


async def _check_forwards_and_files(
    machine: SshMachine, login: Login
) -> AsyncIterator[CheckResult]:
    if isinstance(login, OpenSshLogin) and not login.master:  # a trial would print for the user
        detail = "Not checked, because a ControlMaster does not report why a forward fails."
        yield CheckResult("Forwarding", "ok", detail)
    else:
        yield _ok_or_warn(
            "Forwarding",
            await _allows_local_forwards(machine),
            "Address buttons, local tunnels and SOCKS tunnels are allowed.",
            "Forwarding is prohibited, or limited to listed destinations.",
            f"Set AllowTcpForwarding yes, and check PermitOpen, {IN_SSHD}",
        )
    yield _ok_or_warn(
        "Remote forwarding",
        await _allows_remote_forwards(machine, isinstance(login, OpenSshLogin)),
        "Remote tunnels are allowed.",
        "Remote tunnels are prohibited, or limited to listed ports.",
        f"Set AllowTcpForwarding yes, and check PermitListen, {IN_SSHD}",
    )
    try:
        (await machine.connect_disk()).close()
    except TransferError as error:
        fix = f"Keep the shell's start-up files silent; set Subsystem sftp internal-sftp {IN_SSHD}"
        yield CheckResult("SFTP", "warn", str(error), fix)
    else:
        yield CheckResult("SFTP", "ok", "Files can be sent and fetched.")


def _findings_from_facts(
    host: Host, facts: dict[str, str], passes_marker: bool
) -> Iterator[CheckResult]:
    if not (host.probe and host.smart_panes):
        key = "probe" if host.smart_panes else "smart_panes"
        yield CheckResult(
            "Probe", "ok", f"It is not started, because this host has `{key}: false`."
        )
    yield _ok_or_warn(
        "Processes",
        facts.get("processes"),
        f"Programs are read through {facts.get('processes')}.",
        "There is neither /proc nor ps, so programs are named only by shell reports and titles.",
        "Install ps (procps), or turn shell integration on.",
    )
    yield _ok_or_warn(
        "Pane marker",
        passes_marker,
        "The server accepts LC_VAULTERM_PANE.",
        "The server drops LC_* variables, so panes are matched to shells by the order of opening.",
        f"Add AcceptEnv LC_* {IN_SSHD}",
    )
    yield _integration_finding(host, posixpath.basename(facts.get("shell", "")) or "unknown")
    yield _ok_or_warn(
        "Kept sessions",
        facts.get("tmux"),
        f"{facts.get('tmux')} is there; {KEEP_SESSION_TEXT[host.keep_session]}.",
        "There is no tmux, so a shell cannot outlive its connection.",
        "Install tmux on the server to use keep_session.",
    )
    if host.forward_agent:
        yield _ok_or_warn(
            "Agent forwarding",
            facts.get("agent"),
            "Your agent is reachable from the server.",
            "Your agent is not reachable from the server.",
            f"Start ssh-agent here; set AllowAgentForwarding yes {IN_SSHD}",
        )


def _integration_finding(host: Host, shell: str) -> CheckResult:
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
        return CheckResult("Shell integration", "ok", f"It is on, and the login shell is {shell}.")
    return CheckResult("Shell integration", "warn", detail, fix)


async def read_facts(machine: Machine) -> dict[str, str]:
    """What doctor.sh reports. Empty if the server does not run it."""
    argv = ["sh", "-c", remote_script("doctor.sh")]
    with contextlib.suppress(MachineError):
        result = await machine.run(argv, max_bytes=MAX_ANSWER_BYTES, seconds=ANSWER_TIMEOUT)
        return {name: clean(value) for name, value in FACT.findall(result.text)}
    return {}


async def _allows_local_forwards(machine: Machine) -> bool:
    # Nothing can listen on port 0, so asking for it disturbs no service.
    try:
        await machine.connect(PortProtocol, "localhost", 0)
    except MachineError as error:
        return isinstance(error, PortUnreachable) and not error.prohibited
    return True


async def _allows_remote_forwards(machine: SshMachine, by_openssh: bool) -> bool:
    # A master cannot give back a port that the server chose, so choose one here.
    for port in random.sample(UNREGISTERED_PORTS, 3) if by_openssh else [0]:
        with contextlib.suppress(MachineError):
            (await machine.listen(_refuse_channel, "localhost", port)).close()
            return True
    return False


def _refuse_channel() -> None:
    raise asyncssh.ChannelOpenError(asyncssh.OPEN_CONNECT_FAILED, "Only a test")
