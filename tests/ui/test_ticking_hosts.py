"""Ticking hosts on the Hosts page, and opening them together."""

from tests.support.screens import open_ui
from tests.support.waiting import until

HOSTS = "hosts:\n" + "".join(
    f"  {name}: {{address: 192.0.2.{n}}}\n"
    for n, name in enumerate(["db", "mail", "web1", "web2", "web3", "web4"], 1)
)


def layout(ui):
    return [[pane.host.name for pane in tab] for tab in ui.workspace.tabs]


async def test_ticks_outlast_a_search_and_open_as_tabs_once():
    async with open_ui(hosts=HOSTS) as ui:
        await ui.run("page.hosts")
        await ui.keys("space", "escape")
        assert "[✓]" not in ui.text()
        await ui.keys("space")
        await ui.type("web 2")
        await ui.keys("ctrl+t")
        await ui.wait_text("2 of 6 saved hosts ticked")
        await ui.keys("enter", "enter")
        await until(lambda: ui.workspace.tabs and not ui.window.overlays.page)
        assert (layout(ui), ui.window.focused.host.name) == ([["mail"], ["web2"]], "mail")


async def test_a_split_is_an_even_grid_and_opens_whole_or_not_at_all():
    async with open_ui((16, 8), hosts=HOSTS) as ui:
        await ui.run("page.hosts")
        await ui.type("web")
        await ui.keys("ctrl+a", "ctrl+s")
        await until(lambda: ui.window.notices.visible)
        assert "no room for 4 panes" in ui.window.notices.visible[0].text and not layout(ui)
        await ui.resize(81, 24)
        await ui.click_on("Open as one split")
        await until(lambda: ui.workspace.tabs)
        assert layout(ui) == [["web1", "web2", "web3", "web4"]]
        assert {pane.emulator.size for pane in ui.workspace.panes()} == {(40, 10)}
        await ui.run("host.open", "db,mail", "split")
        await until(lambda: layout(ui)[1:] == [["db", "mail"]])
