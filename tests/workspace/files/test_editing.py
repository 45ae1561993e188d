from pathlib import Path

import pytest

from tests.support.app import save_host
from tests.support.headless import at_prompt, text_of
from tests.support.waiting import until
from vaulterm.workspace.errors import CommandError
from vaulterm.workspace.files import editing

# Saves each line that it is given, by renaming as most editors do, and ends at an empty one.
EDITOR = """edit() { echo ready; while read -r line && [ -n "$line" ]; do
echo "$line" >"$1.new"; mv "$1.new" "$1"; done; }; edit"""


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
    monkeypatch.setattr(editing, "DETACHING_SECONDS", 600)
    editor, copy = await open_editor(registry, remote)
    await until(lambda: registry.window.said("until this tab closes"))
    copy.write_text("later\n")
    await until(lambda: remote.read_text() == "later\n")
    await registry.run("pane.close", [editor.id])
    await until(lambda: not copy.exists())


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
