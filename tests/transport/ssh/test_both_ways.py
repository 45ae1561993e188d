"""What runs over a login, whoever made it. VAULTERM_TEST_LOGIN=openssh runs the rest that way."""

import asyncio
import contextlib
import os
import subprocess
import sys

import pytest
from msgspec.structs import replace

from tests.support import linking, openssh, shell_fixtures
from tests.support.openssh import SshConfig, way
from tests.support.programs import require
from tests.support.prompter import MemorySecrets, ScriptedPrompter
from tests.support.sshd import free_port, make_key, public_key
from tests.support.waiting import until
from vaulterm.transport.doctor.login import diagnose
from vaulterm.transport.tunnels.tunnel import Tunnels

client, start_sshd, sshd, proxy = linking.client, linking.start_sshd, linking.sshd, linking.proxy
agent, sockets, shells = openssh.agent, openssh.sockets, shell_fixtures.shells

X11_COOKIE = "00112233445566778899aabbccddeeff"
X11_CLIENT = """
import os, socket, subprocess
display = os.environ["DISPLAY"]
cookie = bytes.fromhex(subprocess.getoutput(f"xauth list {display}").split()[-1])
server = socket.create_connection(("127.0.0.1", 6000 + int(float(display.split(":")[1]))))
server.send(b"B\\0\\0\\x0b\\0\\0\\0\\x12\\0\\x10\\0\\0MIT-MAGIC-COOKIE-1\\0\\0" + cookie)
print("X says", server.recv(99).hex())
"""


@pytest.fixture(params=["builtin", "openssh"])
def login(request):
    return request.param


@pytest.fixture
def host_with(sshd, login):
    async def resolve(*lines):
        return replace(await SshConfig(sshd, *lines).host(), login=login)

    return resolve


async def shout(reader, writer):
    writer.write((await reader.read()).upper())
    writer.close()


async def ask(place):
    opening = (
        asyncio.open_connection("127.0.0.1", place)
        if isinstance(place, int)
        else asyncio.open_unix_connection(place)
    )
    reader, writer = await opening
    with contextlib.closing(writer):
        writer.write(b"hello")
        writer.write_eof()
        return await reader.read()


async def test_every_kind_of_forward_in_the_config(client, host_with, sockets, login):
    path, ports = sockets / "the service", [free_port() for _ in range(4)]
    async with await asyncio.start_unix_server(shout, path), linking.tcp_server(shout) as port:
        forwards = [
            (keyword, listen, to)
            for keyword in ("LocalForward", "RemoteForward")
            for to in (f'"{path}"', f"127.0.0.1:{port}")
            for listen in (ports.pop(), sockets / f"{keyword}{len(ports)}")
        ]
        host = await host_with(*(" ".join(map(str, forward)) for forward in forwards))
        tunnels = Tunnels(client.machines)
        for spec in host.tunnels:
            await tunnels.start(host, spec).wait_listening()
        assert [await ask(listen) for _, listen, _ in forwards] == [b"HELLO"] * 8
        assert (len(host.tunnels), way(client.links.link(host))) == (8, login)
        assert forwards[1][1].stat().st_mode & 0o777 == 0o600
        await tunnels.close()
    assert not forwards[1][1].exists()


async def test_a_kept_pane_is_named_and_comes_back(shells, sshd, proxy, login):
    require("tmux")
    shell = await shells.open(sshd.host(login=login, port=proxy.port, keep_session=True))
    pid = await shell.ask("$$")
    proxy.cut()
    await shell.until(lambda: shell.state.resumed)
    assert await shell.ask("$$") == pid
    shell.type("sleep 55")
    await shell.running("sleep", "55")


async def test_with_no_session_a_pane_only_holds_the_login(shells, sshd, host_with):
    sshd.options["MaxSessions"] = 0
    sshd.restart()
    shell = await shells.open(host := await host_with("SessionType none"))
    await shell.shows("No shell was asked for")
    shells.links.link(host).login.connection.abort()
    await shell.until(lambda: sshd.logins() == 2 and shell.state.connection == "connected")
    shell.session.write(b"\x03")
    assert (await shell.becomes("closed")).exit_code == 0


async def test_the_named_agent_is_forwarded(client, host_with, agent, tmp_path, monkeypatch):
    agent(key := make_key(tmp_path / "forwarded"))
    path = os.environ["SSH_AUTH_SOCK"]
    monkeypatch.delenv("SSH_AUTH_SOCK")
    host = await host_with(f"ForwardAgent {path}")
    assert public_key(key) in await client.run(host, "ssh-add -L")


async def test_x11_reaches_this_display_with_its_real_cookie(
    shells, sshd, host_with, tmp_path, monkeypatch
):
    async def display(reader, writer):
        writer.write((await reader.readexactly(48))[-16:])

    sshd.options["X11Forwarding"] = "yes"
    sshd.restart()
    (sshd.home / "x.py").write_text(X11_CLIENT)
    async with linking.tcp_server(display) as port:
        monkeypatch.setenv("DISPLAY", f"127.0.0.1:{port - 6000}")
        monkeypatch.setenv("XAUTHORITY", str(tmp_path / "xauthority"))
        command = [require("xauth"), "add", os.environ["DISPLAY"], ".", X11_COOKIE]
        subprocess.run(command, check=True, capture_output=True)
        lines = ("ForwardX11 yes", "ForwardX11Trusted yes", f"XAuthLocation {command[0]}")
        shell = await shells.open(await host_with(*lines))
        shell.type(f"{sys.executable} -IS x.py")
        await shell.shows(f"X says {X11_COOKIE}")


async def test_a_rotated_host_key_is_followed(client, sshd, host_with, tmp_path):
    old, new = sshd.host_key_file, make_key(tmp_path / "new", kind="ecdsa")
    others = f"# mine\r\nother {public_key(sshd.key_file)} note\n"
    sshd.known_hosts_file.write_text(f"{others}[127.0.0.1]:{sshd.port} {public_key(old)}\n")
    host = await host_with("UpdateHostKeys yes", "HashKnownHosts yes")

    def on_file():
        return [key for key in (old, new) if public_key(key) in sshd.known_hosts_file.read_text()]

    for keys in ([old, new], [new]):
        sshd.options["HostKey"] = keys
        sshd.restart()
        assert await client.run(replace(host, name=f"with {len(keys)}")) == "in"
        await until(lambda: on_file() == keys)  # noqa: B023
    assert sshd.known_hosts_file.read_bytes().startswith(b"# mine")
    assert f"other {public_key(sshd.key_file)} note\n" in sshd.known_hosts_file.read_text()


async def test_an_unlocked_key_is_added_to_the_agent(client, sshd, host_with, agent, tmp_path):
    key = make_key(tmp_path / "locked", passphrase="sesame")
    sshd.authorize(public_key(key))
    client.prompter.answers = ["sesame"]
    await client.run(await host_with(f"IdentityFile {key}", "AddKeysToAgent 1h"))
    assert agent("-L").split()[:2] == public_key(key).split()


async def test_doctor_names_each_option_and_the_way(host_with, login):
    require("tmux")
    host = await host_with("Compression yes", "ConnectionAttempts 2", "EscapeChar %")
    findings = [each async for each in diagnose(host, ScriptedPrompter(), MemorySecrets())]
    options = [(each.outcome, each.detail) for each in findings if each.step == "ssh config"]
    assert [outcome for outcome, _ in options] == [
        "ok",
        "ok" if login == "openssh" else "warn",
        "warn",
    ]
    for name, (_, detail) in zip(
        ("Compression", "ConnectionAttempts", "EscapeChar"), options, strict=True
    ):
        assert name in detail
    steps = {each.step: each for each in findings}
    assert steps["Login method"].detail.startswith("OpenSSH" if login == "openssh" else "Built in")
    features = ("Second channel", "Pane marker", "Forwarding", "Remote forwarding", "SFTP")
    assert {steps[step].outcome for step in features} == {"ok"}
