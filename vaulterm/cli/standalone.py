"""Subcommands that log in by themselves, with no hub: `sessions`, `containers` and a tunnel."""

import asyncio
import contextlib
import signal
import sys
import time
from argparse import Namespace

from vaulterm.base.text import clean_lines
from vaulterm.cli.logins import terminal_links
from vaulterm.cli.output import print_records, print_text
from vaulterm.client.instances import ClientError
from vaulterm.config.hosts.store import load_hosts
from vaulterm.config.hosts.targets import join_port
from vaulterm.config.models import Host, TunnelSpec
from vaulterm.config.paths import Paths
from vaulterm.config.secrets import Secrets
from vaulterm.features.ports.ownership import OwnerGuard, PortReport, port_report
from vaulterm.system.limits import raise_open_file_limit
from vaulterm.transport.containers.runtimes import Listing, list_containers
from vaulterm.transport.machines.registry import Machines
from vaulterm.transport.machines.ssh import SshMachine
from vaulterm.transport.machines.ssh_probe import LinkPorts
from vaulterm.transport.shells.kept.sessions import KeptSession, list_sessions
from vaulterm.transport.ssh.link import Link
from vaulterm.transport.tunnels.tunnel import Tunnel, Tunnels
from vaulterm.workspace.stores import Stores


def sessions(arguments: Namespace) -> None:
    found = asyncio.run(_kept_sessions(arguments.host))
    records = [each._asdict() if arguments.json else _session_row(each) for each in found]
    advice = f"{arguments.host} has no kept sessions. `keep_session: true` on a host makes them."
    print_records(records, "id program cwd age attached", as_json=arguments.json, if_empty=advice)


async def _kept_sessions(name: str) -> list[KeptSession]:
    host = await load_hosts().resolve(name)
    namer = Stores.load(Paths.from_environment(), Secrets()).catalog.namer
    async with terminal_links() as links:
        link = links.link(host.via or host)
        link.hold()
        await link.connection()  # here, so that a failure is told with its fix
        return await list_sessions(SshMachine(link), namer)


def _session_row(session: KeptSession) -> dict[str, object]:
    return session._asdict() | {
        "program": session.program or "(ended)",
        "age": session.age(time.time()),
        "attached": "yes" if session.attached else "no",
    }


def containers(arguments: Namespace) -> None:
    found, problems = asyncio.run(_running_containers(arguments.host))
    for problem in problems:
        print(clean_lines(problem), file=sys.stderr)
    records = [each._asdict() for each in found]
    advice = f"No container is running on {arguments.host or 'this computer'}."
    print_records(records, "name image runtime status", as_json=arguments.json, if_empty=advice)


async def _running_containers(name: str | None) -> Listing:
    hosts = load_hosts()
    here = name is None or (name == "local" and not hosts.is_saved(name))
    host = None if here else await hosts.resolve(name or "")
    async with terminal_links() as links:
        machine = Machines(links).of(host.via if host and host.container else host)
        machine.hold()
        await machine.log_in()
        return await list_containers(machine)


def run_tunnel(host_name: str, name: str) -> None:
    """Run a saved tunnel until it fails for good or a signal stops it."""
    raise_open_file_limit()
    with contextlib.suppress(asyncio.CancelledError):
        asyncio.run(_run_tunnel(host_name, name))


async def _run_tunnel(host_name: str, name: str) -> None:
    if task := asyncio.current_task():
        for ending in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(ending, task.cancel)
    store = load_hosts()
    if not store.is_saved(host_name):
        raise ClientError(f"There is no saved host {host_name!r}. `vaulterm hosts` lists them.")
    host = await store.resolve(host_name)
    spec = _find_tunnel(host, name)
    changed = asyncio.Event()
    async with terminal_links() as links:
        machines = Machines(links)
        tunnels = Tunnels(machines, changed.set, lambda each: _owner_guard(links.link(host), each))
        try:
            await _print_changes(tunnels.start(host, spec), changed)
        finally:
            await tunnels.close()
            await machines.close()


def _owner_guard(link: Link, tunnel: Tunnel) -> OwnerGuard:
    ports = LinkPorts()  # its probe ends with the link

    async def read(accepted_on: int | None) -> PortReport | None:
        return await port_report(link, ports.read(link, accepted_on))

    return OwnerGuard(tunnel, lambda: None, read)


def _find_tunnel(host: Host, name: str) -> TunnelSpec:
    for spec in host.tunnels:
        if spec.name == name:
            return spec
    names = ", ".join(repr(spec.name) for spec in host.tunnels)
    raise ClientError(f"{host.name} has no tunnel called {name!r}. It has {names or 'none'}.")


async def _print_changes(tunnel: Tunnel, changed: asyncio.Event) -> None:
    was_listening = False
    while tunnel.state != "failed":
        changed.clear()
        listening = tunnel.state == "listening"
        if listening and not was_listening:
            print_text(f"{tunnel.spec.name}: {_tunnel_status(tunnel)}. Ctrl-C stops it.")
        if tunnel.problem:
            print_text(tunnel.problem if listening else f"Reconnecting. {tunnel.problem}")
        was_listening = listening
        await changed.wait()
    raise ClientError(tunnel.problem)


def _tunnel_status(tunnel: Tunnel) -> str:
    spec, host = tunnel.spec, tunnel.host_name
    listen = spec.listen_path or join_port(spec.bind or "localhost", spec.listen)
    if spec.type == "dynamic":
        return f"listening on {listen}, as a SOCKS proxy through {host}"
    if spec.type == "remote":
        return f"listening on {listen} of {host}, to {spec.to} here"
    return f"listening on {listen}, to {spec.to} on {host}"
