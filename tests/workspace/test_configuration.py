import asyncio

import pytest

from tests.support.waiting import until
from vaulterm.workspace import configuration
from vaulterm.workspace.errors import CommandError, NotFound


@pytest.fixture(autouse=True)
def no_polling(monkeypatch):
    monkeypatch.setattr(configuration, "POLL_SECONDS", 1e9)


@pytest.fixture
def config(sshd, home):
    """An alias that lacks the key to log in with."""
    file = home / ".ssh" / "config"
    file.parent.mkdir(exist_ok=True)
    file.write_text(
        f"Host web\n HostName 127.0.0.1\n Port {sshd.port}\n"
        f" UserKnownHostsFile {sshd.known_hosts_file}\n IdentityAgent none\n"
    )
    return file


async def refused_pane(registry, target):
    pane = registry.workspace.find_pane(await registry.run("tab.new", [target]))
    await until(lambda: pane.ended)
    return pane


@pytest.mark.parametrize("target", ["web", "{user}@web"])
async def test_a_retry_uses_the_config_as_it_is_now(registry, sshd, config, target):
    pane = await refused_pane(registry, target.format(user=sshd.user))
    config.write_text(f"{config.read_text()} IdentityFile {sshd.key_file}\n")
    await registry.run("pane.reconnect")
    await until(lambda: pane.connected or pane.ended)
    assert pane.connected


async def test_a_retry_does_not_take_a_removed_alias_for_a_dns_name(registry, config):
    pane = await refused_pane(registry, "web")
    config.write_text("")
    await registry.app.configuration.refresh(pane.host)
    assert pane.host.address == "127.0.0.1"


async def test_a_pane_closed_during_its_retry_stays_closed(registry, config):
    pane = await refused_pane(registry, "web")
    retry = asyncio.create_task(registry.run("pane.reconnect"))
    await asyncio.sleep(0)
    await registry.run("pane.close")
    with pytest.raises(NotFound, match="has been closed"):
        await retry
    assert pane.ended


async def test_a_new_tab_never_opens_on_its_hosts_former_address(registry, sshd, config):
    window = registry.attach()
    config.write_text(f"{config.read_text()} IdentityFile {sshd.key_file}\n")
    for _ in range(2):
        await registry.run("tab.new", ["web"], window)
        await until(lambda: window.focused.connected)
    config.write_text(config.read_text().replace(f"Port {sshd.port}", "Port 1"))
    with pytest.raises(CommandError, match=f"still connected to {sshd.user}@127.0.0.1:{sshd.port}"):
        await registry.run("tab.new", ["web"], window)
    await registry.run("split.right", [], window)
    await until(lambda: window.focused.connected)
    assert [len(tab.panes) for tab in registry.workspace.tabs] == [1, 2]
