"""What only an SSH host can do to a command: odd shells, session limits and lost links."""

import asyncio
import contextlib
import os
import signal

import psutil
import pytest

from tests.support.hubs import is_running
from tests.support.linking import client, proxy, sshd, start_sshd
from tests.support.proxy import FaultyProxy
from tests.support.shells import named
from tests.support.waiting import until
from tests.transport.machines.test_contract import AWKWARD, sh
from vaulterm.transport.errors import MachineError, MachineUnreachable, NoFreeSession
from vaulterm.transport.machines.ssh import SshMachine

__all__ = ["client", "proxy", "sshd", "start_sshd"]


@pytest.mark.parametrize("shell", ["zsh", "fish", "tcsh", "dash", "busybox"])
async def test_any_login_shell_passes_words_and_input_on(client, start_sshd, shell):
    machine = SshMachine(client.held(start_sshd(shell=shell).host()))
    done = await machine.run(sh('printf "%s\\0" "$@"; cat; exit 2', *AWKWARD), stdin=b"\0\xff\n")
    assert (done.status, done.text.split("\0")) == (2, [*AWKWARD, "", "\udcff\n"])


async def test_noise_and_jobs_from_start_up_files_are_left_out(client, start_sshd):
    sshd = start_sshd(shell="zsh")
    job = "sleep 600 & echo $! >>~/jobs"
    (sshd.home / ".zshenv").write_text(f"printf 'Hi\\036'; echo Oh >&2; cd /; {job}\n")
    machine = SshMachine(client.held(sshd.host()))
    try:
        assert await machine.run(["pwd"]) == (0, f"{sshd.home}\n".encode(), b"")
    finally:
        for pid in (sshd.home / "jobs").read_text().split():
            os.kill(int(pid), signal.SIGKILL)


@pytest.mark.parametrize("other", ["sh", "true"])
async def test_what_takes_the_commands_place_is_named_and_gets_no_input(client, start_sshd, other):
    sshd = start_sshd(shell="zsh")
    (sshd.home / ".zshenv").write_text(f"exec {other}\n")
    machine = SshMachine(client.held(sshd.host()))
    with pytest.raises(MachineError, match="starts another shell"):
        await machine.run(["cat"], stdin=f"touch {sshd.home}/ran\n".encode())
    assert not (sshd.home / "ran").exists()


async def test_a_lost_link_is_no_failure_and_ends_the_command(client, sshd, proxy):
    machine = SshMachine(client.held(sshd.host(port=proxy.port)))
    async with machine.stream(sh("echo $$; exec sleep 600")) as command:
        process = psutil.Process(int(await anext(command)))
        proxy.refuse()
        proxy.cut()
        with pytest.raises(MachineUnreachable, match="was lost"):
            await anext(command)
    with pytest.raises(MachineUnreachable):
        await machine.run(["true"])
    await until(lambda: not is_running(process))


async def test_background_work_never_logs_in_and_other_work_does_once(client, start_sshd):
    sshd = start_sshd(options={"MaxSessions": 2})
    machine = SshMachine(client.held(sshd.host()))
    with pytest.raises(MachineUnreachable):
        await machine.run(["true"], log_in=False)
    async with contextlib.AsyncExitStack() as terminals:
        for _ in range(2):
            await terminals.enter_async_context(machine.open_terminal(["cat"], (80, 24), len))
        with pytest.raises(NoFreeSession):
            await machine.run(["true"], log_in=False)
        assert sshd.logins() == 1
        results = await asyncio.gather(*(machine.run(["true"]) for _ in range(6)))
        assert all(each.ok for each in results)
        assert sshd.logins() == 2


async def test_commands_cancelled_as_they_open_leave_no_session_taken(client, start_sshd):
    sshd = start_sshd(options={"MaxSessions": 2})
    machine = SshMachine(client.held(sshd.host()))
    await machine.run(["true"])
    for turns in range(1, 12):
        running = asyncio.create_task(machine.run(["sleep", "600"], log_in=False))
        for _ in range(turns):
            await asyncio.sleep(0)
        running.cancel()
        await asyncio.wait([running])
    assert (await machine.run(["true"], log_in=False)).ok


async def test_a_server_that_refuses_all_sessions_costs_each_command_one_login(client, start_sshd):
    sshd = start_sshd(options={"MaxSessions": 0})
    machine = SshMachine(client.held(sshd.host()))
    commands = asyncio.gather(*(machine.run(["true"]) for _ in range(3)), return_exceptions=True)
    await until(lambda: commands.done() or sshd.logins() > 4)
    assert sshd.logins() <= 4
    assert all("refuses a session" in str(error) for error in await commands)


async def test_sftp_cancelled_as_it_opens_leaves_no_session_taken(client, start_sshd):
    sshd = start_sshd(options={"MaxSessions": 1})
    with FaultyProxy(sshd.port, delay=0.2) as proxy:
        machine = SshMachine(client.held(sshd.host(port=proxy.port)))
        await machine.log_in()
        opening = asyncio.create_task(machine.connect_disk())
        await until(lambda: named(sshd, "sftp-server"))
        opening.cancel()
        await asyncio.wait([opening])
        assert opening.cancelled()
        await until(lambda: not named(sshd, "sftp-server"))
        assert (await machine.run(["true"])).ok
