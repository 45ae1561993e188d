"""Explains a connection step by step, through the same code that a pane uses."""

import typing
from collections.abc import AsyncIterator, Iterator

from vaulterm.base.text import clean
from vaulterm.config.models import Host
from vaulterm.transport.doctor.features import Finding, check_features
from vaulterm.transport.doctor.options import check_options
from vaulterm.transport.errors import ConnectError, Step, endpoint
from vaulterm.transport.ssh.auth.credentials import SecretStore
from vaulterm.transport.ssh.builtin import BuiltinLogin
from vaulterm.transport.ssh.link import Link
from vaulterm.transport.ssh.login import Login
from vaulterm.transport.ssh.openssh.login import BorrowedLogin
from vaulterm.transport.ssh.pool import LinkPool
from vaulterm.transport.ssh.prompts import Prompter

__all__ = ["Finding", "diagnose"]

STEPS: tuple[Step, ...] = typing.get_args(Step)


async def diagnose(host: Host, prompter: Prompter, secrets: SecretStore) -> AsyncIterator[Finding]:
    """A "fail" is the last finding. A "warn" is a feature that does not work there."""
    target = f"{host.user}@{endpoint(host.address, host.port)}"
    source = {"quick": "the command line", "ssh_config": "~/.ssh/config"}.get(host.source)
    yield Finding("Host", "ok", f"{host.name} is {target}, from {source or host.source}.")
    for finding in check_options(host):
        yield finding
    links = LinkPool(prompter, secrets)
    try:
        link, bastion = links.link(host), links.bastion_of(host)
        link.hold()
        try:
            await link.connection()
        except ConnectError as error:
            for finding in _up_to_failure(link, bastion, error):
                yield finding
            return
        if bastion and bastion.state == "connected":
            yield _jumped(host, bastion)
        if login := link.login:
            for finding in _logged_in(login):
                yield finding
            async for finding in check_features(link):
                if link.login is not login:
                    break
                yield finding
        if login is None or link.login is not login:
            yield Finding("Connection", "fail", "It was lost during the checks.", "Try again.")
    finally:
        await links.close()


def _reached(host: Host) -> str:
    place = endpoint(host.address, host.port)
    if host.jump:
        return f"Reached {place} through {host.jump[-1].name}."
    return f"Reached {place}{' through the ProxyCommand' if host.ssh.proxy_command else ''}."


def _jumped(host: Host, bastion: Link) -> Finding:
    detail = f"Logged in to {', then '.join(hop.name for hop in host.jump)}"
    if isinstance(bastion.login, BorrowedLogin):
        detail += f" by OpenSSH, because {clean(bastion.login.reason, 500)}"
    return Finding("Jump host", "ok", f"{detail}.")


def _way(reason: str | None) -> Finding:
    detail = f"OpenSSH, because {clean(reason, 500)}." if reason else "Built in (asyncssh)."
    return Finding("Login method", "ok", detail)


def _up_to_failure(link: Link, bastion: Link | None, error: ConnectError) -> Iterator[Finding]:
    if bastion and bastion.problem == str(error):
        yield Finding("Jump host", "fail", str(error), error.fix or "Try again.")
        return
    if bastion:
        yield _jumped(link.host, bastion)
    yield _way(link.chooser.reason if link.chooser else None)
    passed = (_reached(link.host), "An SSH server answered.", "It is trusted.")
    for step, detail in zip(STEPS[: STEPS.index(error.step)], passed, strict=False):
        yield Finding(step, "ok", detail)
    yield Finding(error.step, "fail", str(error), error.fix or "Try again.")


def _logged_in(login: Login) -> Iterator[Finding]:
    if isinstance(login, BorrowedLogin):
        yield _way(login.reason)
        if login.master:
            yield Finding("Network", "ok", _reached(login.host))
            yield Finding("Host key", "ok", "OpenSSH trusts it.")
        yield Finding("Login", "ok", f"Logged in as {login.host.user} by OpenSSH.")
        return
    assert isinstance(login, BuiltinLogin)
    yield _way(None)
    client, info = login.client, login.connection.get_extra_info
    yield Finding("Network", "ok", _reached(login.host))
    yield Finding("SSH server", "ok", f"{clean(info('server_version'))}, {info('send_cipher')}.")
    if key := client.shown_key:
        trust = "Certified by" if client.certified else "It is"
        source = client.host_keys.source(key) or "accepted just now"
        detail = f"{trust} {key.get_algorithm()} {key.get_fingerprint()} ({source})."
        yield Finding("Host key", "ok", detail)
    way = clean(client.tried[-1]) if client.tried else "no credentials"
    yield Finding("Login", "ok", f"Logged in as {login.host.user} with {way}.")
    for reason in client.identities.skipped:
        fix = "Correct or remove it in identity_file, IdentityFile or IdentityAgent."
        yield Finding("Keys", "warn", f"Not used: {reason}.", fix)
