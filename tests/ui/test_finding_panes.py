import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.app import config_file
from tests.support.crowd import FLEET, crowded_ui
from tests.support.screens import open_ui
from tests.support.waiting import until
from vaulterm.ui.chrome.labels import short_names
from vaulterm.ui.chrome.tab_strip import ARROW_WIDTH, visible_range

WORDS = ("alpha", "bravo", "charlie", "delta", "echo", "foxtrot")
SERVER = {"program": "npm run dev", "kind": "server", "state": "running"}


def saved(*names):
    return "hosts:\n" + "".join(f"  {name}: {{address: 192.0.2.1, user: me}}\n" for name in names)


@pytest.mark.parametrize("status", [{}, SERVER])
async def test_six_tabs_on_hosts_that_differ_in_their_last_word_show_it_and_hold_still(status):
    names = [f"payments-production-eu-west-{word}" for word in WORDS]
    async with open_ui((140, 30), hosts=saved(*names)) as ui:
        panes = [await ui.add_tab(name, **status) for name in names]
        await ui.pose(panes[2], **status, mark="failed")
        places = [ui.find(word) for word in WORDS]
        assert all(y == 0 for _, y in places) and "1 needs you" in ui.lines()[0]
        for number, pane in enumerate(panes, 1):
            await ui.command(str(number))
            await ui.pose(pane, **status)  # a look clears its mark, and with it the chip
            assert ui.window.focused is pane and [ui.find(word) for word in WORDS] == places


async def test_tabs_on_one_host_are_told_apart_by_program_and_folder():
    async with open_ui((80, 24), hosts=saved("production-web")) as ui:
        for status in (SERVER, {"cwd": "/srv/api"}, {"cwd": "/var/log"}):
            await ui.add_tab("production-web", **status)
        await ui.add_tab("production-web", program="vim", kind="editor")
        assert all(word in ui.lines()[0] for word in ("1 npm run dev", "2 api", "3 log", "4 vim"))


@pytest.mark.parametrize("size", [(200, 50), (80, 24), (40, 12)])
async def test_among_thirty_tabs_the_active_one_shows_and_its_neighbours_stay_put(size):
    async with crowded_ui(size) as ui:
        for number in (*range(1, 31), *range(29, 20, -1), 7):
            before = ui.lines()[0][:-13]  # without the chip, whose count changes
            await ui.run("pane.focus", ui.workspace.tabs[number - 1].id)
            assert f"▏{number} " in ui.lines()[0]
            assert f"▏{number} " not in before or ui.lines()[0][:-13] == before


@given(st.lists(st.integers(3, 30), min_size=1, max_size=40), st.integers(0, 200), st.data())
def test_the_strip_shows_the_active_tab_wastes_no_room_and_then_holds_still(widths, room, data):
    first, active = data.draw(st.integers(0, 50)), data.draw(st.integers(0, len(widths) - 1))
    run = visible_range(widths, room, first, active)
    arrows = ARROW_WIDTH * ((run.start > 0) + (run.stop < len(widths)))
    spare = room - sum(widths[run.start : run.stop]) - arrows
    assert active in run and (spare >= 0 or len(run) == 1)
    assert len(run) == len(widths) or spare < max(widths)
    assert all(visible_range(widths, room, run.start, other) == run for other in run)


@pytest.mark.parametrize(
    ("names", "short"),
    [
        ("web db", "web db"),
        ("web.example.com db.example.com", "web… db…"),
        ("prod-eu-1 prod-eu-2", "…eu-1 …eu-2"),
        ("app-eu-prod app-us-prod", "…eu… …us…"),
        ("web web-2", "web web-2"),
        ("a-web-1 a-web-2 b-web-1 b-web-2", "a-web-1 a-web-2 b-web-1 b-web-2"),
        ("10.0.0.5 10.0.0.6", "10.0.0.5 10.0.0.6"),
        ("me@one me@two", "…one …two"),
    ],
)
def test_names_lose_only_what_they_share(names, short):
    found = short_names(frozenset(names.split()))
    assert [found[name] for name in names.split()] == short.split()


@given(st.frozensets(st.lists(st.sampled_from(["eu", "us", "1", "web"]), max_size=5).map("-".join)))
def test_shortened_names_stay_unlike_each_other(names):
    assert len(set(short_names(names).values())) == len(names)


@pytest.mark.parametrize(
    ("query", "host", "program"),
    [
        ("npm run", "web", "npm run dev"),
        ("gpu-box", "gpu-box", "cargo build"),
        ("vim", None, "vim"),
    ],
)
async def test_open_panes_come_first_in_the_command_center(query, host, program):
    async with crowded_ui(tabs=7) as ui:
        await ui.command("7", "ctrl+]", "space")
        await ui.type(query + "\r")
        pane = ui.window.focused
        assert pane.status.program == program and pane.host.name == (host or pane.host.name)
        assert len(ui.workspace.tabs) == 7


async def test_the_command_center_still_finds_a_command_that_a_pane_resembles():
    async with open_ui(hosts=saved("settings-db")) as ui:
        await ui.add_tab("settings-db", cwd="/home/smart")
        await ui.command("space")
        await ui.type("smart")
        assert "▌Smart panes: On" in ui.text()
        await ui.keys("ctrl+u")
        await ui.type("settings\r")
        assert ui.window.overlays.page.title == "Settings"


@pytest.mark.parametrize(
    ("query", "number"), [("delta", 11), ("cargo gpu", 4), ("nginx", 6), ("invoices", 9)]
)
async def test_the_switcher_finds_a_pane_by_host_program_folder_or_name(query, number):
    async with crowded_ui((40, 12), tabs=12) as ui:
        await ui.run("tab.rename", "Invoices", tab=ui.workspace.tabs[8].id)
        await ui.command("g")
        await ui.type(query + "\r")
        assert ui.window.active is ui.workspace.tabs[number - 1]


async def test_the_last_tab_and_the_switcher_go_back_and_forth():
    async with crowded_ui(tabs=5) as ui:
        visited = []
        for chords in (["3"], ["tab"], ["tab"], ["g", "enter"], ["5"], ["X", "y"], ["tab"]):
            await ui.command(*chords)
            visited.append(ui.workspace.tabs.index(ui.window.active) + 1)
        assert visited[:5] == [3, 1, 3, 1, 5] and len(ui.workspace.tabs) == 4


async def test_the_sidebar_lists_panes_by_host_takes_clicks_and_follows_the_focus():
    async with crowded_ui((120, 24)) as ui:
        first = ui.window.focused
        await ui.command("S")
        await ui.wait_text("↓ 15 more")
        assert "sidebar: true" in config_file("settings.yaml").read_text()
        assert first.emulator.size[0] == 88 and ui.find("VITE")[0] > 32
        await ui.click_on("16 Claude Code")
        assert ui.window.active is ui.workspace.tabs[15]
        await ui.run("pane.focus", ui.workspace.tabs[11].id)
        assert f" {FLEET[-1]}" in [line[:31].rstrip() for line in ui.lines()]
        for _ in range(10):
            await ui.wheel(5, 5, "up")
        assert ui.lines()[1].startswith(" web ")
        await ui.resize(60, 24)
        assert ui.window.focused.emulator.size[0] == 60
        await ui.resize(120, 24)
        await ui.command("S")
        await until(lambda: ui.window.focused.emulator.size[0] == 120)
