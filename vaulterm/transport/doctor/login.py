"""Explains step by step how a host is logged in to, and then checks its features."""

import asyncio
import contextlib
import typing
from collections.abc import AsyncIterator, Iterator

from vaulterm.base.text import clean
from vaulterm.config.hosts.targets import join_port
from vaulterm.config.models import Host
from vaulterm.config.openssh.query import find_ssh
from vaulterm.config.secrets import Secrets
from vaulterm.config.state import StateStore
from vaulterm.transport.doctor import CheckResult
from vaulterm.transport.doctor.features import check_features, plain_terminals_finding
from vaulterm.transport.errors import ConnectError, ConnectStep, MachineUnreachable
from vaulterm.transport.machines.ssh import SshMachine
from vaulterm.transport.ssh.adapter import asyncssh
from vaulterm.transport.ssh.adapter.key_exchange import is_post_quantum, on_exchanges_offered
from vaulterm.transport.ssh.builtin import BuiltinLogin
from vaulterm.transport.ssh.handshake import CONNECT_TIMEOUT, first_shared
from vaulterm.transport.ssh.link import Link, LinkPool
from vaulterm.transport.ssh.login import Login, connection_options
from vaulterm.transport.ssh.openssh.login import OpenSshLogin
from vaulterm.transport.ssh.prompts import Prompter
from vaulterm.transport.ssh.routes import BastionRoute, Route

CONFIG_STEP = "ssh config"
STEPS: tuple[ConnectStep, ...] = typing.get_args(ConnectStep)


async def diagnose(
    host: Host, prompter: Prompter, secrets: Secrets, state: StateStore | None = None
) -> AsyncIterator[CheckResult]:
    """Connect and check each step. The verdict on the server in `state` is tested anew."""
    target = f"{host.user}@{join_port(host.address, host.port)}"
    source = {"quick": "the command line", "ssh_config": "~/.ssh/config"}.get(host.source)
    yield CheckResult("Host", "ok", f"{host.name} is {target}, from {source or host.source}.")
    for hop in (*host.jump, host):
        prefix = "" if hop is host else f"For {hop.name}: "
        for finding in _check_options(hop):
            yield finding._replace(detail=prefix + finding.detail)
    links = LinkPool(prompter, secrets)
    try:
        async for finding in _check_link(links.link(host), links, state):
            yield finding
    finally:
        await links.close()


async def _check_link(
    link: Link, links: LinkPool, state: StateStore | None
) -> AsyncIterator[CheckResult]:
    bastion = links.bastion_of(link.host)
    link.hold()
    try:
        await link.connection()
    except ConnectError as error:
        if bastion and bastion.problem == str(error):
            yield CheckResult("Jump host", "fail", str(error), error.fix or "Try again.")
            return
        if bastion:
            yield await _jump_finding(link.host, bastion, links)
        for finding in _failure_findings(link, error):
            yield finding
        return
    if bastion and bastion.state == "connected":
        yield await _jump_finding(link.host, bastion, links)
    if login := link.login:
        for finding in _login_findings(login, await _check_key_exchange(login, links)):
            yield finding
        with contextlib.suppress(MachineUnreachable):
            async for finding in check_features(SshMachine(link), login):
                if link.login is not login:
                    break
                yield finding
    if link.limits.hangs_up and not link.limits.non_unix_kind:
        yield plain_terminals_finding(f"It {link.limits.description}, as some network devices do")
    elif login is None or link.login is not login:
        yield CheckResult("Connection", "fail", "It was lost during the checks.", "Try again.")
    if state:
        await link.limits.save_doctor_result(state)


def _route_sentence(host: Host) -> str:
    place = join_port(host.address, host.port)
    if host.jump:
        return f"Reached {place} through {host.jump[-1].name}."
    return f"Reached {place}{' through the ProxyCommand' if host.ssh.proxy_command else ''}."


async def _jump_finding(host: Host, bastion: Link, links: LinkPool) -> CheckResult:
    detail = f"Logged in to {', then '.join(hop.name for hop in host.jump)}"
    if isinstance(bastion.login, OpenSshLogin):
        detail += f" by OpenSSH, because {clean(bastion.login.reason, 500)}"
    if bastion.login is None:
        return CheckResult("Jump host", "ok", f"{detail}.")
    exchange = await _check_key_exchange(bastion.login, links)
    return exchange._replace(step="Jump host", detail=f"{detail}. Key exchange: {exchange.detail}")


def _method_finding(reason: str | None) -> CheckResult:
    detail = f"OpenSSH, because {clean(reason, 500)}." if reason else "Built in (asyncssh)."
    return CheckResult("Login method", "ok", detail)


def _failure_findings(link: Link, error: ConnectError) -> Iterator[CheckResult]:
    openssh_reason = link.chooser.reason if link.chooser else None
    yield _method_finding(openssh_reason)
    # ssh and its ProxyCommand share a terminal, so a question or a refusal may be from either.
    if not (openssh_reason and link.host.ssh.proxy_command):
        passed = (_route_sentence(link.host), "An SSH server answered.", "It is trusted.")
        for step, detail in zip(STEPS[: STEPS.index(error.step)], passed, strict=False):
            yield CheckResult(step, "ok", detail)
    yield CheckResult(error.step, "fail", str(error), error.fix or "Try again.")


def _login_findings(login: Login, exchange: CheckResult) -> Iterator[CheckResult]:
    if isinstance(login, OpenSshLogin):
        yield _method_finding(login.reason)
        if login.master:
            yield CheckResult("Network", "ok", _route_sentence(login.host))
            yield exchange
            yield CheckResult("Host key", "ok", "OpenSSH trusts it.")
        yield CheckResult("Login", "ok", f"Logged in as {login.host.user} by OpenSSH.")
        return
    assert isinstance(login, BuiltinLogin)
    yield _method_finding(None)
    client, info = login.client, login.connection.get_extra_info
    yield CheckResult("Network", "ok", _route_sentence(login.host))
    yield CheckResult(
        "SSH server", "ok", f"{clean(info('server_version'))}, {info('send_cipher')}."
    )
    yield exchange
    if key := client.presented_key:
        trust = "Certified by" if client.certified else "It is"
        source = client.host_keys.source(key) or "accepted just now"
        detail = f"{trust} {key.get_algorithm()} {key.get_fingerprint()} ({source})."
        yield CheckResult("Host key", "ok", detail)
    credential = clean(client.attempts[-1]) if client.attempts else "no credentials"
    yield CheckResult("Login", "ok", f"Logged in as {login.host.user} with {credential}.")
    for reason in client.identities.skipped:
        fix = "Correct or remove it in identity_file, IdentityFile or IdentityAgent."
        yield CheckResult("Keys", "warn", f"Not used: {reason}.", fix)


async def _check_key_exchange(login: Login, links: LinkPool) -> CheckResult:
    if isinstance(login, BuiltinLogin):
        name = login.client.key_exchange
        if stronger := login.client.missed_key_exchange:
            fix = "Install the OpenSSH client, and set the host's login to auto."
            return CheckResult(
                "Key exchange", "warn", f"{name}, where ssh would use {stronger}.", fix
            )
    else:
        offered = await _server_key_exchanges(login, links.bastion_of(login.host))
        name = first_shared(login.host.ssh.algorithms.key_exchanges, offered)
    if name is None:
        return CheckResult("Key exchange", "ok", "OpenSSH chose it. `ssh -v` names it.")
    strength = "post-quantum" if is_post_quantum(name) else "not post-quantum, as with ssh"
    return CheckResult("Key exchange", "ok", f"{name} ({strength}).")


async def _server_key_exchanges(login: Login, jump: Link | None) -> list[str]:
    """Ask the server for its list, since ssh does not tell its master's clients what it chose."""
    offered: list[str] = []

    def record_and_hang_up(names: list[str]) -> None:
        offered.extend(names)
        raise asyncssh.KeyExchangeFailed("Only the list was wanted")

    class Client(asyncssh.SSHClient):
        def connection_made(self, conn: asyncssh.SSHClientConnection) -> None:
            on_exchanges_offered(conn, record_and_hang_up)

    host, bastion = login.host, jump.login if jump else None
    is_ours = isinstance(login, OpenSshLogin) and login.master
    if not is_ours or host.ssh.proxy_command or (host.jump and not bastion):
        return []
    with contextlib.suppress(ConnectError, asyncssh.Error, OSError):
        async with asyncio.timeout(CONNECT_TIMEOUT):
            await asyncssh.connect(
                host.address,
                host.port,
                tunnel=BastionRoute(host, bastion.connection) if bastion else Route(host),
                client_factory=Client,
                known_hosts=([], [], []),
                **connection_options(host),
            )
    return offered


def _check_options(host: Host) -> Iterator[CheckResult]:
    review = host.ssh.review
    if review.applied:
        yield CheckResult(CONFIG_STEP, "ok", f"Applied: {', '.join(review.applied)}.")
    if names := ", ".join(review.for_openssh):
        if host.login == "builtin":
            detail = f"Not applied, because this host's login is set to builtin: {names}."
            yield CheckResult(CONFIG_STEP, "warn", detail, "Set its login to auto.")
        elif not find_ssh():
            detail = f"Not applied, because ssh is not installed: {names}."
            yield CheckResult(CONFIG_STEP, "warn", detail, "Install the OpenSSH client.")
        else:
            yield CheckResult(CONFIG_STEP, "ok", f"Left to OpenSSH: {names}.")
    if host.login == "builtin" and host.ssh.control_path:
        detail = "A master at ControlPath is not used, because this host's login is set to builtin."
        yield CheckResult(CONFIG_STEP, "warn", detail, "Set its login to auto.")
    if review.cosmetic:
        names = ", ".join(review.cosmetic)
        yield CheckResult(CONFIG_STEP, "ok", f"Only for what ssh itself prints: {names}.")
    for name, instead in review.not_applied:
        yield CheckResult(CONFIG_STEP, "warn", f"{name} is not applied: {instead}.")
