import asyncio
import base64
import contextlib
import re
import sys
import urllib.request
from pathlib import Path

import psutil
import pytest
from msgspec.structs import replace

from tests.support import linking
from tests.support.sshd import free_port, make_key
from tests.support.waiting import until
from vaulterm.config.hosts.store import HostStore
from vaulterm.config.models import TunnelSpec
from vaulterm.config.settings import SettingsStore
from vaulterm.demo.setup import demo_setup
from vaulterm.smart.programs.catalog import Catalog
from vaulterm.transport.files.copier import Copier
from vaulterm.transport.files.local import LocalDisk
from vaulterm.transport.files.plan import TransferPlan
from vaulterm.transport.files.remote import RemoteDisk
from vaulterm.transport.ssh.adapter import asyncssh
from vaulterm.transport.tunnels.tunnel import Tunnels

client = linking.client

SGR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


@pytest.fixture
async def stage():
    async with demo_setup() as running:
        yield running


async def demo_host(stage):
    return await HostStore(stage.paths).resolve("demo")


class Terminal(asyncssh.SSHClientSession):
    text = ""

    def data_received(self, data, datatype):
        self.text += SGR.sub("", data)

    async def shows(self, pattern):
        return await until(lambda: re.search(pattern, self.text), lambda: self.text)


async def open_terminal(client, stage, command=None, **options):
    connection = await client.held(await demo_host(stage)).connection()
    return await connection.create_session(
        Terminal, command, term_type="xterm-256color", term_size=(80, 24), **options
    )


def alive(pid):
    with contextlib.suppress(psutil.Error):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


async def test_the_web_app_loads_through_a_tunnel(client, stage, home):
    channel, terminal = await open_terminal(client, stage)
    await terminal.shows(r"~/app/web \$ $")
    assert "./dev" in terminal.text
    assert max(map(len, terminal.text.splitlines())) < 76
    channel.write("./dev\r")
    port = (await terminal.shows(r"http://localhost:(\d+)/"))[1]
    tunnels, host = Tunnels(client.machines), await demo_host(stage)
    spec = TunnelSpec("Web", "local", free_port(), f"localhost:{port}")
    await tunnels.start(host, spec).wait_listening()
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    page = await asyncio.to_thread(lambda: direct.open(f"http://localhost:{spec.listen}/").read())
    assert f"localhost:{spec.listen}" in page.decode()
    await terminal.shows("GET / 200")
    await tunnels.close()
    channel.write("\x03")
    await terminal.shows(r"200[\s\S]*\$ $")
    assert host.shell_integration
    assert list(home.iterdir()) == []


async def test_shells_get_variables_sizes_and_an_exit_status(client, stage):
    channel, terminal = await open_terminal(client, stage, env={"LC_VAULTERM_PANE": "p1"})
    await terminal.shows(r"\$ $")
    channel.change_terminal_size(100, 30)
    channel.write("echo $LC_VAULTERM_PANE $HOME $(stty size); exit 3\r")
    await channel.wait_closed()
    assert f"p1 {stage.home} 30 100" in terminal.text
    assert channel.get_exit_status() == 3


async def test_commands_signals_and_sftp_work(client, stage, tmp_path):
    link = client.held(await demo_host(stage))
    connection = await link.connection()
    result = await connection.run("cat; echo oops >&2", input="x" * 300_000)
    assert (result.stdout, result.stderr) == ("x" * 300_000, "oops\n")
    sleeper = await connection.create_process("exec sleep 600")
    sleeper.send_signal("TERM")
    assert (await sleeper.wait()).exit_signal[0] == "TERM"
    remote = await RemoteDisk.connect(client.machines.for_link(link))
    for text in ("a new file", "replaced"):
        (tmp_path / "note").write_text(text)
        await Copier(
            await TransferPlan.make(LocalDisk(), [f"{tmp_path}/note"], remote, remote.home)
        ).run()
        assert (stage.home / "note").read_text() == text


async def test_only_its_key_and_only_loopback_are_accepted(client, stage, tmp_path):
    host = await demo_host(stage)
    other = (str(make_key(tmp_path / "other")),)
    stranger = replace(host, name="stranger", identity_files=other)
    assert "did not accept the key" in await client.failure(stranger)
    assert client.prompts == []
    connection = await client.held(host).connection()
    # Outside the server's list, yet harmless should the guard ever fail.
    async with linking.tcp_server(lambda *_: asyncio.sleep(0), "127.0.0.2") as port:
        with pytest.raises(asyncssh.ChannelOpenError, match="only to loopback"):
            await connection.open_connection("127.0.0.2", port)
    with pytest.raises(asyncssh.ChannelListenError):
        await connection.start_server(lambda *_: None, "127.0.0.2", 0)


@pytest.mark.parametrize(("keys", "writes"), [("1", True), ("x\x1b[B\x1bOB\r", False)])
async def test_the_stand_in_asks_and_acts_on_the_answer(client, stage, keys, writes):
    (program,) = stage.agent_command
    channel, terminal = await open_terminal(client, stage, f"'{program}' --seconds 0.3")
    blocked = await terminal.shows(r"7501;state=blocked:app=demo-agent:.*msg=(.*?)\x1b")
    assert base64.b64decode(blocked[1]).decode() in terminal.text
    assert "❯ 1. Yes" in terminal.text
    assert "not a real agent" in terminal.text
    channel.write(keys)
    await terminal.shows("state=done")
    assert (stage.home / "app/web/NOTES.md").exists() is writes
    channel.write("\r")
    await channel.wait_closed()
    assert channel.get_exit_status() == 0


async def test_its_files_are_valid_and_name_the_stand_in(stage):
    settings = SettingsStore(stage.paths)
    settings.load()
    assert settings.error is None
    catalog = Catalog(agents_file=stage.paths.agents_file)
    assert catalog.agents["demo-agent"] == "Stand-in agent"


async def test_nothing_is_left_behind(client):
    async with demo_setup() as stage:
        detach = "import os, time; os.fork() and os._exit(0); os.setsid(); print(os.getpid())"
        channel, terminal = await open_terminal(client, stage)
        channel.write(f"python3 -uc '{detach}; time.sleep(600)' | cat\r")
        pid = int((await terminal.shows(r"(?m)^\r?(\d+)\r$"))[1])
        assert alive(pid)
    assert not stage.paths.config_dir.exists()
    await until(lambda: not alive(pid))


async def test_nothing_is_left_when_the_app_is_killed():
    program = """
import asyncio
from vaulterm.demo.setup import demo_setup
async def main():
    async with demo_setup() as stage:
        print(stage.paths.config_dir, flush=True)
        await asyncio.Event().wait()
asyncio.run(main())
"""
    app = await asyncio.create_subprocess_exec(
        sys.executable, "-c", program, stdout=asyncio.subprocess.PIPE
    )
    folder = Path((await app.stdout.readline()).decode().strip())
    (server,) = psutil.Process(app.pid).children()
    assert (folder / "hosts.yaml").exists()
    app.kill()
    await app.wait()
    await until(lambda: not folder.exists() and not alive(server.pid))
