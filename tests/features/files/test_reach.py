import asyncio
import os
import subprocess

import pytest

from tests.features.ports.serving import until_probed
from tests.support.app import save_host
from tests.support.clipboard import fill_clipboard
from tests.support.headless import at_prompt, headless, text_of
from tests.support.programs import require
from tests.support.proxy import FaultyProxy
from tests.support.waiting import until
from vaulterm.features.agents.details import DetailReader
from vaulterm.workspace.errors import CommandError

# A real ssh that waits for a greeting, and connects to nothing.
SSH = "ssh -F /dev/null -o 'ProxyCommand=sleep 60' far"
TITLE = r"printf '\033]0;\342\234\263 Claude Code\007'"
HOSTS = pytest.mark.parametrize("host", [["web"], []], ids=["remote", "local"])


@pytest.fixture(autouse=True)
def note(home, sshd):
    (home / "note").write_text("here")
    (sshd.home / "theirs").write_text("first host")
    save_host(sshd)


async def run_in(pane, line, last=("sleep", "60")):
    pane.write(f"{line}\r".encode())
    await until_probed(
        pane, lambda: pane.report and last in [each.argv for each in pane.report.foreground]
    )


def uploads(sshd):
    return list(sshd.home.rglob("note"))


@HOSTS
async def test_nothing_goes_to_the_first_host_for_an_agent_behind_a_second(
    registry, sshd, home, tmp_path, monkeypatch, host
):
    (tmp_path / "claude").write_text(f"{TITLE}; {SSH}; :\n")
    pane = await at_prompt(registry, *host)
    await run_in(pane, f"sh {tmp_path}/claude")
    theirs = f"{sshd.home}/theirs"
    attempts = [("file.attach", "note")]
    if host:
        attempts += [("file.send", "note"), ("file.send", "note", pane.id, str(sshd.home))]
        attempts += [("file.fetch", "theirs"), ("file.fetch", theirs), ("file.edit", theirs)]
    for name, *arguments in attempts:
        with pytest.raises(CommandError, match="another machine, through ssh"):
            await registry.run(name, arguments)
    for name, value in fill_clipboard(tmp_path, {"image/png": b"pixels"}).items():
        monkeypatch.setenv(name, value)
    with pytest.raises(CommandError, match="another machine"):
        await registry.run("pane.paste", [], registry.window)
    assert not uploads(sshd) and not (home / "theirs").exists() and "note" not in text_of(pane)


@HOSTS
async def test_no_path_is_pasted_that_the_program_cannot_read(registry, sshd, tmp_path, host):
    if os.getuid() or subprocess.run([require("unshare"), "-m", "true"]).returncode:
        pytest.skip("needs root, with namespaces")
    for line, why in {
        f"{require('sudo')} -u nobody sleep 60": "runs as nobody",
        f"unshare -m sh -c 'mount -t tmpfs none {tmp_path} && sleep 60'": "sees other files",
    }.items():
        await run_in(await at_prompt(registry, *host), line)
        for name in ("file.attach", "file.send") if host else ("file.attach",):
            with pytest.raises(CommandError, match=why):
                await registry.run(name, ["note"])
    assert not uploads(sshd)


async def test_a_dialog_is_void_once_the_pane_has_gone_on_and_the_next_one_says_so(registry, sshd):
    pane, window = await at_prompt(registry, "web"), registry.window
    notes = []

    async def answer(title, note, fields):
        if not notes:
            await run_in(pane, f"timeout --foreground 50 sh -c {SSH!r}")
        notes.append(note)
        return ["note", "~"]

    window.ask_paths = answer
    with pytest.raises(CommandError, match="Nothing was transferred"):
        await registry.run("file.send", [], window)
    assert not uploads(sshd)
    await registry.run("file.send", [], window)
    assert "another machine" in notes[1] and uploads(sshd)


@pytest.mark.parametrize("command", ["file.fetch", "file.send"])
async def test_a_dialog_that_opened_a_cd_behind_is_asked_again(
    registry, sshd, home, monkeypatch, command
):
    pane, window, notes = await at_prompt(registry, "web"), registry.window, []
    (folder := sshd.home / "next").mkdir()
    (folder / "theirs").write_text("next folder")
    monkeypatch.setattr(pane, "process_report_received", lambda _: None)  # the report is on its way
    monkeypatch.setattr("vaulterm.workspace.commands.context.HOLD_KEYS_SECONDS", 0)
    pane.write(b"cd next; echo $((6*7))x\r")
    await until(lambda: "42x" in text_of(pane))
    assert pane.cwd == str(sshd.home)

    async def answer(title, note, fields):
        notes.append(note)
        return [fields[0].initial or {"Fetch": "theirs", "Send": "note"}[title], fields[1].initial]

    window.ask_paths = answer
    await registry.run(command, [], window)
    assert len(notes) == 2 and str(folder) in notes[1]
    if command == "file.send":
        assert uploads(sshd) == [folder / "note"]
    else:
        assert (home / "theirs").read_text() == "next folder"


async def test_far_away_a_path_is_not_pasted_into_the_program_that_came_after(sshd):
    with FaultyProxy(sshd.port) as proxy:
        save_host(sshd, "far", port=proxy.port)
        async with headless() as registry:
            pane = await at_prompt(registry, "far")
            await run_in(pane, "sleep 60")
            proxy.delay = 0.15
            attaching = asyncio.create_task(registry.run("file.attach", ["note"]))
            await until(registry.app.running_work)
            os.kill(pane.report.foreground[0].pid, 15)
            with pytest.raises(CommandError, match="Another program is in front"):
                await attaching
            assert "attachments" not in text_of(pane)
            proxy.delay = 0


async def test_a_send_follows_a_cd_that_the_header_has_not_seen(registry, sshd):
    (sshd.home / "sub").mkdir()
    pane = await at_prompt(registry, "web")
    pane.write(b"cd sub; touch moved\r")
    await until((sshd.home / "sub/moved").exists)
    assert await registry.run("file.send", ["note"]) == f"{sshd.home}/sub/note"


@pytest.mark.parametrize("name", ["claude", "wrapper"])
async def test_no_branch_is_shown_from_the_first_host(registry, sshd, tmp_path, name):
    subprocess.run([require("git"), "init", "-qb", "first", sshd.home], check=True)
    pane, details = await at_prompt(registry, "web"), registry.app[DetailReader]
    await details.read([pane])
    assert details.of(pane).checkout.branch == "first"
    (tmp_path / name).write_text(f"stty raw; {TITLE}; {SSH}; :\n")
    await run_in(pane, f"sh {tmp_path}/{name}")
    await until(lambda: pane.status.agent and pane.status.cwd is None, lambda: pane.status)
    await details.read([pane])
    assert details.of(pane).checkout is None
