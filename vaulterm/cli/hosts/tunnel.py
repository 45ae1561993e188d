"""`vaulterm tunnels start`: one saved tunnel in the foreground, with no hub."""

import asyncio
import contextlib
import signal

from vaulterm.cli.login import terminal_links
from vaulterm.cli.output import print_text
from vaulterm.client.instances import ClientError
from vaulterm.config.hosts.store import load_hosts
from vaulterm.config.hosts.targets import join_port
from vaulterm.features.ports.tunnels.host_ports import PortReport, port_report
from vaulterm.features.ports.tunnels.owner_check import OwnerGuard
from vaulterm.system.limits import raise_open_file_limit
from vaulterm.transport.machines.registry import Machines
from vaulterm.transport.machines.ssh_probe import LinkPorts
from vaulterm.transport.ssh.link import Link
from vaulterm.transport.tunnels.tunnel import Tunnel, Tunnels


def run_tunnel(host_name: str, name: str) -> None:
    """Run a saved tunnel until it fails for good or a signal stops it."""
    raise_open_file_limit()
    with contextlib.suppress(asyncio.CancelledError):
        asyncio.run(_run_tunnel(host_name, name))


async def _run_tunnel(host_name: str, name: str) -> None:
    if task := asyncio.current_task():
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, task.cancel)
    store = load_hosts()
    if not store.is_saved(host_name):
        raise ClientError(f"There is no saved host {host_name!r}. `vaulterm hosts` lists them.")
    host = await store.resolve(host_name)
    specs = {spec.name: spec for spec in host.tunnels}
    if name not in specs:
        names = ", ".join(map(repr, specs)) or "none"
        raise ClientError(f"{host.name} has no tunnel called {name!r}. It has {names}.")
    changed = asyncio.Event()
    async with terminal_links() as links:
        machines = Machines(links)
        tunnels = Tunnels(machines, lambda each: _owner_guard(links.link(host), each))
        tunnels.changed.connect(lambda _: changed.set())
        try:
            await _print_changes(tunnels.start(host, specs[name]), changed)
        finally:
            await tunnels.close()
            await machines.close()


def _owner_guard(link: Link, tunnel: Tunnel) -> OwnerGuard:
    ports = LinkPorts()  # its probe ends with the link

    async def read(accepted_on: int | None) -> PortReport | None:
        return await port_report(link, ports.read(link, accepted_on))

    return OwnerGuard(tunnel, lambda: None, read)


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
