from functools import partial

import pytest

from tests.support.crowd import crowded_ui
from tests.support.screens import open_ui
from tests.support.waiting import until
from vaulterm.ui import notices as module
from vaulterm.ui.notices import MAX_SHOWN, Notices
from vaulterm.workspace.workspace import Notice


def shown(notices):
    return [line[1].text for line in notices.lines(80, 10)]


async def test_an_offer_waits_until_the_window_has_focus(monkeypatch):
    clock = [0.0]
    monkeypatch.setattr(module, "monotonic", lambda: clock[0])
    notices = Notices(lambda: None)
    notices.set_window_focused(False)
    notices.show(Notice("Copied."))
    notices.show(Notice("Keep sessions?", button="Turn on", action=print))
    clock[0] = 3600
    notices.set_window_focused(True)
    assert shown(notices) == ["Keep sessions?"]
    clock[0] += 60
    notices.show(Notice("Later."))
    assert shown(notices) == ["Later."]


async def test_a_stream_of_notices_is_bounded_and_spares_a_transfer():
    notices = Notices(lambda: None)
    notices.show(Notice("Sending", progress=0.5))
    for number in range(100):
        notices.show(Notice(f"note {number // 2}"))
    assert shown(notices) == ["Sending", "note 48", "note 49"][:MAX_SHOWN]


def offer(name, done):
    accept, never = partial(done.append, name), partial(done.append, f"never {name}")
    return Notice(f"Keep sessions on {name}?", "info", "Turn on", accept, never=never)


@pytest.mark.parametrize("size", [(200, 50), (80, 24), (40, 12)])
async def test_three_offers_wait_for_an_open_inbox_and_then_come_one_at_a_time(size):
    async with crowded_ui(size, tabs=3) as ui:
        done = []
        await ui.command("i")
        inbox = ui.text()
        for name in ("one", "two", "three"):
            ui.window.announce(offer(name, done))
        await ui.settle()
        assert ui.text() == inbox
        await ui.command("y")  # must not accept what was never shown
        await ui.keys("escape")
        assert ui.text().count("Keep sessions") == 1 and "Keep sessions on one?" in ui.text()
        await ui.command("escape")
        assert not done
        assert ui.text().count("Keep sessions") == 1 and "Keep sessions on two?" in ui.text()
        await ui.click_on("Never for this host")
        assert ui.text().count("Keep sessions") == 1 and "Keep sessions on three?" in ui.text()
        await ui.command("y")
        assert done == ["never two", "three"] and "Keep sessions" not in ui.text()


async def test_an_offer_loses_no_time_while_it_waits_its_turn(monkeypatch):
    clock = [0.0]
    monkeypatch.setattr(module, "monotonic", lambda: clock[0])
    notices = Notices(lambda: None)
    notices.set_behind_dialog(True)
    for name in "abcde":
        notices.show(offer(name, []))
    clock[0] += 3600
    notices.set_behind_dialog(False)
    for name in "abcde":
        assert [each.text for each in notices.visible] == [f"Keep sessions on {name}?"]
        clock[0] += 16
        notices.set_window_focused(True)
    assert not notices.visible


async def test_an_error_and_a_dialog_never_cover_each_other():
    async with open_ui((40, 12)) as ui:
        await ui.run("host.new")
        dialog = ui.lines()[:-1]
        ui.window.announce(Notice("The disk is full, and so nothing at all was saved.", "error"))
        await ui.settle()
        assert ui.lines()[:-1] == dialog and ui.lines()[-1].startswith("▌ The disk is full")
        await ui.keys("escape")
        assert "was saved." in ui.text()


async def test_never_for_this_host_ends_its_offers_and_no_other_hosts():
    async with crowded_ui(tabs=3) as ui:
        web, api, _ = (tab.focused for tab in ui.workspace.tabs)
        for pane in (web, api):
            ui.workspace.pane_events.integration_suggested.emit(pane)
        await ui.wait_text("shell integration for web")
        await ui.command("N")
        await ui.wait_text("shell integration for api")
        await ui.command("y")
        await until(lambda: ui.app.stores.hosts.host_values("api").get("shell_integration"))
        assert "shell_integration" not in ui.app.stores.hosts.host_values("web")


@pytest.mark.parametrize("size", [(80, 24), (40, 12)])
async def test_no_notice_hides_what_the_inbox_asks_about(size):
    async with crowded_ui(size, tabs=3) as ui:
        await ui.command("i")
        await ui.wait_text("Bash command")
        inbox = ui.lines()[:-1]
        ui.window.announce(Notice("Claude Code needs you on db", "attention", "Go there", list))
        ui.window.announce(Notice("The disk is full, and so nothing at all was saved.", "error"))
        await ui.settle()
        assert ui.lines()[:-1] == inbox
        await ui.keys("escape")
        assert "was saved." in ui.text() and "Go there" not in ui.text()
