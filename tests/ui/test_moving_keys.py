"""Every page and list moves by the same keys."""

import pytest

from tests.support.crowd import crowded_ui
from tests.ui.snapshots.scenes import SCENES

# Every page has a scene, so a new page is tested here without being named.
WITH_NOTHING_TO_MOVE = ("pages/hosts-search", "pages/inbox-reply")
PAGES = [name for name in SCENES if name.startswith("pages/") and name not in WITH_NOTHING_TO_MOVE]
LISTS = ["finders/command-center", "finders/switcher", "finders/news", "menus/tab", "dialogs/info"]


@pytest.mark.parametrize("name", PAGES + LISTS)
async def test_arrows_letters_pages_and_ends(name):
    async with crowded_ui() as ui:
        await SCENES[name](ui)
        # In the Inbox they move through the questions once there is no text to scroll.
        await ui.resize(80, 40 if name == "pages/inbox" else 9)
        view = ui.window.overlays.top

        async def after(*chords):
            for chord in ("home", *chords):
                await ui.keys(chord)
            assert ui.window.overlays.top is view
            return ui.ansi().split("\n")[1:]  # the tab strip is animated

        first, second, last = await after(), await after("down"), await after("end")
        assert second != first != last
        assert await after("up") == await after("down", "up") == first
        assert await after("end", "down") == await after("end", "page_down") == last
        assert await after("end", "home") == first
        assert await after("page_down") != first
        assert await after("page_down", "page_up", "page_up") == first
        if field := view.layout.current_buffer:
            await ui.keys("j", "home", "k")
            assert field.text == "kj"
        else:
            assert await after("j") == second
            assert await after("j", "k") == first
