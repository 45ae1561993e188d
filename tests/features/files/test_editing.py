import os
import time
from functools import partial
from pathlib import Path

import pytest

from tests.support.app import save_host
from tests.support.disks import RoundTrips, fill, make_room, small_disk
from tests.support.headless import at_prompt, headless, text_of
from tests.support.proxy import FaultyProxy
from tests.support.waiting import until
from vaulterm.features.files import edit_manager, editing
from vaulterm.features.files.transfers import Transfers
from vaulterm.workspace.errors import CommandError

# Fills the screen, saves each line that it is given by renaming, and ends at an empty one.
EDITOR = """edit() { printf '\\033[?1049h'; sleep 0.2; echo ready
while read -r line && [ -n "$line" ]; do
echo "$line" >"$1.new"; mv "$1.new" "$1"; done; printf '\\033[?1049l'; }; edit"""


@pytest.fixture
async def remote(registry, sshd, monkeypatch):
    monkeypatch.setenv("VISUAL", EDITOR)
    save_host(sshd)
    await at_prompt(registry, "web")
    (file := sshd.home / "it's $(a).conf").write_text("first\n")
    file.chmod(0o640)
    return file


async def open_editor(registry, remote):
    copy = Path(await registry.run("file.edit", [remote.name]))
    editor = registry.window.focused
    await until(lambda: "ready" in text_of(editor), lambda: text_of(editor))
    return editor, copy


async def test_each_save_is_uploaded_and_the_tab_goes_with_the_editor(registry, remote):
    origin = registry.window.focused
    editor, copy = await open_editor(registry, remote)
    assert editor.host is None and copy.read_text() == "first\n"
    editor.write(b"second\r")
    await until(lambda: remote.read_text() == "second\n")
    editor.write(b"third\r\r")
    await until(lambda: not copy.parents[1].exists())
    assert (remote.read_text(), remote.stat().st_mode & 0o777) == ("third\n", 0o640)
    assert editor.closed and registry.window.focused is origin and registry.window.asked == []


@pytest.mark.parametrize("replace", [True, False])
async def test_a_change_on_the_host_is_asked_about_and_nothing_is_lost(registry, remote, replace):
    editor, copy = await open_editor(registry, remote)
    remote.write_text("other\n")  # the same size, within the same second
    registry.window.answers = [replace]
    editor.write(b"mine\r\r")
    await until(lambda: not copy.exists() or registry.window.said(f"They are in {copy}"))
    assert registry.window.asked == [f"{remote.name} changed on web"]
    assert remote.read_text() == ("mine\n" if replace else "other\n")
    assert replace or copy.read_text() == "mine\n"


async def test_an_editor_that_opens_its_own_window_is_followed_until_the_tab_closes(
    registry, remote, monkeypatch
):
    monkeypatch.setenv("VISUAL", "echo ready")
    editor, copy = await open_editor(registry, remote)
    await until(lambda: registry.window.said("until this tab closes"))
    copy.write_text("later\n")
    await until(lambda: remote.read_text() == "later\n")
    await registry.run("pane.close", [editor.id])
    await until(lambda: not copy.exists())


async def test_an_editor_stays_behind_if_the_user_moved_on_during_the_download(
    registry, remote, monkeypatch
):
    window, other = registry.window, await at_prompt(registry)
    window.go_to(next(pane for pane in registry.workspace.panes() if pane.host))
    RoundTrips(monkeypatch).at_trip(0, lambda: window.go_to(other))
    await registry.run("file.edit", [remote.name], window)
    assert window.focused is other and window.said("is open in a new tab")


async def test_what_cannot_be_edited_says_why(registry, remote, monkeypatch):
    monkeypatch.setattr(editing, "MAX_BYTES", 1)
    for path, cause in (
        ("nope", "no such file"),
        ("/", "not an ordinary"),
        (remote.name, "Fetch it"),
    ):
        with pytest.raises(CommandError, match=cause):
            await registry.run("file.edit", [path])
    assert len(registry.workspace.tabs) == 1


async def test_a_line_appended_while_a_save_uploads_is_asked_about(registry, remote, monkeypatch):
    editor, copy = await open_editor(registry, remote)

    def append(kind):
        if kind == b"copy-data" and remote.read_text() == "first\n":  # after the last check
            remote.write_text("first\ntheirs\n")

    RoundTrips(monkeypatch).before_request = append
    registry.window.answers = [False]
    editor.write(b"mine\r\r")
    await until(lambda: registry.window.said(f"They are in {copy}"))
    assert registry.window.asked == [f"{remote.name} changed on web"]
    assert (remote.read_text(), copy.read_text()) == ("first\ntheirs\n", "mine\n")
    assert not registry.window.said("Saved") and not list(remote.parent.glob(".vaulterm-*"))


async def test_a_yes_does_not_cover_a_change_made_while_the_question_stood(registry, remote):
    editor, _ = await open_editor(registry, remote)
    remote.write_text("other\n")
    asked = []

    async def decide(*_, **__):
        asked.append(remote.write_text("other\nand more\n"))
        return "y" if len(asked) == 1 else "n"

    registry.window.decide = decide
    editor.write(b"mine\r\r")
    await until(lambda: registry.window.said("were not sent"))
    assert len(asked) == 2 and remote.read_text() == "other\nand more\n"


async def test_a_save_that_a_full_disk_cut_is_not_sent(registry, remote):
    with small_disk(registry.workspace.stores.paths.state_dir / "edits", "256k") as disk:
        _, copy = await open_editor(registry, remote)
        fill(disk)
        with pytest.raises(OSError, match="No space"):
            copy.write_text("a line!\n" * 9000)
        await until(lambda: registry.window.said("disk is full"))
        make_room(disk)
        assert remote.read_text() == "first\n"
        copy.write_text("whole\n")
        await until(lambda: remote.read_text() == "whole\n" and registry.window.said("Saved"))


@pytest.mark.parametrize(
    ("editor", "reason"),
    [
        ('cut() { ulimit -f 2; seq 2 9999 >"$1"; }; (cut "$1") 2>&-; sleep 600 #', "disk block"),
        ('printf half >"$1"; false', "ended with an error"),
        (': >"$1"; sleep 600 #', "empty"),
        ('(printf half; sleep 600) >"$1" #', "still writing"),
    ],
)
async def test_a_save_that_seems_unfinished_is_asked_about(
    registry, remote, monkeypatch, editor, reason
):
    monkeypatch.setenv("VISUAL", editor)
    monkeypatch.setattr(editing, "WRITING_SECONDS", 0.5)
    registry.window.answers = [False] * 2
    await registry.run("file.edit", [remote.name])
    await until(lambda: any(reason in text for text in registry.window.texts))
    assert remote.read_text() == "first\n"


async def test_an_edit_outlasts_its_command_and_counts_as_work(registry, remote, monkeypatch):
    monkeypatch.setenv("VISUAL", 'echo ready; sleep 0.3; echo second >"$1"; :')
    _, copy = await open_editor(registry, remote)
    await until(lambda: registry.window.said("until this tab closes"))
    registry.window.answers = [False]
    await registry.run("app.quit", (), registry.window)
    assert f"editing web:{remote}" in registry.window.texts[0]
    await registry.app.window_lost(registry.window)
    assert not registry.app.ending.is_set()
    copy.write_text("later\n")
    await until(lambda: remote.read_text() == "later\n")
    await until(lambda: not registry.app[Transfers].work())


async def test_restore_brings_back_what_a_save_replaced_for_a_day(registry, remote):
    origin = registry.window.focused
    restore = partial(registry.run, "file.restore", [remote.name, origin.id])
    with pytest.raises(CommandError, match="No save has replaced"):
        await restore()
    editor, copy = await open_editor(registry, remote)
    editor.write(b"second\r\r")
    await until(lambda: not copy.exists())
    for text in ("first\n", "second\n"):  # what it replaces is kept in turn
        assert await restore() == str(remote)
        assert (remote.read_text(), remote.stat().st_mode & 0o777) == (text, 0o640)
    remote.write_text("theirs\n")
    with pytest.raises(CommandError, match="changed since your last save"):
        await restore()
    kept = registry.workspace.stores.paths.state_dir / "replaced"
    assert not any(each.stat().st_mode & 0o077 for each in (kept, *kept.rglob("*")))
    for file in kept.glob("*/*"):
        os.utime(file, (0, time.time() - 25 * 3600))
    with pytest.raises(CommandError, match="No save has replaced"):
        await restore()
    assert not os.listdir(kept) and remote.read_text() == "theirs\n"


async def test_unsent_text_is_named_at_stop_and_offered_at_the_next_launch(sshd, monkeypatch):
    monkeypatch.setenv("VISUAL", "echo ready")
    monkeypatch.setattr(edit_manager, "LAST_SAVE_SECONDS", 0.1)
    (remote := sshd.home / "f").write_text("first\n")
    with FaultyProxy(sshd.port) as proxy:
        save_host(sshd, port=proxy.port)
        async with headless() as registry:
            await at_prompt(registry, "web")
            _, copy = await open_editor(registry, remote)
            proxy.refuse()
            proxy.cut()
            copy.write_text("mine\n")
            assert f"not sent. They are in {copy}" in await registry.run("app.quit")
        proxy.restore()
        for answer, text in (("n", "first\n"), ("y", "mine\n")):
            async with headless() as registry:
                (window := registry.window).answers = [answer]
                await until(lambda: window.asked and copy.exists() == (answer == "n"))  # noqa: B023
                assert str(copy) in window.texts[0] and remote.read_text() == text


@pytest.mark.parametrize("linked", [False, True])
async def test_a_deleted_file_comes_back_with_its_mode(registry, remote, linked):
    origin, name = registry.window.focused, remote.with_name("link") if linked else remote
    if linked:
        name.symlink_to(remote.name)
    editor, copy = await open_editor(registry, name)
    remote.chmod(0o750)
    editor.write(b"second\r")
    await until(lambda: registry.window.said("Saved"))
    remote.unlink()
    registry.window.answers = [True]
    editor.write(b"third\r\r")
    await until(lambda: not copy.exists())
    assert (remote.read_text(), remote.stat().st_mode & 0o777) == ("third\n", 0o750)
    remote.unlink()
    await registry.run("file.restore", [name.name, origin.id])
    assert (remote.read_text(), remote.stat().st_mode & 0o777) == ("first\n", 0o750)
    assert name.is_symlink() == linked
