"""Servers as they are: not OpenSSH, or with start-up files that get in the way."""

import pytest

from tests.support.accounts import throwaway_account
from tests.support.programs import require
from tests.support.prompter import MemorySecrets, ScriptedPrompter
from tests.support.sshd import Sshd
from tests.support.tailscale import tailscale_sshd
from vaulterm.transport.doctor.login import diagnose


@pytest.fixture
def account():
    with throwaway_account() as made:
        yield made


async def examine(host):
    findings = diagnose(host, ScriptedPrompter(), MemorySecrets())
    return {finding.step: finding async for finding in findings}


@pytest.mark.parametrize("folder", [None, "/usr"], ids=["under login", "under su"])
async def test_tailscale_s_shells_have_job_control(shells, tmp_path, folder):
    require("script")
    with tailscale_sshd(tmp_path) as sshd:
        shell = await shells.open(sshd.host(), cwd=folder)
        assert await shell.ask("$PWD $SHELL") == f"{folder or sshd.account.home} {require('bash')}"
        for key, status in ((b"\x03", "130"), (b"\x1a", "148")):
            shell.type(f"sleep {status}")
            report = await shell.running("sleep", status)
            assert report.shell.argv[0].endswith("bash")
            shell.session.write(key)
            await shell.report(lambda report: not report.foreground)
            assert await shell.ask("$?") == status
        shell.session.resize(99, 33)
        assert await shell.ask("$(until stty size | grep 33; do sleep .1; done)") == "33 99"
        shell.type("kill -9 %1; exit 7; exit 7")
        shell.type("exit 7")
        await shell.becomes("closed")


async def test_an_unguarded_exec_gives_a_shell_and_takes_the_blame(shells, tmp_path, account):
    require("tmux")
    (account.home / ".local/share/fish/generated_completions").mkdir(parents=True)
    (account.home / ".bashrc").write_text(f"exec {require('fish')} --no-config\n")
    (account.home / ".profile").write_text(". ~/.bashrc\n")
    with Sshd(tmp_path, account=account) as sshd:
        shell = await shells.open(host := sshd.host(keep_session=True))
        assert await shell.ask("(count a b)") == "2"
        assert "not kept" in shell.notes[0] and "~/.bashrc" in shell.notes[0]
        findings = await examine(host)
        assert all("~/.bashrc" in findings[step].detail for step in ("Processes", "SFTP"))


async def test_a_start_up_file_that_prints_costs_only_sftp(shells, tmp_path, account):
    require("tmux")
    (account.home / ".bashrc").write_text("echo Good morning\n")
    with Sshd(tmp_path, account=account) as sshd:
        shell = await shells.open(host := sshd.host(keep_session=True))
        shell.type("sleep 44")
        await shell.running("sleep", "44")
        assert shell.session.kept_id
        assert 'such as ~/.bashrc, prints "Good morning"' in (await examine(host))["SFTP"].detail
