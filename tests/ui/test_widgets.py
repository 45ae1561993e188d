import asyncio
import gc
import signal
import subprocess
import sys
import weakref

import pytest
from prompt_toolkit.layout import HSplit

from tests.support.screens import another_window, key, open_ui
from tests.support.waiting import until
from vaulterm.base.width import text_width
from vaulterm.ui.dialogs.questions import TextDialog
from vaulterm.ui.render.spans import Span
from vaulterm.ui.widgets.excerpt import ExcerptView
from vaulterm.ui.widgets.lists import ListView
from vaulterm.ui.widgets.text import ScrollingText
from vaulterm.ui.widgets.view import View
from vaulterm.workspace.completion import complete_from, local_paths
from vaulterm.workspace.errors import CommandError


@pytest.fixture
async def ui():
    async with open_ui() as ui:
        await ui.add_tab()
        yield ui


async def ask(ui, *words, **options):
    answer = ui.window.start(
        TextDialog("Title", "Label", *words, **options).ask(ui.window.overlays.open)
    )
    await ui.settle()
    return answer


async def show(ui, scroller, **attributes):
    view = View()
    view.body, view.scroller = HSplit([scroller]), scroller
    vars(view).update(attributes)
    ui.window.overlays.open(view)
    await ui.settle()


async def test_the_window_runs_a_full_screen_application_that_leaves_signals_alone(ui):
    before = signal.getsignal(signal.SIGWINCH)
    await ui.command("h")
    application = ui.window.overlays.application
    assert application.is_running and application.full_screen
    assert signal.getsignal(signal.SIGWINCH) == before


def test_a_window_can_show_panes_without_loading_prompt_toolkit():
    code = "import sys, vaulterm.ui.window_driver, vaulterm.ui.commands; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "vaulterm.ui.render.scene" in loaded and "prompt_toolkit" not in loaded


async def test_windows_keep_their_own_dialogs_and_leave_nothing_behind(ui):
    mine = await ask(ui)
    async with another_window(ui.window.registry) as other:
        theirs = await ask(other)
        await ui.type("one")
        await other.type("two\r")
        await other.command("h")
        gone = weakref.ref(other.window), weakref.ref(other.window.overlays.application)
    await ui.type("\r")
    assert ((await mine).text, (await theirs).text) == ("one", "two")
    del other, theirs
    await until(lambda: gc.collect() >= 0 and not any(each() for each in gone))


@pytest.mark.parametrize(
    ("chords", "text"),
    [
        ("ctrl+w x", "one two x"),
        ("alt+b alt+b alt+d", "one  three"),
        ("alt+backspace", "one two "),
        ("home delete ctrl+e backspace", "ne two thre"),
        ("ctrl+u ctrl+y ctrl+y", "one two threeone two three"),
        ("ctrl+x a ctrl+q b ctrl+z ctrl+r c alt+y f5 ctrl+j ctrl+o", "one two threeabc"),
    ],
)
async def test_a_field_edits_as_a_shell_does_and_other_keys_do_nothing(ui, chords, text):
    answer = await ask(ui, "one two three")
    await ui.keys(*chords.split(), "enter")
    assert (await answer).text == text


async def test_a_field_masks_a_secret_and_takes_a_paste_as_one_line(ui):
    answer = await ask(ui, secret=True)
    await ui.paste("a\x1b\u202eb\nc")
    assert "•••• " in ui.text() and "ab c" not in ui.text()
    assert ui.terminal.emulator.cursor.x == ui.find("•")[0] + 4
    await ui.keys("enter")
    assert (await answer).text == "ab c"


async def test_tab_fills_in_what_is_certain_and_then_offers_a_menu(ui):
    answer = await ask(ui, complete=complete_from(lambda: ["staging-eu", "staging-us", "web"]))
    await ui.type("s\t")
    assert "│ staging- " in ui.text() and "us" in ui.text()
    await ui.keys("tab", "escape")
    assert "│ staging- " in ui.text() and not answer.done()
    await ui.keys("tab", "down", "down", "enter", "enter")
    assert (await answer).text == "staging-us"


async def test_keys_typed_after_a_slow_completion_follow_it(ui, home):
    async def slow(typed):
        await asyncio.sleep(0.02)
        return await local_paths(typed)

    (home / "some folder").mkdir()
    (home / "some folder" / "notes.txt").touch()
    answer = await ask(ui, complete=slow)
    await ui.type("~/so\tn\t.bak\r")
    assert (await answer).text == "~/some folder/notes.txt.bak"


async def test_a_completion_that_fails_or_never_ends_leaves_the_field_usable(ui):
    async def broken(typed):
        if typed == "a":
            raise CommandError("The link is down.")
        await asyncio.Event().wait()

    answer = await ask(ui, complete=broken)
    await ui.type("a\tb\tc\r")
    assert (await answer).text == "abc"


async def test_a_list_keeps_its_whole_selection_in_view_and_skips_headings(ui):
    def draw(n, selected, width):
        return [[Span(f"{'*' * selected}item {n}.{line}")] for line in range(1 + n % 3)]

    clicked = []
    items = ListView(draw, selectable=lambda n: n % 5, on_click=clicked.append)
    items.fill(range(60))
    await show(ui, items, height=10)
    for chord in ["down"] * 9 + ["page_down"] * 12 + ["up"] * 7 + ["page_up"] * 15:
        await ui.keys(chord)
        n = items.selected
        assert n % 5 and f"*item {n}.0" in ui.text() and f"*item {n}.{n % 3}" in ui.text()
    assert "item 0.0" in ui.text()
    await ui.click_on("item 0.0")
    await ui.click_on("item 2.1")
    assert clicked == [2]
    await ui.wheel(0, 5, "down")
    assert items.selected == 3


async def test_a_click_below_or_beside_the_text_does_nothing(ui):
    clicked = []
    reader = ScrollingText(lambda width: [[Span("press", click=lambda: clicked.append(1))], []])
    await show(ui, reader, place="page")
    x, y = ui.find("press")
    for place in ((x + 9, y), (x, y + 1), (x, y + 8)):
        await ui.click(*place)
    assert not clicked
    await ui.click(x + 4, y)
    assert clicked == [1]


async def test_long_text_says_how_much_is_out_of_view(ui):
    await show(ui, ScrollingText(lambda width: [[Span(f"line {n}")] for n in range(50)]))
    assert "line 18 " in ui.text() and "↓ 31 more lines" in ui.text()
    await ui.keys("end")
    assert "line 49" in ui.text() and "↑ 31 above" in ui.text() and "more" not in ui.text()


async def test_wide_characters_under_and_in_a_dialog_leave_its_edges_straight(ui):
    for pad in ("", "x"):
        await show(ui, ScrollingText(lambda _, p=pad: [[Span(p + "界" * 37)]] * 30), place="page")
        await ask(ui, "👩‍👩‍👧 ❤️ 界é\u0301")
        rows = [line for line in ui.lines() if "│" in line]
        assert rows and {text_width(line[: line.rindex("│")]) for line in rows} == {71}
        await ui.send(key("escape"))


async def test_a_view_that_cannot_be_drawn_closes_and_says_so(ui):
    def fail(width):
        raise CommandError("No such luck.")

    await show(ui, ScrollingText(fail))
    assert ui.window.overlays.top is None and "No such luck." in ui.text()


@pytest.mark.parametrize("start", ["echo", "界" * 50, "👩‍👩‍👧" * 12], ids=len)
async def test_an_excerpt_wraps_a_row_and_hides_none_of_it(ui, start):
    words = [f"word{n:02}" for n in range(6)]
    excerpt = ExcerptView()
    excerpt.fill([" ".join([start, *words])], 0, 76, tight=False)
    excerpt.height = 10
    await show(ui, excerpt, place="page", width=76)
    assert all(word in ui.text() for word in words) and "…" not in "".join(ui.lines()[1:])
