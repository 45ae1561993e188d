import asyncio
import stat

import pytest

from tests.support.screens import open_ui
from tests.support.waiting import until
from vaulterm.ui.input.scrollback import Scrollback
from vaulterm.workspace.errors import CommandError
from vaulterm.workspace.pane.transcript import read_lines


@pytest.fixture
async def ui():
    async with open_ui((123, 32)) as ui:
        await ui.add_tab()
        yield ui


def places(ui):
    return dict(ui.window.view_of(ui.window.active).arrangement.panes)


async def test_swapping_moves_the_focused_pane_and_keeps_the_shapes(ui):
    await ui.command("|", "ctrl+]", "-")
    before = places(ui)
    await ui.command("r")
    assert places(ui) == before | {"p3": before["p1"], "p1": before["p3"]}
    assert ui.window.focused.id == "p3" and ui.window.focused.emulator.size == (61, 29)
    await ui.run("pane.swap", "p1", "p3")
    assert places(ui) == before
    other = await ui.add_tab()
    for words, problem in (([other.id], "has one pane"), (["p1", other.id], "different tabs")):
        with pytest.raises(CommandError, match=problem):
            await ui.window.registry.run("pane.swap", words)


async def test_evening_out_gives_a_row_one_width_and_a_column_one_height(ui):
    for key in "|||--":
        await ui.command(key)
    await ui.command("=")
    widths = {rect.width for rect in places(ui).values()}
    assert widths == {30} and sorted(rect.height for rect in places(ui).values())[:3] == [10] * 3


@pytest.mark.parametrize("engine", ["auto", "pyte"])
async def test_a_scrollback_is_saved_whole_and_privately(engine, home):
    lines = [f"{n} 界{'x' * (n % 7 * 40)}" if n % 10 < 6 else "" for n in range(1203)]
    async with open_ui(settings=f"engine: {engine}") as ui:
        await ui.add_tab(output="\x1b[31m" + "\n".join(lines))
        (home / "logs").mkdir()
        await ui.command("W")
        await ui.keys("ctrl+u")
        await ui.type("~/lo\tout.txt\r")
        await ui.wait_text("Saved the scrollback")
    saved = home / "logs" / "out.txt"
    assert saved.read_text().splitlines() == lines and stat.S_IMODE(saved.stat().st_mode) == 0o600


async def test_saving_never_replaces_a_file_unasked_and_says_why_it_failed(ui, home):
    await ui.pose(ui.window.focused, "new")
    (taken := home / "taken").write_text("old")
    problems = {taken: "exists already", home: "is a folder", taken / "x": "Not a directory"}
    for path, problem in problems.items():
        with pytest.raises(CommandError, match=problem):
            await ui.window.registry.run("pane.save", [str(path)])
    for answer, content in (("No (n)", "old"), ("Yes (y)", "new\n")):
        ui.window.run("pane.save", str(taken))
        await ui.click_on(answer)
        await ui.wait_text("Saved the" if content != "old" else "")
        assert taken.read_text() == content


async def test_output_during_a_save_neither_repeats_nor_loses_a_line():
    async with open_ui(settings="scrollback: 3000") as ui:
        pane = await ui.add_tab(output="".join(f"{n}\n" for n in range(9000)))
        reading = asyncio.create_task(read_lines(pane))
        more = iter(range(9000, 10**6))
        while not reading.done():
            await asyncio.sleep(0)
            pane.output_received("".join(f"{next(more)}\r\n" for _ in range(200)).encode())
    numbers = list(map(int, "".join(reading.result()).split()))
    assert numbers == list(range(numbers[0], numbers[-1] + 1)) and len(numbers) > 2500
    assert 8999 in numbers


async def test_a_long_selection_is_copied_whole_while_output_goes_on():
    text = "\n".join(map(str, range(6000)))
    async with open_ui() as ui:
        pane, copied = await ui.add_tab(output=text), ui.terminal.copied
        scrollback = Scrollback(ui.window, lambda: None)
        copy_mode = scrollback.enter(pane, keys=True)
        copy_mode.select("line")
        copy_mode.move("top")
        scrollback.copy_selection(pane)
        scrollback.leave(pane)
        pane.output_received(b"\x1bc\x1b[3Jcleared")
        await until(lambda: "cleared" in pane.emulator.screen_text())
        assert copied == [text]
