"""Servers in a pane. Host and client are one computer here, so a server that must leave its
port's number free for the tunnel listens on a loopback address of its own."""

import asyncio
import urllib.request

from tests.support.headless import at_prompt, text_of
from tests.support.programs import require
from tests.support.waiting import until
from vaulterm.features.ports.tunnels.manager import TunnelManager
from vaulterm.workspace.pane.records import pane_ports


async def fetch(url):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    return await asyncio.to_thread(lambda: opener.open(url, timeout=10).read().decode())


def server_command(sshd, *ports, bind="127.0.0.2", prints=None):
    """Each serves its address and port as its page. By default each prints its address."""
    lines = ["trap 'kill $all' HUP INT TERM"]
    for port in ports:
        site = sshd.home / f"site-{port}"
        site.mkdir(exist_ok=True)
        (site / "index.html").write_text(f"{bind}:{port}")
        lines.append(f'{require("busybox")} httpd -f -p {bind}:{port} -h {site} & all="$all $!"')
    urls = [f"http://localhost:{port}/" for port in ports] if prints is None else prints
    script = sshd.home / f"serve-{ports[0]}"
    script.write_text("\n".join([*lines, *(f'echo "{url}"' for url in urls), "wait\n"]))
    return f"sh {script}"


async def until_probed(pane, condition):
    """Asks the probe to look, which it would otherwise do only once a second."""
    await until(lambda: condition() or pane.session.refresh(), lambda: text_of(pane))


async def serve(pane, sshd, *ports, **options):
    pane.write(f"{server_command(sshd, *ports, **options)}\r".encode())
    await until_probed(pane, lambda: pane_ports(pane) == sorted(ports))
    return pane


async def serving(registry, host, sshd, *ports, **options):
    return await serve(await at_prompt(registry, host), sshd, *ports, **options)


async def interrupt(pane):
    pane.write(b"\x03")
    await until_probed(pane, lambda: pane.status.kind == "shell")


def tunnels(registry):
    entries = registry.app[TunnelManager].entries()
    return [(each.state, each.listen, each.following) for each in entries]


async def until_tunnels(registry, *wanted):
    await until(lambda: tunnels(registry) == list(wanted), lambda: str(tunnels(registry)))
