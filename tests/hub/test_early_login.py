import asyncio
import contextlib
import os
import sys

import pytest

from tests.support.app import save_host
from tests.support.headless import RecordingWindow
from tests.support.programs import require
from tests.support.proxy import FaultyProxy
from tests.support.sshd import Sshd, make_key
from tests.support.waiting import until
from vaulterm.config.paths import Paths
from vaulterm.config.secrets import Secrets
from vaulterm.hub.hub import Hub
from vaulterm.hub.launch import EarlyLogin, LaunchRequest
from vaulterm.system.environment import Environment
from vaulterm.workspace.stores import Stores


@pytest.fixture
def sshd(tmp_path):
    banner = tmp_path / "banner"
    banner.write_text("Mind the gap\n")
    with Sshd(tmp_path, options={"Banner": banner}) as server:
        yield server


@contextlib.asynccontextmanager
async def launched(ready_for_hub, answers=()):
    """A window and its pane on `web`, in a hub that is made once the login has got so far."""
    stores = Stores.load(Paths.from_environment(), Secrets(use_keyring=False))
    hello = LaunchRequest("", "connect", Environment.of_this_process(), "web")
    early = await EarlyLogin.begin(hello, stores.hosts, stores.secrets)
    await until(lambda: ready_for_hub(early.links.find("web")))
    hub = Hub(stores, hello.environment, links=early.links)
    try:
        early.hand_to(hub)
        window = RecordingWindow(hub.workspace)
        window.answers += answers
        hub.windows.add(window)
        yield window, window.open_tab(early.host).focused
    finally:
        await hub.close()


async def test_the_pane_uses_the_login_and_the_window_gets_its_banner(sshd):
    save_host(sshd)
    async with launched(lambda link: link.state == "connected") as (window, pane):
        await until(lambda: pane.connected)
        assert sshd.logins() == 1 and window.said("Mind the gap")


async def test_a_refusal_is_shown_and_not_tried_again(sshd, tmp_path):
    with FaultyProxy(sshd.port) as proxy:
        save_host(sshd, port=proxy.port, identity_file=str(make_key(tmp_path / "wrong")))
        async with launched(lambda link: link.state == "failed") as (_, pane):
            await until(lambda: pane.ended)
            assert "wrong" in pane.state.problem and proxy.accepted == 1


@pytest.mark.parametrize("hangs_up", [False, True])
async def test_the_server_is_greeted_while_asyncssh_loads(sshd, monkeypatch, hangs_up):
    async def slow_load():
        await until(lambda: proxy.accepted)
        await asyncio.sleep(0.5)  # the server's answer arrives, with nobody to read it
        if hangs_up:
            proxy.cut()

    monkeypatch.setattr(sys.modules[EarlyLogin.__module__], "load_ssh_library", slow_load)
    with FaultyProxy(sshd.port, delay=0.15 if not hangs_up else 0) as proxy:
        save_host(sshd, port=proxy.port)
        async with launched(lambda link: link.state != "connecting") as (_, pane):
            await until(lambda: pane.ended if hangs_up else pane.connected)
            assert proxy.accepted == 1
            assert not hangs_up or "closed the connection" in pane.state.problem


async def test_a_closed_port_is_explained(sshd):
    with FaultyProxy(sshd.port) as proxy:
        save_host(sshd, port=proxy.port)
        proxy.refuse()
        async with launched(lambda link: link.state == "failed") as (_, pane):
            await until(lambda: pane.ended)
            assert "refused the connection" in pane.state.problem


async def test_a_question_waits_for_the_window(sshd):
    save_host(sshd, trusted=False)
    async with launched(lambda _: "[preauth]" in sshd.log(), [True]) as (window, pane):
        await until(lambda: pane.connected)
        assert [question.host for question in window.asked] == ["web"]


async def test_a_reconnection_has_the_environment_of_the_window_then(sshd, home):
    relay = f"{require('busybox')} nc 127.0.0.1 {sshd.port}"
    save_host(sshd)
    (home / ".ssh" / "config").write_text(f"ProxyCommand sh -c 'echo $WHO >> ~/who; {relay}'\n")
    async with launched(lambda link: link.state == "connected") as (window, pane):
        await until(lambda: pane.connected)
        window.environment = Environment({**os.environ, "WHO": "later"}, "/")
        sshd.restart()
        await until(lambda: "later" in (home / "who").read_text())
