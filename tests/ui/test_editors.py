import pytest

from tests.support.app import config_file
from tests.support.crowd import HOSTS
from tests.support.screens import open_ui
from tests.support.waiting import until
from vaulterm.transport.ssh.auth.credentials import password_key
from vaulterm.ui import window


@pytest.fixture
async def ui():
    async with open_ui((100, 50), hosts=HOSTS) as ui:
        yield ui


async def saved_values(ui, name):
    await until(lambda: not ui.window.overlays.dialogs, ui.text)
    return ui.app.stores.hosts.host_values(name)


@pytest.mark.parametrize("searched", ["", "gpu"])
async def test_enter_after_saving_a_new_host_connects_to_it(ui, searched):
    await ui.type(searched)
    await ui.keys("ctrl+n")
    await ui.type("zulu\t192.0.2.99\r")
    assert await saved_values(ui, "zulu") == {"address": "192.0.2.99"}
    await ui.keys("enter")
    await until(lambda: ui.window.focused)
    assert ui.window.focused.host.name == "zulu"


async def test_tab_completes_a_path_a_jump_host_a_group_and_a_scheme(ui, home):
    (home / ".ssh").mkdir()
    for name in ("id_ed25519", "id_ed25519.pub"):
        (home / ".ssh" / name).touch()
    await ui.run("host.edit", "web")
    await ui.type("\t\t\t\t~/.s\ti\t")
    await ui.wait_text("id_ed25519.pub")
    await ui.keys("escape")
    await ui.type("\tpr\t")  # the path is whole, so Tab goes on, and typing searches the groups
    assert "› production" in ui.text()
    await ui.type("\r\t\r\tapi,bas\t")
    await ui.click_on("Color scheme")
    await ui.type("dra\t\r\r")
    assert await saved_values(ui, "web") == {
        "address": "192.0.2.10",
        "user": "me",
        "identity_file": "~/.ssh/id_ed25519",
        "group": "production",
        "jump": "api,bastion",
        "scheme": "Dracula",
    }


async def test_tab_passes_through_fields_that_have_nothing_to_complete(ui):
    await ui.run("host.new")
    await ui.type("new\t\t\t\t/no/such/key\t \t\r\tunknown.example\t \r")
    assert await saved_values(ui, "new") == {
        "identity_file": "/no/such/key",
        "group": "production",
        "jump": "unknown.example",
        "shell_integration": True,
    }


async def test_tab_completes_a_name_on_the_hosts_page_and_then_moves_down(ui):
    await ui.type("pay\t")
    assert "› payments-prod-eu-\n" in ui.text()
    await ui.type("\t\r")
    await until(lambda: ui.window.focused)
    assert ui.window.focused.host.name == "payments-prod-eu-bravo"


async def test_fields_stand_apart_and_an_inherited_value_is_not_among_the_choices(ui):
    await ui.run("host.edit", "payments-prod-eu-alpha")
    await ui.click_on("More options")
    await ui.wait_text("Default: On (from group production)")
    (_, user), (_, port) = ui.find("User"), ui.find("Port")
    _, y = ui.find("Shell integration")
    assert port == user + 2 and ui.find("Default: On")[1] == y + 1
    assert ui.lines()[y].split("integration")[1].split("│")[0].split() == (
        ["○", "On", "○", "Off", "●", "Default"]
    )
    await ui.click_on("OpenSSH")
    await ui.click_on("Auto-forward ports")
    await ui.keys("space", "enter")
    values = await saved_values(ui, "payments-prod-eu-alpha")
    assert (values["login"], values["auto_forward"]) == ("openssh", True)


async def test_deleting_a_host_asks_first_and_leaves_the_others(ui):
    await ui.type("gpu")
    await ui.keys("ctrl+x", "n")
    assert "gpu-box" in config_file("hosts.yaml").read_text()
    await ui.keys("ctrl+x")
    assert "Delete gpu-box?" in ui.text()
    await ui.keys("y")
    await ui.wait_text("11 saved hosts")
    kept = [line for line in HOSTS.splitlines() if "gpu-box" not in line]
    assert config_file("hosts.yaml").read_text().splitlines() == kept


async def test_a_group_is_deleted_only_when_no_host_is_in_it(ui):
    await ui.keys("ctrl+g")
    await ui.click_on("New Group")
    await ui.type("spare\troot\r")
    await until(lambda: not ui.window.overlays.dialogs)
    for name in ("production", "spare"):
        await ui.keys("ctrl+g")
        await ui.click_on("Delete Group")
        await ui.type(f"{name}\ry")
    await until(lambda: ui.app.stores.hosts.groups() == ["production"])
    await ui.wait_text("payments-prod-eu-alpha,")
    assert "spare" not in config_file("hosts.yaml").read_text()


async def test_forgetting_a_password_removes_that_hosts_alone_from_the_keyring(ui, monkeypatch):
    hosts = ui.app.stores.hosts
    web, api = [password_key(await hosts.resolve(name)) for name in ("web", "api")]
    keyring = {web: "one", api: "two"}

    async def forget(key):
        return keyring.pop(key, None) is not None

    monkeypatch.setattr(ui.app.stores.secrets, "forget", forget)
    for outcome in ("Forgot the saved passwords of web", "web has no saved password"):
        await ui.command("space")
        await ui.type("forget\rweb\r")
        await ui.wait_text(outcome)
    assert keyring == {api: "two"}


async def test_the_settings_page_saves_each_kind_of_value(ui):
    await ui.command("s")
    await ui.click_on("Keep running after")
    await ui.click_on("before the server echoes")
    await ui.type("off\r")
    await ui.click_on("Also run this program")
    await ui.type("push 'open\r")
    await ui.wait_text("a quotation mark is not closed")
    await ui.click_on("Also run this program")
    await ui.type("push --to 'my phone'\r")
    await ui.wait_text("push --to 'my phone'")
    settings = ui.workspace.settings
    assert settings.notifications.command == ("push", "--to", "my phone")
    assert (settings.background, settings.predict_echo) == (False, "off")
    await ui.keys("enter", "ctrl+u", "enter")
    await until(lambda: not ui.workspace.settings.notifications.command)


@pytest.mark.parametrize(
    ("chords", "answer"),
    [
        (["enter", "escape"], None),
        (["tab", "enter"], "n"),
        (["left", "enter"], "n"),
        (["left", "left", "enter"], "d"),
        (["tab", "tab", "enter"], "y"),
        (["Y"], "y"),
    ],
)
async def test_enter_presses_only_a_button_that_was_picked_and_the_first_pick_declines(
    ui, chords, answer
):
    asking = ui.window.start(ui.window.decide("Quit?", "", {"y": "Quit", "d": "Detach", "n": "No"}))
    await ui.wait_text("Detach")
    await ui.keys(*chords)
    assert await asking == answer


async def test_tab_completes_the_name_of_an_island(ui):
    for typed in ("staging\r", "st\t\r"):
        await ui.add_tab("web")
        await ui.run("island.join")
        await ui.type(typed)
    assert [tab.island for tab in ui.workspace.tabs] == ["staging", "staging"]


async def test_a_new_agent_tab_asks_for_a_folder_of_the_chosen_host_and_completes_it(ui, home):
    (home / "project").mkdir()
    (home / "project.tar").touch()
    await ui.add_tab("api", cwd="/srv/api")
    await ui.add_tab("web", cwd="/srv/web")
    await ui.run("agent.new", "codex", "api")
    assert "/srv/api" in await ui.wait_text("Folder on api")
    await ui.keys("escape")
    await ui.run("agent.new", "codex", "local")
    await ui.wait_text("Folder on this computer")
    await ui.type("~/pro\t")
    await ui.wait_text("~/project/")
    await ui.keys("enter")
    await until(lambda: len(ui.workspace.tabs) == 3)


async def test_a_question_that_comes_unasked_waits_for_a_pause_in_typing(ui, monkeypatch):
    monkeypatch.setattr(window, "TYPING_PAUSE_SECONDS", 3600)
    await ui.run("host.new")
    await ui.type("sk")
    asking = ui.window.start(ui.window.confirm("Let MCP write?", "", unprompted=True))
    await ui.settle()
    await ui.type("ype")
    assert "skype" in ui.text() and not asking.done()
    asking.cancel()
