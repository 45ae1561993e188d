import asyncio
import stat

import pytest

from tests.support.screens import open_ui
from vaulterm.workspace.errors import CommandError
from vaulterm.workspace.pane.transcript import whole_text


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
        reading = asyncio.create_task(whole_text(pane))
        more = iter(range(9000, 10**6))
        while not reading.done():
            await asyncio.sleep(0)
            pane.emulator.feed("".join(f"{next(more)}\r\n" for _ in range(200)).encode())
    numbers = list(map(int, reading.result().split()))
    assert numbers == list(range(numbers[0], numbers[-1] + 1)) and len(numbers) > 2500
    assert 8999 in numbers
