"""Running one saved tunnel without the app."""

import asyncio
import contextlib
import signal

from vaulterm.cli.output import say
from vaulterm.cli.prompts import terminal_links
from vaulterm.cli.saved_hosts import load_hosts
from vaulterm.client.instances import ClientError
from vaulterm.config.models import Host, TunnelSpec
from vaulterm.system.limits import raise_open_file_limit
from vaulterm.transport.errors import endpoint
from vaulterm.transport.tunnels.tunnel import Tunnel, Tunnels


def run_tunnel(host_name: str, name: str) -> None:
    """Until it fails for good, or is told to stop."""
    raise_open_file_limit()
    with contextlib.suppress(asyncio.CancelledError):
        asyncio.run(_run(host_name, name))


async def _run(host_name: str, name: str) -> None:
    if task := asyncio.current_task():
        for ending in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(ending, task.cancel)
    store = load_hosts()
    if not store.is_saved(host_name):
        raise ClientError(f"There is no saved host {host_name!r}. `vaulterm hosts` lists them.")
    host = await store.resolve(host_name)
    spec = _find(host, name)
    changed = asyncio.Event()
    async with terminal_links() as links:
        tunnels = Tunnels(links, changed.set)
        try:
            await _follow(tunnels.start(host, spec), changed)
        finally:
            await tunnels.close()


def _find(host: Host, name: str) -> TunnelSpec:
    for spec in host.tunnels:
        if spec.name == name:
            return spec
    names = ", ".join(repr(spec.name) for spec in host.tunnels)
    raise ClientError(f"{host.name} has no tunnel called {name!r}. It has {names or 'none'}.")


async def _follow(tunnel: Tunnel, changed: asyncio.Event) -> None:
    was_listening = False
    while tunnel.state != "failed":
        changed.clear()
        listening = tunnel.state == "listening"
        if listening and not was_listening:
            say(f"{tunnel.spec.name}: {_route(tunnel)}. Ctrl-C stops it.")
        if tunnel.problem:
            say(tunnel.problem if listening else f"Reconnecting. {tunnel.problem}")
        was_listening = listening
        await changed.wait()
    raise ClientError(tunnel.problem)


def _route(tunnel: Tunnel) -> str:
    spec, host = tunnel.spec, tunnel.host_name
    listen = spec.listen_path or endpoint(spec.bind or "localhost", spec.listen)
    if spec.type == "dynamic":
        return f"listening on {listen}, as a SOCKS proxy through {host}"
    if spec.type == "remote":
        return f"listening on {listen} of {host}, to {spec.to} here"
    return f"listening on {listen}, to {spec.to} on {host}"
