import os
import socket

import pytest

from tests.features.ports.serving import fetch, interrupt, serving, tunnels, until_tunnels
from tests.support.app import save_host, trust
from tests.support.headless import at_prompt, text_of
from tests.support.sshd import free_port
from tests.support.waiting import until
from vaulterm.features.ports.addresses.opener import button_label
from vaulterm.features.ports.addresses.screen_links import newest_links
from vaulterm.features.ports.commands import follow_link
from vaulterm.features.ports.tunnels.manager import TunnelManager
from vaulterm.workspace.commands.context import PERSON, Context
from vaulterm.workspace.errors import CommandError


def sign_in(port):
    return f"https://id.example.org/auth?redirect_uri=http%3A%2F%2F127.0.0.2%3A{port}%2Fcb&state=1"


@pytest.fixture
def quick(sshd, home):
    trust(sshd)
    (home / ".ssh" / "config").write_text(f"IdentityFile {sshd.key_file}\n")
    return f"{sshd.user}@127.0.0.1:{sshd.port}"


async def test_a_sign_in_forwards_exactly_its_port_for_its_own_time(registry, sshd, quick):
    port, other = free_port(), free_port()
    # On one computer the callback's own port would be busy, so only its address is printed.
    pane = await serving(registry, quick, sshd, other, prints=[sign_in(port)])
    assert button_label(pane, pane.status.addresses[0]) == f"Sign in at id.example.org :{port}"
    assert await registry.run("address.open", [], registry.window) == sign_in(port)
    (entry,) = registry.app[TunnelManager].entries()
    assert (entry.spec.bind, entry.listen, entry.spec.to) == (
        "127.0.0.2",
        port,
        f"127.0.0.2:{port}",
    )
    assert (entry.tunnel.connections, entry.tunnel.bytes_sent) == (0, 0)
    assert registry.window.opened == [sign_in(port)] and registry.window.asked == []
    assert not registry.app.stores.paths.hosts_file.exists()
    await interrupt(pane)
    await until_tunnels(registry)


async def test_a_sign_in_whose_port_is_busy_here_says_by_what(registry, sshd):
    save_host(sshd)
    with socket.create_server(("127.0.0.2", 0)) as taken:
        port = taken.getsockname()[1]
        await serving(registry, "web", sshd, free_port(), prints=[sign_in(port)])
        with pytest.raises(CommandError, match=rf"port {port} here.* \(pid {os.getpid()}\)"):
            await registry.run("address.open")
    assert (registry.window.opened, tunnels(registry)) == ([], [])


async def test_the_list_of_links_forwards_a_loopback_one_first(registry, sshd):
    port, window = free_port(), registry.window
    save_host(sshd)
    local = f"http://localhost:{port}/index.html?é"
    await serving(registry, "web", sshd, port, prints=[local, "https://example.org/a"])
    window.answers = ["https://example.org/a", local]
    assert await registry.run("link.open", [], window) == "https://example.org/a"
    assert window.texts == [["https://example.org/a", local]] and tunnels(registry) == []
    assert await fetch(await registry.run("link.open", [], window)) == f"127.0.0.2:{port}"
    with pytest.raises(CommandError, match="Only http and https"):
        await registry.run("link.open", ["file:///etc/passwd"])


async def test_a_hidden_target_is_shown_before_it_opens(registry):
    window, pane = registry.window, await at_prompt(registry)
    pane.write(rb"clear; printf '\e]8;;%s://real.example/\e\\docs\e]8;;\e\\\n' https" + b"\r")
    await until(lambda: text_of(pane).startswith("docs"), lambda: text_of(pane))
    window.answers = [False, True]
    for opened in ([], ["https://real.example/"]):
        await follow_link(
            Context(registry.app, window, PERSON), pane, newest_links(pane.emulator)[0]
        )
        assert (window.texts[-1], window.opened) == ("https://real.example/", opened)
