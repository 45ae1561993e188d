import asyncio
import os

import pytest

from tests.support.app import save_host
from tests.support.headless import at_prompt, headless, text_of
from tests.support.proxy import FaultyProxy
from tests.support.waiting import until
from vaulterm.workspace.errors import CommandError


@pytest.fixture
async def pane(registry, sshd):
    save_host(sshd)
    return await at_prompt(registry, "web")


async def test_patterns_folders_and_dropped_paths_go_both_ways(registry, sshd, pane, home):
    (home / "site").mkdir()
    for name in ("a.log", "b c.log", "site/index.html"):
        (home / name).write_text(name)
    assert await registry.run("file.send", ["*.log"]) == [
        f"{sshd.home}/{name}" for name in ("a.log", "b c.log")
    ]
    assert await registry.run("file.send", ["site"]) == f"{sshd.home}/site"
    assert registry.window.said(f"Sent to web:{sshd.home}/site (1 file)")
    await registry.run("file.send", [rf"'{home}/a.log' {home}/b\ c.log", pane.id, "site"])
    (home / "back").mkdir()
    assert await registry.run("file.fetch", ["site/", "back"]) == f"{home}/back/site"
    assert sorted(os.listdir(home / "back/site")) == ["a.log", "b c.log", "index.html"]
    with pytest.raises(CommandError, match=r"no such file on web: .*/\*\.zip"):
        await registry.run("file.fetch", ["*.zip"])


async def test_only_a_person_who_is_asked_replaces_a_file(registry, sshd, pane, home):
    (home / "f").write_text("new")
    (there := sshd.home / "f").write_text("old")
    with pytest.raises(CommandError, match=r"exists already\. Nothing was changed"):
        await registry.run("file.send", ["f"])
    for answer, text in ((False, "old"), (True, "new")):
        registry.window.answers = [answer]
        await registry.run("file.send", ["f"], registry.window)
        assert there.read_text() == text


async def test_a_file_comes_from_a_latin_1_folder_with_shell_integration_on(registry, sshd, home):
    folder = sshd.home / os.fsdecode(b"caf\xe9")
    folder.mkdir()
    (folder / "menu").write_text("tea")
    save_host(sshd, shell_integration=True)
    pane = await at_prompt(registry, "web")
    pane.write(b"cd caf*\r")
    await until(lambda: "caf" in (pane.status.cwd or "") and pane.status.settled)
    await registry.run("file.fetch", ["menu"])
    assert (home / "menu").read_text() == "tea"


async def test_behind_a_second_login_it_asks_where(registry, sshd, pane, home):
    (home / "f").write_text("f")
    (sshd.home / "inbox").mkdir()
    pane.write(b"(exec -a ssh sh -c 'read x' db)\r")
    await until(lambda: pane.status.kind == "remote", lambda: f"{pane.status}{text_of(pane)}")
    with pytest.raises(CommandError, match=r"another machine.* Nothing was transferred"):
        await registry.run("file.send", ["f"])
    registry.window.answers = ["f", "~/inbox"]
    assert await registry.run("file.send", ["f"], registry.window) == f"{sshd.home}/inbox/f"


@pytest.mark.parametrize("how", ["cancel", "close the pane", "quit", "cut"])
async def test_a_stopped_transfer_says_what_arrived_and_leaves_no_part_file(sshd, home, how):
    (home / "p").mkdir()
    (home / "p" / "small").write_text("small")
    with (home / "p" / "large").open("wb") as file:
        file.truncate(2**31)
    with FaultyProxy(sshd.port, delay=0.005) as proxy:
        save_host(sshd, port=proxy.port)
        async with headless() as registry:
            await at_prompt(registry, "web")
            sending = asyncio.create_task(registry.run("file.send", ["p"]))
            await until(lambda: (sshd.home / "p/small").exists() and registry.window.said("1 of 2"))
            assert [each.label for each in registry.app.running_work()] == ["sending p"]
            assert list(sshd.home.rglob("*.part"))
            if how == "cut":
                proxy.cut()
            elif how != "quit":
                await registry.run("file.cancel" if how == "cancel" else "pane.close")
            if how != "quit":
                await asyncio.wait([sending])
    cause = "connection to web was lost." if how == "cut" else "cancelled."
    with pytest.raises(CommandError, match=f"{cause} 1 of 2 files arrived"):
        await sending
    assert os.listdir(sshd.home / "p") == ["small"]


async def test_spaces_count_where_a_folder_has_them_in_its_name(registry, sshd, pane, home):
    (home / "f").write_text("new")
    for name in ("d", "d "):
        (sshd.home / name).mkdir()
    assert await registry.run("file.send", ["f", pane.id, "d "]) == f"{sshd.home}/d /f"
    assert await registry.run("file.send", ["f", pane.id, " d"]) == f"{sshd.home}/d/f"
