import random
import re

import pytest

from tests.support.engines import both_engines, tail_text, terminal
from vaulterm.terminal.copy_mode import (
    CURRENT_MATCH_STYLE,
    MATCH_STYLE,
    SELECTION_STYLE,
    CopyMode,
)
from vaulterm.terminal.rows.cells import plain, restyle

pytestmark = both_engines

NUMBERED = "".join(f"line {n}\r\n" for n in range(30)) + "$ "
MOTIONS = "left right up down word_next word_previous line_start line_end page_up page_down"
MOTIONS += " word_end half_up half_down top bottom"


def finish(steps):
    try:
        while True:
            next(steps)
    except StopIteration as end:
        return end.value


def shown(copy_mode):
    return [plain(row).rstrip() for row in copy_mode.rows()]


def under_cursor(copy_mode):
    return shown(copy_mode)[copy_mode.cursor.y][copy_mode.cursor.x :]


def test_scrolls_between_the_oldest_line_and_the_live_screen(engine):
    copy_mode = CopyMode(terminal(engine, NUMBERED))
    assert (copy_mode.offset, copy_mode.cursor[:2]) == (0, (2, 3))
    for lines, offset, first in (-2, 2, "line 25"), (-99, 27, "line 0"), (99, 0, "line 27"):
        copy_mode.scroll(lines)
        assert (copy_mode.offset, shown(copy_mode)[0]) == (offset, first)


def test_e_goes_to_the_end_of_each_word(engine):
    copy_mode, ends = CopyMode(terminal(engine, "one a 日本\r\n  x/y.z", columns=20)), []
    copy_mode.move("top")
    for _ in range(5):
        copy_mode.move("word_end")
        ends.append(copy_mode.cursor[:2])
    assert ends == [(2, 0), (4, 0), (8, 0), (6, 1), (6, 1)]


@pytest.mark.parametrize("corners", [((2, 0), (4, 3)), ((4, 0), (2, 3)), ((4, 3), (2, 0))])
def test_a_block_is_the_same_columns_of_each_row(engine, corners):
    copy_mode = CopyMode(terminal(engine, "abcdefg\r\nx\r\na日本語\r\n012 456", columns=20))
    copy_mode.point_at(*corners[0])
    copy_mode.toggle_selection("character")
    copy_mode.point_at(*corners[1])
    before = [*copy_mode._emulator.screen_rows()]
    copy_mode.toggle_selection("block")
    assert copy_mode.selected_text() == "cde\n\n日本\n2 4"
    assert copy_mode.rows() == [restyle(row, 2, 5, SELECTION_STYLE) for row in before]
    copy_mode.toggle_selection("block")
    assert not copy_mode.selecting


def test_holds_its_place_through_output_and_resize(engine):
    emulator = terminal(engine, NUMBERED)
    copy_mode = CopyMode(emulator)
    copy_mode.scroll(-10)
    copy_mode.point_at(0, 0)
    copy_mode.select("line")
    emulator.feed(b"more\r\n" * 5)
    assert (shown(copy_mode)[0], copy_mode.offset) == ("line 17", 15)
    emulator.resize(5, 6)
    assert (shown(copy_mode)[:2], copy_mode.selected_text()) == (["line", "17"], "line 17")


def test_rests_on_the_oldest_line_when_its_own_has_gone(engine):
    emulator = terminal(engine, NUMBERED, columns=200, scrollback=50)
    copy_mode = CopyMode(emulator)
    emulator.feed(b"flood\r\n" * 5000)
    assert (shown(copy_mode), copy_mode.offset) == (["flood"] * 4, emulator.history_size)


def test_a_change_of_screen_shows_the_new_one_and_ends_the_selection(engine):
    emulator = terminal(engine, NUMBERED + "\x1b[?1049hvim")
    copy_mode = CopyMode(emulator)
    copy_mode.select("line")
    emulator.feed(b"\x1b[?1049l")
    copy_mode.move("up")
    assert (copy_mode.offset, copy_mode.selected_text()) == (0, "")
    copy_mode.select("line")
    assert copy_mode.selected_text() == "line 29"


@pytest.mark.parametrize(
    ("motions", "x", "y"),
    [
        ("right right right", 3, 0),
        ("right right right right", 5, 0),
        ("word_next right left", 3, 0),
        ("word_next word_next", 8, 0),
        ("word_next word_next word_next", 0, 2),
        ("down word_previous", 8, 0),
        ("line_end", 3, 1),
        ("down right line_start", 0, 0),
        ("left up", 0, 0),
        ("bottom", 4, 2),
    ],
)
def test_motions(engine, motions, x, y):
    copy_mode = CopyMode(terminal(engine, "ab 中文 /a/b.c\r\nnext"))
    for motion in ["top", *motions.split()]:
        copy_mode.move(motion)
    assert copy_mode.cursor[:2] == (x, y)


def test_pages(engine):
    copy_mode = CopyMode(terminal(engine, NUMBERED))
    for motion, offset in ("page_up", 4), ("half_up", 6), ("page_down", 2), ("half_down", 0):
        copy_mode.move(motion)
        assert (copy_mode.offset, copy_mode.cursor.y) == (offset, 3)


@pytest.mark.parametrize(
    ("unit", "start", "end", "text"),
    [
        ("character", (4, 0), (1, 1), "(/usr/bi"),
        ("character", (1, 2), (2, 1), "n) 中文\nen"),
        ("word", (7, 0), (7, 0), "/usr/bin"),
        ("word", (1, 0), (8, 1), "see (/usr/bin) 中文"),
        ("line", (0, 1), (0, 1), "see (/usr/bin) 中文"),
    ],
)
def test_selection(engine, unit, start, end, text):
    copy_mode = CopyMode(terminal(engine, "see (/usr/bin) 中文\r\nend"))
    copy_mode.point_at(*start)
    copy_mode.select(unit)
    copy_mode.point_at(*end)
    assert (copy_mode.selecting, copy_mode.selected_text()) == (True, text)
    copy_mode.clear_selection()
    assert (copy_mode.selecting, copy_mode.selected_text()) == (False, "")


def test_dragging_past_the_top_scrolls_and_highlights(engine):
    copy_mode = CopyMode(terminal(engine, NUMBERED))
    copy_mode.point_at(3, 0)
    copy_mode.select("character")
    copy_mode.point_at(5, -1)
    assert (copy_mode.offset, copy_mode.selected_text()) == (1, "26\nline")
    assert copy_mode.rows()[:3] == [
        restyle("line 26", 5, 10, SELECTION_STYLE),
        restyle("line 27", 0, 4, SELECTION_STYLE),
        "line 28",
    ]


def test_search_repeats_reverses_and_wraps_round(engine):
    copy_mode = CopyMode(terminal(engine, NUMBERED))
    assert finish(copy_mode.search("9"))
    found = [shown(copy_mode)[copy_mode.cursor.y]]
    for reverse in False, False, False, True:
        assert finish(copy_mode.search_again(reverse))
        found.append(shown(copy_mode)[copy_mode.cursor.y])
    assert found == ["line 29", "line 19", "line 9", "line 29", "line 9"]


def test_search_is_literal_with_smart_case(engine):
    copy_mode = CopyMode(terminal(engine, "Error\r\nERROR\r\n"))
    assert finish(copy_mode.search("error")) and under_cursor(copy_mode) == "ERROR"
    assert finish(copy_mode.search("Error", backwards=False)) and under_cursor(copy_mode) == "Error"
    assert not any(finish(copy_mode.search(text)) for text in ("eRRor", "e.*", "rE", ""))
    assert under_cursor(copy_mode) == "Error"


def test_matches_are_highlighted_across_a_wrap(engine):
    copy_mode = CopyMode(terminal(engine, "a b\r\n中文    a b"))
    assert finish(copy_mode.search("a b"))
    assert copy_mode.cursor[:2] == (8, 1)
    assert copy_mode.rows()[:3] == [
        restyle("a b", 0, 3, MATCH_STYLE),
        restyle("中文    a", 8, 10, CURRENT_MATCH_STYLE),
        restyle("b", 0, 1, CURRENT_MATCH_STYLE),
    ]


def test_jumping_between_prompts(engine):
    commands = "".join(f"\x1b]133;A\a$ {n}\r\n\x1b]133;C\a" + "out\r\n" * 5 for n in range(2))
    copy_mode = CopyMode(terminal(engine, commands + "\x1b]133;A\a$ "))
    jumps = [
        (finish(copy_mode.jump_prompt(direction)), shown(copy_mode)[0])
        for direction in (-1, -1, -1, 1)
    ]
    assert jumps == [(True, "$ 1"), (True, "$ 0"), (False, "$ 0"), (True, "$ 1")]


def test_cursor_stays_in_view_whatever_happens(engine):
    chance, emulator = random.Random(1), terminal(engine, NUMBERED, scrollback=20)
    copy_mode = CopyMode(emulator)
    outputs = [
        "中文 e\u0301 word\r\n" * 9,
        "\x1b[?1049h",
        "\x1b[?1049l",
        "\x1b[3J",
        "\x1bc",
        "w" * 50,
    ]
    actions = [
        lambda: emulator.feed(chance.choice(outputs).encode()),
        lambda: emulator.resize(chance.randint(1, 30), chance.randint(1, 9)),
        lambda: copy_mode.move(chance.choice(MOTIONS.split())),
        lambda: copy_mode.point_at(chance.randint(-5, 40), chance.randint(-5, 15)),
        lambda: copy_mode.scroll(chance.randint(-9, 9)),
        lambda: copy_mode.select(chance.choice(["character", "word", "line"])),
        lambda: finish(copy_mode.search(chance.choice(["w", "文"]), chance.random() < 0.5)),
        copy_mode.selected_text,
    ]
    for _ in range(1500):
        chance.choice(actions)()
        (columns, rows), cursor = emulator.size, copy_mode.cursor
        assert len(copy_mode.rows()) == rows
        assert 0 <= cursor.x < columns and 0 <= cursor.y < rows
    copy_mode.close()


def test_tail_text(engine):
    emulator = terminal(engine, "first\r\n" + "x" * 200 + "\r\n\r\nlast\r\n")
    assert [tail_text(emulator, lines) for lines in (1, 2)] == ["last", "\nlast"]
    assert tail_text(emulator, 3) == "x" * 200 + "\n\nlast"
    assert tail_text(emulator, 10**12) == "first\n" + "x" * 200 + "\n\nlast"


@pytest.mark.parametrize("backwards", [True, False])
def test_search_in_slices_finds_what_one_look_would(engine, backwards, monkeypatch):
    monkeypatch.setattr("vaulterm.terminal.search.TEXT_SLICE_CELLS", 30)
    chance = random.Random(7)
    lines = ["".join(chance.choices("ab文", k=chance.randrange(30))) for _ in range(40)]
    copy_mode = CopyMode(terminal(engine, "\r\n".join(lines) + "\r\n"))
    count = len(re.findall("(?=ab文a)", "\n".join(lines)))
    assert finish(copy_mode.search("ab文a", backwards))
    places = []
    for _ in range(count + 1):
        places.append((copy_mode.cursor.y - copy_mode.offset, copy_mode.cursor.x))
        finish(copy_mode.search_again())
    assert places[-1] == places[0]
    assert places[:-1] == sorted(set(places), reverse=backwards)
    assert len(set(places)) == count > 3


def test_a_search_keeps_its_place_while_old_lines_go(engine, monkeypatch):
    monkeypatch.setattr("vaulterm.terminal.search.TEXT_SLICE_CELLS", 10_000)
    text = "x\r\n" * 9000 + "needle\r\n" + "x\r\n" * 1500
    emulator = terminal(engine, text, columns=100, scrollback=10_000)
    copy_mode = CopyMode(emulator)
    for _ in copy_mode.search("needle"):
        emulator.feed(b"y\r\n" * 300)
    assert under_cursor(copy_mode) == "needle"
