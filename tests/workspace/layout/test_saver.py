import json

import pytest

from tests.support.app import save_host
from tests.support.headless import at_prompt, headless
from vaulterm.config.paths import Paths
from vaulterm.workspace.pane.pane import PaneStart


def names(registry):
    return [tab.name for tab in registry.workspace.tabs]


async def named_tab(registry, name, *host):
    pane = await at_prompt(registry, *host)
    await registry.run("tab.rename", [name])
    return pane


async def test_splits_shares_pins_colours_and_islands_come_back():
    async with headless() as before:
        await named_tab(before, "one")
        for command in ("split.right", "split.down", "resize.left", "focus.up", "tab.color red"):
            await before.run(command.split()[0], command.split()[1:])
        await before.run("island.join", ["work"])
        await named_tab(before, "two")
        await before.run("tab.pin")
        await before.run("tab.2")
        rects = list(before.window.view_of(before.window.active).arrangement.panes.values())
    async with headless() as after:
        assert await after.app.layout.restore()
        pinned, tab = after.workspace.tabs
        assert pinned.pinned and tab is after.window.active
        assert (tab.name, tab.colour, tab.island) == ("one", "red", "work")
        assert list(after.window.view_of(tab).arrangement.panes.values()) == rects
        assert list(tab).index(tab.focused) == 1


async def test_a_second_instance_neither_takes_nor_drops_the_firsts_tabs():
    async with headless() as first:
        await named_tab(first, "first")
        await first.app.layout.save()
        async with headless() as second:
            assert not await second.app.layout.restore()
            await named_tab(second, "second")
    async with headless() as later:
        await later.app.layout.restore()
        assert names(later) == ["first", "second"]


async def test_a_kept_session_stays_in_the_layout_through_runs_that_ignore_it(sshd):
    save_host(sshd, keep_session=True)
    async with headless() as first:
        kept = (await named_tab(first, "kept", "web")).session.kept_id
    async with headless() as second:
        await named_tab(second, "local")
    async with headless() as third:
        await third.app.layout.restore()
        assert names(third) == ["kept", "local"]
        assert next(third.workspace.panes()).session.kept_id == kept


async def test_a_session_that_two_runs_saved_comes_back_once(sshd):
    save_host(sshd, keep_session=True)
    async with headless() as first:
        kept = (await at_prompt(first, "web")).session.kept_id
    async with headless() as second:
        await second.run("session.attach", ["web", kept])
    async with headless() as third:
        await third.app.layout.restore()
        assert [pane.session.kept_id for pane in third.workspace.panes()] == [kept]


async def test_tabs_wait_out_a_broken_hosts_file_and_leave_with_their_host(sshd):
    hosts = save_host(sshd)
    good = hosts.read_text()
    async with headless() as registry:
        await named_tab(registry, "remote", "web")
    hosts.write_text("hosts: [")
    async with headless() as registry:
        assert not await registry.app.layout.restore()
        await named_tab(registry, "local")
    hosts.write_text(good)
    async with headless() as registry:
        await registry.app.layout.restore()
        assert names(registry) == ["remote", "local"]
    hosts.unlink()
    async with headless() as registry:
        await registry.app.layout.restore()
        assert names(registry) == ["local"]
        assert registry.window.said("web is no longer saved")


@pytest.mark.parametrize(
    "root", [None, 3, {}, {"split": "down"}, {"host": 5}, {"host": None, "memory": 1}]
)
async def test_a_damaged_tab_is_left_out_and_the_rest_come_back(root):
    async with headless() as registry:
        await named_tab(registry, "good")
        await registry.app.layout.save()
        layout = registry.app.stores.state.layout.read()
    layout["tabs"].insert(0, {"root": root})
    async with headless() as registry:
        await registry.app.stores.state.layout.update(lambda _: layout)
        await registry.app.layout.restore()
        assert names(registry) == ["good"]


async def test_tabs_that_are_alike_all_come_back():
    async with headless() as before:
        for _ in range(3):
            await at_prompt(before)
    async with headless() as after:
        await after.app.layout.restore()
        assert len(after.workspace.tabs) == 3


async def test_a_folder_whose_name_is_not_utf_8_comes_back(tmp_path):
    (folder := tmp_path / "caf\udce9").mkdir()
    async with headless() as before:
        before.window.open_tab(None, PaneStart(str(folder)))
    async with headless() as after:
        await after.app.layout.restore()
        assert next(after.workspace.panes()).start.cwd == str(folder)


async def test_the_saved_layout_holds_no_command():
    async with headless() as registry:
        (await named_tab(registry, "one")).write(b"sleep 987\r")
    saved = Paths.from_environment().layout_file.read_text()
    assert "sleep" not in saved and json.loads(saved)["version"] == 1


async def test_runs_that_do_not_restore_leave_arranged_tabs_but_do_not_pile_up():
    for name in ("a", "b", None, "c", "d", None, None):
        async with headless() as registry:
            await registry.run("tab.local")
            await registry.run("tab.rename", [name or ""])
    async with headless() as registry:
        await registry.app.layout.restore()
        assert names(registry) == ["a", "b", "c", "d", None]


async def test_later_runs_forget_no_conversation_and_no_split():
    conversation = {"agent": "claude", "name": "Claude Code", "id": "abc", "cwd": "/"}
    async with headless() as registry:
        registry.window.open_tab(None, PaneStart(feature_data={"conversation": conversation}))
    for then in ("split.right", *["tab.local"] * 5):
        async with headless() as registry:
            await registry.run("tab.local")
            await registry.run(then)
    async with headless() as registry:
        await registry.app.layout.restore()
        talk, split, *plain = registry.workspace.tabs
        assert (talk.focused.feature_data["conversation"], len(split.panes)) == (conversation, 2)
        assert len(plain) == 8
