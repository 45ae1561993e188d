"""Explains a connection step by step, and which smart features work on the host."""

import asyncio
import contextlib
import posixpath
import random
import re
import typing
from collections.abc import AsyncIterator, Iterator
from typing import Literal, NamedTuple

from vaulterm.base.patterns import regex
from vaulterm.base.text import clean
from vaulterm.config.hosts.targets import join_port
from vaulterm.config.models import Host
from vaulterm.config.openssh.query import find_ssh
from vaulterm.config.state import StateStore
from vaulterm.transport.errors import (
    ConnectError,
    ConnectStep,
    MachineError,
    MachineUnreachable,
    PortUnreachable,
)
from vaulterm.transport.files.disk import TransferError
from vaulterm.transport.machines.machine import Machine, PortProtocol
from vaulterm.transport.machines.ssh import SshMachine
from vaulterm.transport.scripts import remote_script
from vaulterm.transport.shells.startup.prompt import HOOKED_SHELLS
from vaulterm.transport.ssh.adapter import asyncssh
from vaulterm.transport.ssh.adapter.key_exchange import is_post_quantum, on_exchanges_offered
from vaulterm.transport.ssh.auth.credentials import SecretStore
from vaulterm.transport.ssh.builtin import BuiltinLogin
from vaulterm.transport.ssh.handshake import CONNECT_TIMEOUT, first_shared
from vaulterm.transport.ssh.link import Link, LinkPool
from vaulterm.transport.ssh.login import Login, connection_options
from vaulterm.transport.ssh.openssh.login import OpenSshLogin
from vaulterm.transport.ssh.prompts import Prompter
from vaulterm.transport.ssh.routes import BastionRoute, Route
from vaulterm.transport.ssh.server_limits import WINDOWS

CONFIG_STEP = "ssh config"
STEPS: tuple[ConnectStep, ...] = typing.get_args(ConnectStep)
ANSWER_TIMEOUT = 15.0
HANG_UP_SECONDS = 2.0  # a device ends the connection a moment after a command
MAX_ANSWER_BYTES = 256 * 1024
UNREGISTERED_PORTS = range(49152, 65536)
FACT = regex(r"^vaulterm-fact (\w+) (.*)$", re.MULTILINE)
GUARD_START_UP = (
    "Make start-up files print and exec only in an interactive shell (`[[ $- == *i* ]] && ...`), "
    "or look for a ForceCommand or a command= in authorized_keys."
)
KEEPING = {
    True: "keep_session is on",
    False: "keep_session is off",
    None: "agents' tabs are kept, and plain shells if settings.yaml says so",
}
HIDDEN = {
    "hidepid": "It hides other accounts' processes, so what runs under sudo is not named.",
    "no_terminals": "Like gVisor, it does not say which job is in front, so that is inferred.",
}
IN_SSHD = "in the server's sshd_config, and reload sshd."


class Finding(NamedTuple):
    step: str
    outcome: Literal["ok", "warn", "fail"]
    detail: str
    fix: str | None = None


async def diagnose(
    host: Host, prompter: Prompter, secrets: SecretStore, state: StateStore | None = None
) -> AsyncIterator[Finding]:
    """Connect and check each step. A "fail" is the last finding; a "warn" is a missing feature.

    What `state` remembers about the server is not trusted, but tested again and corrected.
    """
    target = f"{host.user}@{join_port(host.address, host.port)}"
    source = {"quick": "the command line", "ssh_config": "~/.ssh/config"}.get(host.source)
    yield Finding("Host", "ok", f"{host.name} is {target}, from {source or host.source}.")
    for finding in _check_options(host):
        yield finding
    links = LinkPool(prompter, secrets)
    try:
        link, bastion = links.link(host), links.bastion_of(host)
        link.hold()
        try:
            await link.connection()
        except ConnectError as error:
            async for finding in _failure_findings(link, links, error):
                yield finding
            return
        if bastion and bastion.state == "connected":
            yield await _jump_finding(host, bastion, links)
        if login := link.login:
            exchange = await _check_key_exchange(login, bastion.login if bastion else None)
            for finding in _login_findings(login, exchange):
                yield finding
            with contextlib.suppress(MachineUnreachable):
                async for finding in _check_features(SshMachine(link), login):
                    if link.login is not login:
                        break
                    yield finding
        if link.limits.hangs_up and not link.limits.kind:
            yield _plain_finding(f"It {link.limits.description}, as some network devices do")
        elif login is None or link.login is not login:
            yield Finding("Connection", "fail", "It was lost during the checks.", "Try again.")
        if state:
            await link.limits.save_in(state)
    finally:
        await links.close()


def _route_sentence(host: Host) -> str:
    place = join_port(host.address, host.port)
    if host.jump:
        return f"Reached {place} through {host.jump[-1].name}."
    return f"Reached {place}{' through the ProxyCommand' if host.ssh.proxy_command else ''}."


async def _jump_finding(host: Host, bastion: Link, links: LinkPool) -> Finding:
    detail = f"Logged in to {', then '.join(hop.name for hop in host.jump)}"
    if isinstance(bastion.login, OpenSshLogin):
        detail += f" by OpenSSH, because {clean(bastion.login.reason, 500)}"
    if bastion.login is None:
        return Finding("Jump host", "ok", f"{detail}.")
    before = links.bastion_of(bastion.host)
    exchange = await _check_key_exchange(bastion.login, before.login if before else None)
    return exchange._replace(step="Jump host", detail=f"{detail}. Key exchange: {exchange.detail}")


def _method_finding(reason: str | None) -> Finding:
    detail = f"OpenSSH, because {clean(reason, 500)}." if reason else "Built in (asyncssh)."
    return Finding("Login method", "ok", detail)


async def _failure_findings(
    link: Link, links: LinkPool, error: ConnectError
) -> AsyncIterator[Finding]:
    bastion = links.bastion_of(link.host)
    if bastion and bastion.problem == str(error):
        yield Finding("Jump host", "fail", str(error), error.fix or "Try again.")
        return
    if bastion:
        yield await _jump_finding(link.host, bastion, links)
    yield _method_finding(link.chooser.reason if link.chooser else None)
    passed = (_route_sentence(link.host), "An SSH server answered.", "It is trusted.")
    for step, detail in zip(STEPS[: STEPS.index(error.step)], passed, strict=False):
        yield Finding(step, "ok", detail)
    yield Finding(error.step, "fail", str(error), error.fix or "Try again.")


def _login_findings(login: Login, exchange: Finding) -> Iterator[Finding]:
    if isinstance(login, OpenSshLogin):
        yield _method_finding(login.reason)
        if login.master:
            yield Finding("Network", "ok", _route_sentence(login.host))
            yield exchange
            yield Finding("Host key", "ok", "OpenSSH trusts it.")
        yield Finding("Login", "ok", f"Logged in as {login.host.user} by OpenSSH.")
        return
    assert isinstance(login, BuiltinLogin)
    yield _method_finding(None)
    client, info = login.client, login.connection.get_extra_info
    yield Finding("Network", "ok", _route_sentence(login.host))
    yield Finding("SSH server", "ok", f"{clean(info('server_version'))}, {info('send_cipher')}.")
    yield exchange
    if key := client.shown_key:
        trust = "Certified by" if client.certified else "It is"
        source = client.host_keys.source(key) or "accepted just now"
        detail = f"{trust} {key.get_algorithm()} {key.get_fingerprint()} ({source})."
        yield Finding("Host key", "ok", detail)
    credential = clean(client.tried[-1]) if client.tried else "no credentials"
    yield Finding("Login", "ok", f"Logged in as {login.host.user} with {credential}.")
    for reason in client.identities.skipped:
        fix = "Correct or remove it in identity_file, IdentityFile or IdentityAgent."
        yield Finding("Keys", "warn", f"Not used: {reason}.", fix)


async def _check_key_exchange(login: Login, bastion: Login | None) -> Finding:
    if isinstance(login, BuiltinLogin):
        name = login.client.key_exchange
        if stronger := login.client.missed_key_exchange:
            fix = "Install the OpenSSH client, and set the host's login to auto."
            return Finding("Key exchange", "warn", f"{name}, where ssh would use {stronger}.", fix)
    else:
        name = first_shared(
            login.host.ssh.algorithms.key_exchanges, await _server_key_exchanges(login, bastion)
        )
    if name is None:
        return Finding("Key exchange", "ok", "OpenSSH chose it. `ssh -v` names it.")
    strength = "post-quantum" if is_post_quantum(name) else "not post-quantum, as with ssh"
    return Finding("Key exchange", "ok", f"{name} ({strength}).")


class _OfferReader(asyncssh.SSHClient):
    """Hangs up once the server has listed its key exchanges."""

    offered: tuple[str, ...] = ()

    def connection_made(self, conn: asyncssh.SSHClientConnection) -> None:
        on_exchanges_offered(conn, self._note)

    def _note(self, offered: list[str]) -> None:
        self.offered = tuple(offered)
        raise asyncssh.KeyExchangeFailed("Only the list was wanted")


async def _server_key_exchanges(login: Login, bastion: Login | None) -> tuple[str, ...]:
    """Ask the server for its list, since ssh does not tell its master's clients what it chose."""
    host, reader = login.host, _OfferReader()
    is_ours = isinstance(login, OpenSshLogin) and login.master
    if not is_ours or host.ssh.proxy_command or (host.jump and not bastion):
        return ()
    with contextlib.suppress(ConnectError, asyncssh.Error, OSError):
        async with asyncio.timeout(CONNECT_TIMEOUT):
            await asyncssh.connect(
                host.address,
                host.port,
                tunnel=BastionRoute(host, bastion.connection) if bastion else Route(host),
                client_factory=lambda: reader,
                known_hosts=([], [], []),
                **connection_options(host),
            )
    return reader.offered


def _check_options(host: Host) -> Iterator[Finding]:
    for hop in host.jump:
        for finding in _check_options_of(hop):
            yield finding._replace(detail=f"For {hop.name}: {finding.detail}")
    yield from _check_options_of(host)


def _check_options_of(host: Host) -> Iterator[Finding]:
    review = host.ssh.review
    if review.applied:
        yield Finding(CONFIG_STEP, "ok", f"Applied: {', '.join(review.applied)}.")
    if names := ", ".join(review.for_openssh):
        if host.login == "builtin":
            detail = f"Not applied, because this host's login is set to builtin: {names}."
            yield Finding(CONFIG_STEP, "warn", detail, "Set its login to auto.")
        elif not find_ssh():
            detail = f"Not applied, because ssh is not installed: {names}."
            yield Finding(CONFIG_STEP, "warn", detail, "Install the OpenSSH client.")
        else:
            yield Finding(CONFIG_STEP, "ok", f"Left to OpenSSH: {names}.")
    if host.login == "builtin" and host.ssh.control_path:
        detail = "A master at ControlPath is not used, because this host's login is set to builtin."
        yield Finding(CONFIG_STEP, "warn", detail, "Set its login to auto.")
    if review.cosmetic:
        yield Finding(
            CONFIG_STEP, "ok", f"Only for what ssh itself prints: {', '.join(review.cosmetic)}."
        )
    for name, instead in review.not_applied:
        yield Finding(CONFIG_STEP, "warn", f"{name} is not applied: {instead}.")


def _ok_or_warn(step: str, works: object, good: str, bad: str, fix: str) -> Finding:
    return Finding(step, "ok", good) if works else Finding(step, "warn", bad, fix)


async def _check_features(machine: SshMachine, login: Login) -> AsyncIterator[Finding]:
    limits = machine.link.limits
    if limits.kind:
        yield _plain_finding(f"It is {limits.kind}, by its version line")
    else:
        async for finding in _check_shell(machine, login):
            yield finding
    if not limits.one_session:
        async for finding in _check_forwards_and_files(machine, login):
            yield finding


def _plain_finding(what: str) -> Finding:
    detail = f"{what}. Its panes are plain terminals: programs are not named, nor sessions kept."
    return Finding("System", "warn", detail, "None is needed.")


async def _is_windows(login: Login) -> bool:
    """For when OpenSSH has logged in, and does not pass the version line on."""
    with contextlib.suppress(asyncssh.Error, OSError, asyncio.IncompleteReadError):
        async with asyncio.timeout(ANSWER_TIMEOUT):
            process: asyncssh.SSHClientProcess[bytes] = await login.connection.create_process(
                "echo %OS% $env:OS", stdin=asyncssh.DEVNULL, encoding=None
            )
            with contextlib.closing(process):
                return b"Windows_NT" in await process.stdout.readuntil(b"Windows_NT")
    return False


async def _check_shell(machine: SshMachine, login: Login) -> AsyncIterator[Finding]:
    facts, limits = await read_facts(machine), machine.link.limits
    limits.at_risk(login.connection)
    passes_marker, second_channel = await machine.try_sessions()
    if "end" in facts:
        yield _system_finding(facts)
        if second_channel:
            if limits.may_lack_sh:  # an unfamiliar server, which may yet hang up
                await asyncio.sleep(HANG_UP_SECONDS)
            limits.sh_answered(login.connection)
    elif limits.may_lack_sh:
        if await _is_windows(login):
            yield _plain_finding(f"It is {WINDOWS}")
            return
        await asyncio.sleep(HANG_UP_SECONDS)
        yield _plain_finding("It runs no `sh`, like a network device or a menu")
    yield _ok_or_warn(
        "Second channel",
        second_channel,
        "Vaulterm can watch the panes over the same connection.",
        "The server allows no second session on a connection, so each tab needs its own login.",
        f"Set MaxSessions 10 {IN_SSHD}",
    )
    if "end" in facts:
        for finding in _from_facts(login.host, facts, passes_marker):
            yield finding
    elif cause := await machine.why_no_commands():
        detail = f"Programs are not named, and sessions cannot be kept: {cause}."
        yield Finding("Processes", "warn", detail, GUARD_START_UP)
    else:
        yield Finding(
            "Processes",
            "warn",
            "The server did not run `sh`, so programs are named only by shell reports and titles.",
            "Look for a ForceCommand, a command= in authorized_keys, or a restricted shell.",
        )


async def _check_forwards_and_files(machine: SshMachine, login: Login) -> AsyncIterator[Finding]:
    if isinstance(login, OpenSshLogin) and not login.master:  # it would print on their terminal
        detail = "Not checked, because a ControlMaster does not report why a forward fails."
        yield Finding("Forwarding", "ok", detail)
    else:
        yield _ok_or_warn(
            "Forwarding",
            await _forwards_out(machine),
            "Address buttons, local tunnels and SOCKS tunnels are allowed.",
            "Forwarding is prohibited, or limited to listed destinations.",
            f"Set AllowTcpForwarding yes, and check PermitOpen, {IN_SSHD}",
        )
    yield _ok_or_warn(
        "Remote forwarding",
        await _forwards_in(machine, isinstance(login, OpenSshLogin)),
        "Remote tunnels are allowed.",
        "Remote tunnels are prohibited, or limited to listed ports.",
        f"Set AllowTcpForwarding yes, and check PermitListen, {IN_SSHD}",
    )
    try:
        async with machine.open_disk():
            pass
    except TransferError as error:
        fix = f"Keep the shell's start-up files silent; set Subsystem sftp internal-sftp {IN_SSHD}"
        yield Finding("SFTP", "warn", str(error), fix)
    else:
        yield Finding("SFTP", "ok", "Files can be sent and fetched.")


def _system_finding(facts: dict[str, str]) -> Finding:
    hidden = (sentence for fact, sentence in HIDDEN.items() if facts.get(fact))
    return Finding("System", "ok", " ".join([f"{facts.get('system') or 'Unix'}.", *hidden]))


def _from_facts(host: Host, facts: dict[str, str], passes_marker: bool) -> Iterator[Finding]:
    if not (host.probe and host.smart_panes):
        key = "probe" if host.smart_panes else "smart_panes"
        yield Finding("Probe", "ok", f"It is not started, because this host has `{key}: false`.")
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
    yield _integration(host, posixpath.basename(facts.get("shell", "")) or "unknown")
    yield _ok_or_warn(
        "Kept sessions",
        facts.get("tmux"),
        f"{facts.get('tmux')} is there; {KEEPING[host.keep_session]}.",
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


async def read_facts(machine: Machine) -> dict[str, str]:
    """What doctor.sh reports. Empty if the server does not run it."""
    argv = ["sh", "-c", remote_script("doctor.sh")]
    with contextlib.suppress(MachineError):
        result = await machine.run(argv, max_bytes=MAX_ANSWER_BYTES, seconds=ANSWER_TIMEOUT)
        return {name: clean(value) for name, value in FACT.findall(result.text)}
    return {}


async def _forwards_out(machine: Machine) -> bool:
    # Nothing can listen on port 0, so asking for it disturbs no service.
    try:
        await machine.connect(PortProtocol, "localhost", 0)
    except MachineError as error:
        return isinstance(error, PortUnreachable) and not error.prohibited
    return True


async def _forwards_in(machine: SshMachine, by_openssh: bool) -> bool:
    # A master cannot give back a port that the server chose, so for one we choose.
    for port in random.sample(UNREGISTERED_PORTS, 3) if by_openssh else [0]:
        with contextlib.suppress(MachineError):
            (await machine.listen(_refuse, "localhost", port)).close()
            return True
    return False


def _refuse() -> None:
    raise asyncssh.ChannelOpenError(asyncssh.OPEN_CONNECT_FAILED, "Only a test")
