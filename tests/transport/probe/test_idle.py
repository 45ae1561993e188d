"""A shell that has not run is left out of the probe's looks, and no change is missed for that."""

import os
import signal
from pathlib import Path

import pytest

from tests.support.programs import require
from tests.support.waiting import until
from vaulterm.smart.events import ProcessReport
from vaulterm.transport.probe import scan

pytestmark = pytest.mark.skipif(
    not Path("/proc/self/schedstat").exists(), reason="the kernel tells no run times"
)


@pytest.fixture(params=["local", "remote"])
async def shell(request, shells, monkeypatch):
    monkeypatch.setattr(scan, "SETTLING_SECONDS", 0.1)
    monkeypatch.setattr(scan, "FULL_SCAN_SECONDS", 1e9)
    monkeypatch.setenv("SHELL", require("bash"))
    host = request.getfixturevalue("sshd").host() if request.param == "remote" else None
    return await shells.open(host)


@pytest.fixture
def becomes_idle(shell, monkeypatch):
    left_out, select = [], scan.IdleShells.select

    def recording(*arguments):
        left_out.append(select(*arguments))
        return left_out[-1]

    async def wait():
        left_out.clear()
        await until(lambda: left_out and left_out[-1])
        count, looks = len(shell.reports), len(left_out)
        await until(lambda: len(left_out) > looks)
        assert len(shell.reports) == count
        return [each for each in shell.reports if isinstance(each, ProcessReport)][-1]

    monkeypatch.setattr(scan.IdleShells, "select", recording)
    return wait


async def test_silent_changes_and_unechoed_keys_bring_reports_again(shell, becomes_idle):
    shell.type("stty -echo; sleep 600 &")
    await shell.report(lambda report: report.jobs)
    [job] = (await becomes_idle()).background
    os.kill(job, signal.SIGKILL)
    await until(lambda: not shell.reports[-1].background)

    last = await becomes_idle()
    shell.session.write(b"x")
    await until(lambda: shell.reports[-1].asked_at > last.asked_at)


async def test_an_idle_shell_still_gets_its_regular_full_scan(shell, becomes_idle, monkeypatch):
    last = await becomes_idle()
    monkeypatch.setattr(scan, "FULL_SCAN_SECONDS", 2.0)
    await until(lambda: shell.reports[-1].asked_at > last.asked_at)
