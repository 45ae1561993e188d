import asyncio
import re
import subprocess
import sys
import time
import types

import pytest
from msgspec.structs import replace

from tests.support import linking
from tests.support.sshd import builtin_only
from tests.support.waiting import until
from vaulterm.transport.errors import ConnectError
from vaulterm.transport.ssh import link as link_module
from vaulterm.transport.ssh import link as links_module
from vaulterm.transport.ssh import login

client, start_sshd, sshd, proxy = linking.client, linking.start_sshd, linking.sshd, linking.proxy


@pytest.fixture(autouse=True)
def brisk(monkeypatch):
    monkeypatch.setattr(link_module, "LINGER", 0.05)
    monkeypatch.setattr(link_module, "BACKOFF", (0.02,))


def states_of(link):
    states = []
    link.changed.connect(lambda: states[-1:] == [link.state] or states.append(link.state))
    return states


async def test_callers_share_one_login(client, sshd):
    link = client.held(sshd.host())
    states = states_of(link)
    connections = await asyncio.gather(*(link.connection() for _ in range(5)))
    assert (len(set(connections)), sshd.logins(), states) == (1, 1, ["connecting", "connected"])


@builtin_only
async def test_the_cheapest_cipher_is_used_with_no_compression(client, sshd):
    info = (await client.held(sshd.host()).connection()).get_extra_info
    assert (info("send_cipher"), info("send_compression")) == ("aes128-gcm@openssh.com", "none")


async def test_one_caller_leaving_does_not_end_the_login_of_another(client, sshd):
    link = client.links.link(sshd.host())
    leaving, staying = (asyncio.create_task(link.connection()) for _ in range(2))
    await until(lambda: link.state != "idle")
    leaving.cancel()
    assert not (await staying).is_closed()


async def test_the_last_release_closes_it(client, sshd):
    link = client.links.link(sshd.host())
    first, second = link.hold(), link.hold()
    connection = await link.connection()
    first()
    first()
    second()
    third = link.hold()  # within the linger
    assert await link.connection() is connection
    third()
    await connection.wait_closed()
    assert link.state == "idle"
    await until(lambda: not sshd.processes())


@builtin_only
async def test_releasing_during_a_question_gives_up_the_login(client, sshd):
    client.prompter.ready.clear()
    link = client.links.link(sshd.host(known_hosts_files=()))
    release = link.hold()
    waiting = asyncio.create_task(link.connection())
    await until(lambda: client.prompter.host_key_questions)
    release()
    with pytest.raises(ConnectError):
        await waiting
    assert link.state == "idle"


@builtin_only
async def test_a_failed_first_attempt_is_tried_again_only_when_asked(client, sshd, proxy):
    host = sshd.host(port=proxy.port)
    proxy.refuse()
    assert await client.failure(host) == f"127.0.0.1:{proxy.port} refused the connection."
    assert client.links.find("web").state == "failed"
    proxy.restore()
    assert await client.run(host) == "in"


async def test_a_cut_link_reconnects_through_refusals(client, sshd, proxy):
    link = client.held(sshd.host(port=proxy.port))
    old = await link.connection()
    states = states_of(link)
    proxy.refuse()
    proxy.cut()
    await old.wait_closed()
    waiting = asyncio.create_task(link.connection())
    await until(lambda: "refused" in link.problem)
    proxy.restore()
    assert await waiting is not old
    assert (states, link.problem) == (["reconnecting", "connected"], None)


async def test_a_silent_link_is_noticed_by_keepalive(client, sshd, proxy):
    link = client.held(sshd.host(port=proxy.port, server_alive_interval=0.2))
    await (await link.connection()).create_process("cat")
    proxy.stall()
    await until(lambda: link.state == "reconnecting")
    assert link.problem == "web stopped answering."
    proxy.restore()
    assert await client.run(link.host) == "in"


async def test_waking_from_sleep_tests_the_link_at_once(client, sshd, proxy, monkeypatch):
    monkeypatch.setattr(links_module, "SLEEP_CHECK_INTERVAL", 0.02)
    monkeypatch.setattr(login, "URGENT_KEEPALIVE_INTERVAL", 0.05)
    link = client.held(sshd.host(port=proxy.port, server_alive_interval=3600))
    await link.connection()
    proxy.stall()
    monkeypatch.setattr(links_module, "time", types.SimpleNamespace(time=lambda: time.time() + 600))
    await until(lambda: link.state == "reconnecting")


async def test_retry_now_cuts_the_backoff_short(client, sshd, proxy, monkeypatch):
    monkeypatch.setattr(link_module, "BACKOFF", (3600,))
    link = client.held(sshd.host(port=proxy.port))
    await link.connection()
    proxy.cut()
    await until(lambda: link.state == "reconnecting")
    link.retry_now()
    await until(lambda: link.state == "connected")


async def test_reconnection_stops_when_it_cannot_help(client, sshd, proxy):
    link = client.held(sshd.host(port=proxy.port))
    await link.connection()
    (sshd.folder / "authorized_keys").write_text("")
    proxy.cut()
    await until(lambda: link.state == "failed")
    assert re.search("Login to web|Permission denied", link.problem)
    assert proxy.accepted == 2


async def test_one_session_a_connection_is_got_round_by_an_extra_one(client, start_sshd):
    server = start_sshd(options={"MaxSessions": 1})
    link = client.held(server.host())
    await (await link.connection()).create_process("cat")
    extra = await link.extra_connection()
    assert (await extra.run("echo more")).stdout == "more\n"
    await client.links.close()
    assert extra.is_closed()
    with pytest.raises(ConnectError, match="was closed"):
        await link.connection()


async def test_saving_a_quick_connection_keeps_it(client, sshd):
    link = client.held(sshd.host(name="me@there", source="quick"))
    await link.connection()
    client.links.rename("me@there", replace(link.host, name="web"))
    assert (client.links.find("me@there"), client.links.find("web")) == (None, link)
    assert await client.run(link.host) == "in"
    assert sshd.logins() == 1


@pytest.mark.parametrize("during_login", [False, True])
async def test_a_renamed_host_is_lost_under_its_new_name(client, sshd, proxy, during_login):
    link = client.held(sshd.host(port=proxy.port))
    proxy.stall()
    logging_in = asyncio.create_task(link.connection())
    await until(lambda: link.chooser)
    proxy.restore()
    if not during_login:
        await logging_in
    client.links.rename("web", replace(link.host, name="www", user="edited"))
    await logging_in
    assert (link.login.host.name, link.login.host.user) == ("www", sshd.user)
    problems = []
    link.changed.connect(lambda: problems.append(link.problem))
    proxy.cut()
    await until(lambda: problems)
    assert problems[0] == "The connection to www was lost."


async def test_a_failing_subscriber_harms_no_one(client, sshd, caplog):
    client.links.link(sshd.host()).changed.connect(lambda: 1 / 0)
    assert await client.run(sshd.host()) == "in"
    assert "ZeroDivisionError" in caplog.text
    caplog.clear()


def test_importing_is_light_and_silent():
    program = (
        "import sys, vaulterm.transport.tunnels.tunnel; assert 'asyncssh' not in sys.modules;"
        "import vaulterm.transport.doctor.login"
    )
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")


async def test_a_patient_holder_outwaits_a_failed_first_attempt(client, sshd, proxy):
    proxy.refuse()
    link = client.links.link(sshd.host(port=proxy.port))
    link.hold(retry_first_login=True)
    connecting = asyncio.create_task(link.connection())
    await until(lambda: link.state == "reconnecting")
    proxy.restore()
    assert (await (await connecting).run("echo in")).stdout == "in\n"
