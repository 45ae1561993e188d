"""The user's keys go to the pane that they chose, whatever scripts and shells do meanwhile."""

import asyncio

import pytest

from tests.support.crowd import crowded_ui
from tests.support.screens import open_ui
from tests.support.waiting import until
from vaulterm.transport.ssh.prompts import HostKeyQuestion, SecretQuestion
from vaulterm.ui import window as window_module
from vaulterm.ui.input import keyboard
from vaulterm.workspace.errors import CommandError
from vaulterm.workspace.windows.window import PathField

HOSTS = "hosts: {db: {address: db.invalid}}"


async def script(ui, line):
    name, *words = line.split()
    result = await ui.window.registry.run(name, words)
    await ui.settle()
    return result


def typed(ui):
    return {pane.id: pane.session.typed for pane in ui.workspace.panes() if pane.session.typed}


@pytest.mark.parametrize(
    "lines",
    [
        ["tab.new db"],
        ["tab.local", "split.down", "pane.zoom", "pane.close", "pane.close"],
        ["tab.new-right", "tab.move-left", "tab.pin"],
        ["split.right db", "pane.zoom"],
        ["split.down", "pane.swap", "pane.move new"],
        ["pane.move 1"],
        ["split.right", "pane.move new p2"],
        ["pane.move 2 p1"],
        ["tab.close t1"],
        ["island.join x", "island.toggle"],
        ["agent.new claude db"],
        ["tab.new db", "tab.last"],
    ],
    ids=" ".join,
)
async def test_a_script_leaves_the_users_keys_alone(lines):
    async with open_ui(hosts=HOSTS) as ui:
        await ui.add_tab()
        mine = await ui.add_tab()
        for line in lines:
            await ui.type("a")
            await script(ui, line)
        await ui.type("b")
        assert typed(ui) == {mine.id: b"a" * len(lines) + b"b"}


async def test_a_script_has_its_own_focus_until_the_user_moves():
    async with open_ui() as ui:
        first, second = await ui.add_tab(), await ui.add_tab()
        made = ui.workspace.find_pane(await script(ui, "tab.local"))
        await ui.type("typing is no move")
        beside = ui.workspace.find_pane(await script(ui, "split.right"))
        assert list(ui.workspace.tab_of(made)) == [made, beside]
        assert beside.emulator.size[0] <= 40
        await ui.command("1")
        await script(ui, "tab.rename mine")
        assert ui.workspace.tab_of(first).name == "mine"

        going = {f"pane.focus {beside.id}": beside, "focus.left": made, "tab.previous": second}
        for line, pane in (going | {"tab.1": first, "tab.last": second}).items():
            await script(ui, line)
            assert ui.window.focused is pane


async def test_a_script_leaves_a_page_a_zoom_and_a_broadcast_as_they_are():
    async with open_ui() as ui:
        await ui.add_tab()
        await ui.command("|")
        await ui.command("z")
        mine = ui.window.focused
        await script(ui, "split.down")
        assert list(ui.window.place(ui.window.active)) == [mine]
        await ui.command("b")
        with pytest.raises(CommandError, match="types into all panes"):
            await script(ui, "split.down")
        await ui.command("i")
        await script(ui, "tab.local")
        assert "Agent Inbox" in ui.text()


@pytest.mark.parametrize("others", [0, 1])
async def test_the_rest_of_a_line_does_not_fall_out_of_a_pane_that_closed(others, monkeypatch):
    monkeypatch.setattr(keyboard, "TYPING_PAUSE_SECONDS", 60)
    async with open_ui(hosts=HOSTS) as ui:
        for _ in range(others + 1):
            await ui.add_tab()
        await ui.type("echo ")
        await script(ui, "pane.close")
        await ui.type("deploy\r")
        assert not typed(ui) and not ui.window.overlays.dialogs
        assert len(ui.workspace.tabs) == others and "The pane closed" in ui.text()
        if others:
            await ui.type("ls")
            assert typed(ui) == {"p1": b"ls"}


async def test_a_question_from_the_background_waits_longer_for_a_line_to_end(monkeypatch):
    monkeypatch.setattr(window_module, "TYPING_PAUSE_SECONDS", 0.01)
    monkeypatch.setattr(window_module, "MID_LINE_PAUSE_SECONDS", 60)
    async with open_ui() as ui:
        pane = await ui.add_tab()
        await ui.type("cat m")
        asking = asyncio.create_task(ui.window.confirm("Allow it?", "", unprompted=True))
        await asyncio.sleep(0.1)
        await ui.type("y\r")
        await until(lambda: ui.window.overlays.dialogs)
        await ui.type("n")
        assert (pane.session.typed, await asking) == (b"cat my\r", False)


def ask_password(window, host="db"):
    return window.ask_secret(SecretQuestion(host, "Password:"))


@pytest.mark.parametrize(
    ("ask", "begun", "rest"),
    [
        (ask_password, "", "hunter2\r"),
        (ask_password, "hun", "ter2\r"),
        (lambda w: w.trust_host_key(HostKeyQuestion("db", "db", "ed25519", "x")), "", "yes\r"),
        (lambda w: w.confirm("Allow it?", "", unprompted=True), "", "y"),
        (lambda w: w.choose("Which?", ["reboot"]), "re", "boot\r"),
        (lambda w: w.ask_paths("Send", "", [PathField("From", "", None)]), "", "./deploy\r"),
    ],
)
async def test_the_answer_to_a_withdrawn_question_reaches_no_pane(ask, begun, rest):
    async with open_ui() as ui:
        await ui.add_tab()
        asking = ui.window.start(ask(ui.window))
        await until(lambda: ui.window.overlays.top)
        await ui.type(begun)
        asking.cancel()
        await ui.settle()
        shown = ui.text()
        await ui.type(rest)
        assert not typed(ui) and not ui.window.overlays.top
        assert "no longer being asked" in shown and asking.cancelled()
        await ui.type("ls")
        assert typed(ui) == {"p1": b"ls"}


async def test_the_password_for_a_withdrawn_question_does_not_answer_the_next_one():
    async with open_ui() as ui:
        await ui.add_tab()
        first, second = (ui.window.start(ask_password(ui.window, host)) for host in ("db", "web"))
        await ui.wait_text("Log in to db")
        first.cancel()
        await ui.settle()
        await ui.type("for db\r")
        await ui.wait_text("Log in to web")
        await ui.type("for web\r")
        assert (await second).text == "for web"


async def test_a_key_pressed_twice_does_not_answer_the_next_question(monkeypatch):
    monkeypatch.setattr(window_module, "DOUBLE_PRESS_SECONDS", 60)
    async with open_ui() as ui:
        await ui.add_tab()
        asking = (ui.window.confirm(f"Allow {host}?", "", unprompted=True) for host in "ab")
        first, second = map(ui.window.start, asking)
        await ui.wait_text("Allow a?")
        await ui.type("y")
        await ui.wait_text("Allow b?")
        await ui.type("y")
        assert await first and not second.done() and typed(ui) == {}
        ui.window.overlays.top.buttons_work_at = 0
        await ui.type("n")
        assert await second is False


@pytest.mark.parametrize("line", ["page.hosts", "pane.close"])
async def test_a_page_that_opens_by_itself_leaves_a_picker_open(line):
    async with open_ui() as ui:
        await ui.add_tab()
        await ui.command("space")
        await script(ui, line)
        await ui.type("take the tour\r")
        await ui.wait_text("1 of 4")


@pytest.mark.parametrize("line", ["pane.focus p1", "page.settings"])
async def test_the_rest_of_a_line_does_not_fall_out_of_a_page_that_closed(line, monkeypatch):
    monkeypatch.setattr(keyboard, "TYPING_PAUSE_SECONDS", 60)
    async with open_ui() as ui:
        await ui.add_tab()
        await ui.command("h")
        await ui.type("re")
        await script(ui, line)
        await ui.type("boot\r")
        assert not typed(ui) and ui.workspace.smart and "closed while you were" in ui.text()
        await ui.command("1")
        await ui.type("ls")
        assert typed(ui) == {"p1": b"ls"}


async def test_only_the_user_closes_a_reply_box():
    async with crowded_ui(tabs=3) as ui:
        await ui.command("i")
        await ui.wait_text("npm test")
        await ui.type("r")
        await script(ui, "pane.focus p1")
        await ui.type("not yet")
        assert "not yet" in ui.text() and not typed(ui)
        await ui.command("1")
        assert not ui.window.overlays.top


@pytest.mark.parametrize("leave", ["escape", "enter", "click", "command"])
async def test_keys_go_on_to_the_pane_when_the_user_leaves_a_field(leave):
    async with open_ui() as ui:
        await ui.add_tab()
        await ui.command("h")
        await ui.type("local")
        ways = {"click": lambda: ui.click_on("Local shell"), "command": lambda: ui.command("1")}
        await ways.get(leave, lambda: ui.keys(leave))()
        await until(lambda: not ui.window.overlays.top and ui.window.focused.connected)
        await ui.type("ls")
        assert typed(ui) == {ui.window.focused.id: b"ls"}


async def test_keys_for_a_dialog_that_cannot_be_drawn_reach_no_pane(monkeypatch):
    def fail():
        raise CommandError("No such luck.")

    monkeypatch.setattr(keyboard, "TYPING_PAUSE_SECONDS", 60)
    async with open_ui() as ui:
        await ui.add_tab()
        ui.window.start(ask_password(ui.window))
        await ui.wait_text("Log in to db")
        ui.window.overlays.top.refresh = fail
        await ui.resize(70, 20)
        await ui.paste("hunter2")
        await ui.type("\rls")
        assert typed(ui) == {"p1": b"ls"}
