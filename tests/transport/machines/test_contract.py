"""What every Machine must do. A new kind joins by adding its opener to KINDS.

Files and processes are made and looked at through the machine, so it may have its own, as a
container does. It shares only the test's loopback.
"""

import asyncio
import contextlib
import random
import socket

import pytest

from tests.support.containers import podman_store  # noqa: F401
from tests.support.linking import new_client, tcp_server
from tests.support.sshd import Sshd
from tests.support.waiting import PATIENCE, until
from vaulterm.config.models import Host
from vaulterm.transport.containers.machine import ContainerMachine
from vaulterm.transport.errors import CommandTimeout, FolderUnusable, MachineError, PortUnreachable
from vaulterm.transport.machines.local import LocalMachine
from vaulterm.transport.machines.machine import PortProtocol
from vaulterm.transport.machines.ssh import SshMachine

AWKWARD = ["", "a b", "it's", '"$(id)"', "`id`;!!", "\\n\\", "two\nlines\n", "-n", "é\udcff", "--"]


@contextlib.asynccontextmanager
async def this_computer(*_):
    yield LocalMachine()


@contextlib.asynccontextmanager
async def ssh_host(folder, _):
    with Sshd(folder) as sshd:
        async with new_client() as client:
            yield SshMachine(client.held(sshd.host()))


@pytest.fixture(scope="module")
def box(podman_store):  # noqa: F811
    podman_store.start("box", "--network", "host")
    return podman_store


@contextlib.asynccontextmanager
async def container(_, request):
    request.getfixturevalue("monkeypatch").setenv("PATH", request.getfixturevalue("box").path)
    yield ContainerMachine(Host("box", "", "", container="box", runtime="podman"), LocalMachine())


KINDS = [this_computer, ssh_host, container]


@pytest.fixture(params=KINDS)
async def machine(request, tmp_path):
    async with request.param(tmp_path, request) as opened:
        yield opened
        await opened.close()


def sh(script, *arguments):
    return ["sh", "-c", script, "sh", *map(str, arguments)]


@pytest.fixture
async def folder(machine, tmp_path):
    """An empty folder on the machine."""
    path = str(tmp_path / "folder")
    assert (await machine.run(["mkdir", "-p", path])).ok
    return path


async def is_gone(machine, pid):
    stat = await machine.run(["cat", f"/proc/{pid}/stat"])
    return not stat.ok or b") Z " in stat.stdout


async def test_a_command_gives_its_output_errors_and_status(machine):
    assert await machine.run(sh("printf out; printf err >&2; exit 3")) == (3, b"out", b"err")
    assert await machine.run(["true"]) == (0, b"", b"")
    assert await machine.run(sh("kill -9 $$")) == (137, b"", b"")
    missing = await machine.run(["no-such-program"])
    assert missing.status == 127
    assert b"no-such-program" in missing.stderr


async def test_arguments_variables_and_folders_stay_text(machine, folder):
    assert (await machine.run(["printf", "%s\\0", *AWKWARD])).text.split("\0")[:-1] == AWKWARD
    name = "".join(AWKWARD)
    assert (await machine.run(["mkdir", "--", name], folder=folder)).ok
    done = await machine.run(
        sh('printf %s "$WORD"; pwd'), folder=f"{folder}/{name}", variables={"WORD": name}
    )
    assert done.text == f"{name}{folder}/{name}\n"
    assert (await machine.run(sh('[ "$PWD" = "$HOME" ]'))).ok
    with pytest.raises(MachineError, match="NUL"):
        await machine.run(["rm", "a\0b"])
    with pytest.raises(MachineError, match="half of a Unicode"):
        await machine.run(["rm", "a\ud83d"])


async def test_nothing_runs_if_the_folder_is_missing(machine, folder):
    with pytest.raises(FolderUnusable, match="gone"):
        await machine.run(["touch", f"{folder}/ran"], folder=f"{folder}/gone")
    assert await machine.run(["ls", "-A", folder]) == (0, b"", b"")


async def test_input_arrives_whole_and_then_ends(machine):
    for data in (b"", b"\n\n", b"\\c\\0001\x001\x1e", random.Random(1).randbytes(3 << 20)):
        assert await machine.run(["cat"], stdin=data) == (0, data, b"")
    assert (await machine.run(["true"], stdin=b"x" * (1 << 20))).ok


async def test_output_is_bounded(machine):
    flood = await machine.run(["yes"], max_bytes=1000)
    assert (flood.stdout, flood.status, flood.ok) == (b"y\n" * 500, None, False)
    assert (await machine.run(["printf", "abc"], max_bytes=3)).ok
    noisy = await machine.run(sh("yes | head -c 1000000 >&2; echo why >&2"))
    assert len(noisy.stderr) == 64 << 10
    assert noisy.stderr.endswith(b"why\n")


@pytest.mark.parametrize("ending", ["left", "cancelled", "timed out", "ignores TERM"])
async def test_a_command_and_its_children_end_with_their_reader(machine, ending):
    script = "trap '' TERM; " * (ending == "ignores TERM") + "sleep 600 & echo $$ $!; wait"
    pids = []

    async def read():
        async with machine.stream(sh(script), stdin=b"unread" * 50_000, seconds=None) as command:
            async for data in command:
                pids.extend(map(int, data.split()))
                if ending == "timed out":
                    command.time_out(1)
                elif ending != "cancelled":
                    break

    reading = asyncio.create_task(read())
    await until(lambda: pids)
    if ending == "cancelled":
        reading.cancel()
    await asyncio.gather(reading, return_exceptions=True)
    async with asyncio.timeout(PATIENCE):
        while pids := [pid for pid in pids if not await is_gone(machine, pid)]:
            await asyncio.sleep(0.1)


async def test_time_is_bounded(machine):
    await machine.run(["true"])
    with pytest.raises(CommandTimeout, match=r"sleep on .* within 1 seconds"):
        await machine.run(["sleep", "600"], seconds=1)


async def test_a_job_left_in_the_background_neither_delays_the_result_nor_is_ended(machine):
    pid = int((await machine.run(sh("sleep 600 & echo $!"))).stdout)
    await machine.run(["true"])
    assert not await is_gone(machine, pid)
    await machine.run(sh('kill "$1"', pid))


async def test_more_commands_at_once_than_a_server_has_sessions(machine):
    results = await asyncio.gather(*(machine.run(["echo", str(n)]) for n in range(25)))
    assert [int(each.stdout) for each in results] == list(range(25))


async def test_a_terminal_has_a_size_takes_keys_and_gives_a_status(machine, folder):
    output = bytearray()
    # A container's runtime passes a new size on by another way than the keys, so it may come later.
    resized = 'while [ "$(stty size)" = "30 90" ]; do sleep 0.05; done'
    async with machine.open_terminal(
        sh(f'stty size; read -r line; {resized}; stty size; echo "$line $WORD $PWD"; exit 4'),
        (90, 30),
        output.extend,
        folder=folder,
        variables={"WORD": "there"},
    ) as terminal:
        await until(lambda: b"30 90" in output)
        terminal.resize(70, 20)
        terminal.write(b"hello\r")
        assert (await terminal.wait()).exit_code == 4
    assert f"20 70\r\nhello there {folder}".encode() in output


async def test_a_port_is_reached_or_said_to_be_closed(machine):
    received = bytearray()

    class Greeter(PortProtocol):
        def connection_made(self, transport):
            asyncio.get_running_loop().call_soon(transport.write, b"hello\n")

        def data_received(self, data, datatype=None):
            received.extend(data)

    async def shout(reader, writer):
        writer.write((await reader.readline()).upper())

    await machine.run(["true"])
    async with tcp_server(shout) as port:
        await machine.connect(Greeter, "127.0.0.1", port)
        await until(lambda: received == b"HELLO\n")
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(PortUnreachable, match="refused"):
            await machine.connect(Greeter, *unused.getsockname())


async def test_its_disk_holds_the_files_that_its_commands_see(machine, folder):
    path = f"{folder}/note"
    async with machine.open_disk() as disk, disk.create(path, 0o600) as file:
        await file.write(0, b"written")
    assert (await machine.run(["cat", path])).stdout == b"written"
