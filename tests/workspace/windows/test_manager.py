"""Several windows on one hub, with no screen."""

import asyncio
import gc
import weakref

import pytest

from tests.support.app import config_file, save_host
from tests.support.headless import at_prompt, text_of
from tests.support.waiting import until
from vaulterm.features.files.transfers import Transfers
from vaulterm.system.environment import Environment
from vaulterm.workspace.errors import CommandError
from vaulterm.workspace.layout.splits import Rect


async def test_each_window_has_its_own_tab_focus_and_zoom(registry):
    first, left = registry.window, await at_prompt(registry)
    right = registry.workspace.find_pane(await registry.run("split.right"))
    second = registry.attach()
    assert second.focused is right
    await registry.run("focus.left", (), second)
    await registry.run("pane.zoom", (), second)
    assert (first.focused, second.focused) == (right, left)
    assert first.shows(right) and not second.shows(right)
    await registry.run("tab.local", (), second)
    assert first.active is not second.active and second.previous is first.active
    await registry.run("tab.close", (), first)
    assert first.active is second.active and second.previous is None


async def test_a_pane_has_the_size_of_the_window_last_typed_in(registry):
    first, windows, pane = registry.window, registry.app.windows, await at_prompt(registry)
    second = registry.attach()
    second.resize(Rect(0, 1, 50, 11))
    assert pane.emulator.size == (80, 21)
    windows.note_typing(second)
    assert pane.emulator.size == (50, 10)
    second.set_covered(True)
    assert pane.emulator.size == (80, 21)
    second.set_covered(False)
    await registry.run("tab.local", (), second)
    assert [each.emulator.size for each in registry.workspace.panes()] == [(80, 21), (50, 10)]
    assert first.focused is pane


async def test_a_pane_is_looked_at_while_any_focused_window_shows_it(registry):
    first, pane = registry.window, await at_prompt(registry)
    second = registry.attach()
    first.set_covered(True)
    assert pane.looking
    second.set_focus(False)
    assert pane.display.visible and not pane.looking
    second.set_focus(True)
    registry.app.detach(second)
    assert not pane.looking
    first.set_covered(False)
    registry.app.detach(first)
    assert not (pane.looking or pane.display.visible or registry.app.ending.is_set())


async def test_a_script_acts_in_the_window_last_used_and_with_none(registry):
    first, second, windows = registry.window, registry.attach(), registry.app.windows
    await registry.run("tab.local")
    windows.note_typing(first)
    newer = await registry.run("tab.local")
    assert first.focused.id == newer != second.focused.id
    for window in (second, first):
        registry.app.detach(window)
    split = await registry.run("split.down")
    assert registry.attach().focused.id == split


async def test_a_local_shell_has_the_variables_and_folder_of_the_window_that_asked(registry, home):
    other = registry.attach()
    (home / "there").mkdir()
    variables = {**other.environment.variables, "ASKER": "second"}
    other.environment = Environment(variables, str(home / "there"))
    for window, said in ((other, "<second/there>"), (registry.window, f"</{home.name}>")):
        pane = registry.workspace.find_pane(await registry.run("tab.local", (), window))
        pane.write(b'echo "<$ASKER/${PWD##*/}>"\r')
        await until(
            lambda pane=pane, said=said: said in text_of(pane), lambda pane=pane: text_of(pane)
        )


async def test_a_login_asks_the_window_that_caused_it(registry, sshd):
    save_host(sshd, trusted=False)
    await registry.app.configuration.apply_file_changes()
    first, second = registry.window, registry.attach()
    first.answers = [True]
    pane = registry.workspace.find_pane(await registry.run("tab.new", ["web"], first))
    await until(lambda: pane.connected, lambda: pane.state)
    assert (len(first.asked), second.asked) == (1, [])


async def test_a_login_question_outlives_its_window_as_needs_you(registry, sshd, monkeypatch):
    monkeypatch.setattr("vaulterm.workspace.windows.manager.ARRIVAL_SECONDS", 0)
    save_host(sshd, trusted=False)
    await registry.app.configuration.apply_file_changes()
    first, asked = registry.window, asyncio.Event()

    async def never_answer(_):
        asked.set()
        await asyncio.Event().wait()

    first.trust_host_key = never_answer
    pane = registry.workspace.find_pane(await registry.run("tab.new", ["web"], first))
    await asked.wait()
    registry.app.detach(first)
    await until(lambda: pane.status.state == "needs_you")
    assert (pane.status.reason, pane.status.mark) == ("prompt", "waiting")
    assert [title for _, _, title, _ in first.notifications] == ["Login needs you"]
    registry.attach().answers = [True]
    await until(lambda: pane.connected and pane.status.state == "idle", lambda: pane.state)


async def test_an_error_with_no_window_waits_for_the_next(registry):
    registry.app.detach(registry.window)
    registry.workspace.tell("passing")
    registry.workspace.report(CommandError("lasting"))
    assert [notice.text for notice in registry.attach().notices] == ["lasting"]


async def test_a_window_that_has_gone_is_freed_although_its_pane_lives(registry):
    window = registry.attach()
    await registry.run("tab.local", (), window)
    registry.app.detach(window)
    gone = weakref.ref(window)
    del window
    gc.collect()
    assert gone() is None


@pytest.mark.parametrize(
    ("typed", "stays"),
    [
        ("true\r", False),
        ("sleep 600\r", True),
        ("sleep 600 &\r", True),
        ("sh -c 'kill -STOP $$'\r", True),
        ("cat\r", True),
    ],
)
async def test_a_lost_window_ends_the_hub_unless_work_is_under_way(registry, typed, stays):
    hub, pane = registry.app, await at_prompt(registry)
    pane.write(typed.encode())  # and the terminal closes before any probe has seen it
    await hub.window_lost(registry.window)
    assert hub.ending.is_set() != stays, pane.status


async def test_another_window_a_transfer_or_no_detection_keeps_the_hub(registry):
    hub, pane = registry.app, await at_prompt(registry)
    await hub.window_lost(registry.attach())
    with hub[Transfers].running("sending a", pane):
        await hub.window_lost(registry.window)
    await registry.run("smart.toggle", ["off"])
    await hub.window_lost(registry.attach())
    assert not hub.ending.is_set()


async def test_quit_closes_one_of_two_windows_and_offers_detach_in_the_last(registry):
    hub, first, pane = registry.app, registry.window, await at_prompt(registry)
    pane.write(b"sleep 600 & cat\r")
    await until(lambda: pane.status.program == "cat" and pane.status.jobs, lambda: pane.status)
    second = registry.attach()
    await registry.run("app.quit", (), second)
    assert second.gone.is_set() and not second.asked
    first.answers = ["n", "d"]
    await registry.run("app.quit", (), first)
    assert "This ends cat and sleep (in the background)." in first.texts[0]
    assert not first.gone.is_set()
    await registry.run("app.quit", (), first)
    assert first.gone.is_set() and not hub.ending.is_set()


async def test_without_background_the_hub_ends_with_its_window(registry):
    config_file("settings.yaml").write_text("background: false\n")
    await registry.app.configuration.apply_file_changes()
    (await at_prompt(registry)).write(b"sleep 600\r")
    with pytest.raises(CommandError, match="background: false"):
        await registry.run("window.detach", (), registry.window)
    await registry.app.window_lost(registry.window)
    assert registry.app.ending.is_set()
