import asyncio
import sys

import pytest

from vaulterm.config.paths import Paths
from vaulterm.config.state import StateStore


async def test_the_last_layout_saved_comes_back(paths):
    store = StateStore(paths)
    assert store.layout.read() == {}
    layouts = [{"tabs": [n, "\udcff"]} for n in range(5)]
    await asyncio.gather(*(store.layout.update(lambda _, new=new: new) for new in layouts))
    assert StateStore(paths).layout.read() == {"tabs": [4, "\udcff"]}


@pytest.mark.parametrize(
    "content", ['{"version": 1, "da', '{"version": 2, "data": {}}', "[" * 9999], ids=len
)
async def test_a_layout_that_cannot_be_read_is_set_aside(paths, content):
    paths.state_dir.mkdir()
    paths.layout_file.write_text(content)
    await StateStore(paths).layout.update(lambda _: {})
    assert [path.read_text() for path in paths.state_dir.glob("*.unreadable-*")] == [content]


async def test_flags_of_two_instances_add_up(paths):
    await StateStore(paths).mark_seen("tour")
    await StateStore(paths).mark_seen("keep:web")
    store = StateStore(paths)
    store.load()
    assert [store.has_seen(flag) for flag in ("tour", "keep:web", "other")] == [True, True, False]


async def test_a_flag_that_cannot_be_saved_still_holds_for_this_run(paths):
    paths.state_dir.write_text("not a folder")
    store = StateStore(paths)
    await store.mark_seen("tour")
    assert store.has_seen("tour")


def test_files_follow_vaulterm_home_or_else_the_platform(home, monkeypatch):
    assert Paths.from_environment().hosts_file == home / "vt/hosts.yaml"
    monkeypatch.delenv("VAULTERM_HOME")
    paths = Paths.from_environment()
    assert paths.ssh_config == home / ".ssh/config"
    folder = "Library/Application Support" if sys.platform == "darwin" else ".config"
    assert paths.settings_file == home / folder / "vaulterm/settings.yaml"
