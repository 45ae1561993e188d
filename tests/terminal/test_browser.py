import random

import pytest

from tests.support.engines import both_engines, terminal
from vaulterm.terminal.browser import (
    CURRENT_MATCH_STYLE,
    MATCH_STYLE,
    SELECTION_STYLE,
    Browser,
    tail_text,
)
from vaulterm.terminal.rows import plain, restyle

pytestmark = both_engines

NUMBERED = "".join(f"line {n}\r\n" for n in range(30)) + "$ "
MOTIONS = "left right up down word_next word_previous line_start line_end page_up page_down"
MOTIONS += " half_up half_down top bottom"


def shown(browser):
    return [plain(row).rstrip() for row in browser.rows()]


def under_cursor(browser):
    return shown(browser)[browser.cursor.y][browser.cursor.x :]


def test_scrolls_between_the_oldest_line_and_the_live_screen(engine):
    browser = Browser(terminal(engine, NUMBERED))
    assert (browser.offset, browser.cursor[:2]) == (0, (2, 3))
    for lines, offset, first in (-2, 2, "line 25"), (-99, 27, "line 0"), (99, 0, "line 27"):
        browser.scroll(lines)
        assert (browser.offset, shown(browser)[0]) == (offset, first)


def test_holds_its_place_through_output_and_resize(engine):
    emulator = terminal(engine, NUMBERED)
    browser = Browser(emulator)
    browser.scroll(-10)
    browser.point_at(0, 0)
    browser.select("line")
    emulator.feed(b"more\r\n" * 5)
    assert (shown(browser)[0], browser.offset) == ("line 17", 15)
    emulator.resize(5, 6)
    assert (shown(browser)[:2], browser.selected_text()) == (["line", "17"], "line 17")


def test_rests_on_the_oldest_line_when_its_own_has_gone(engine):
    emulator = terminal(engine, NUMBERED, columns=200, scrollback=50)
    browser = Browser(emulator)
    emulator.feed(b"flood\r\n" * 5000)
    assert (shown(browser), browser.offset) == (["flood"] * 4, emulator.history_size)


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
    browser = Browser(terminal(engine, "ab 中文 /a/b.c\r\nnext"))
    for motion in ["top", *motions.split()]:
        browser.move(motion)
    assert browser.cursor[:2] == (x, y)


def test_pages(engine):
    browser = Browser(terminal(engine, NUMBERED))
    for motion, offset in ("page_up", 4), ("half_up", 6), ("page_down", 2), ("half_down", 0):
        browser.move(motion)
        assert (browser.offset, browser.cursor.y) == (offset, 3)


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
    browser = Browser(terminal(engine, "see (/usr/bin) 中文\r\nend"))
    browser.point_at(*start)
    browser.select(unit)
    browser.point_at(*end)
    assert (browser.selecting, browser.selected_text()) == (True, text)
    browser.clear_selection()
    assert (browser.selecting, browser.selected_text()) == (False, "")


def test_dragging_past_the_top_scrolls_and_highlights(engine):
    browser = Browser(terminal(engine, NUMBERED))
    browser.point_at(3, 0)
    browser.select("character")
    browser.point_at(5, -1)
    assert (browser.offset, browser.selected_text()) == (1, "26\nline")
    assert browser.rows()[:3] == [
        restyle("line 26", 5, 10, SELECTION_STYLE),
        restyle("line 27", 0, 4, SELECTION_STYLE),
        "line 28",
    ]


def test_search_repeats_reverses_and_wraps_round(engine):
    browser = Browser(terminal(engine, NUMBERED))
    assert browser.search("9")
    found = [shown(browser)[browser.cursor.y]]
    for reverse in False, False, False, True:
        assert browser.search_again(reverse)
        found.append(shown(browser)[browser.cursor.y])
    assert found == ["line 29", "line 19", "line 9", "line 29", "line 9"]


def test_search_is_literal_with_smart_case(engine):
    browser = Browser(terminal(engine, "Error\r\nERROR\r\n"))
    assert browser.search("error") and under_cursor(browser) == "ERROR"
    assert browser.search("Error", backwards=False) and under_cursor(browser) == "Error"
    assert not any(browser.search(text) for text in ("eRRor", "e.*", "rE", ""))
    assert under_cursor(browser) == "Error"


def test_matches_are_highlighted_across_a_wrap(engine):
    browser = Browser(terminal(engine, "a b\r\n中文    a b"))
    assert browser.search("a b")
    assert browser.cursor[:2] == (8, 1)
    assert browser.rows()[:3] == [
        restyle("a b", 0, 3, MATCH_STYLE),
        restyle("中文    a", 8, 10, CURRENT_MATCH_STYLE),
        restyle("b", 0, 1, CURRENT_MATCH_STYLE),
    ]


def test_jumping_between_prompts(engine):
    commands = "".join(f"\x1b]133;A\a$ {n}\r\n\x1b]133;C\a" + "out\r\n" * 5 for n in range(2))
    browser = Browser(terminal(engine, commands + "\x1b]133;A\a$ "))
    jumps = [(browser.jump_prompt(direction), shown(browser)[0]) for direction in (-1, -1, -1, 1)]
    assert jumps == [(True, "$ 1"), (True, "$ 0"), (False, "$ 0"), (True, "$ 1")]


def test_cursor_stays_in_view_whatever_happens(engine):
    chance, emulator = random.Random(1), terminal(engine, NUMBERED, scrollback=20)
    browser = Browser(emulator)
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
        lambda: browser.move(chance.choice(MOTIONS.split())),
        lambda: browser.point_at(chance.randint(-5, 40), chance.randint(-5, 15)),
        lambda: browser.scroll(chance.randint(-9, 9)),
        lambda: browser.select(chance.choice(["character", "word", "line"])),
        lambda: browser.search(chance.choice(["w", "文"]), chance.random() < 0.5),
        browser.selected_text,
    ]
    for _ in range(1500):
        chance.choice(actions)()
        (columns, rows), cursor = emulator.size, browser.cursor
        assert len(browser.rows()) == rows
        assert 0 <= cursor.x < columns and 0 <= cursor.y < rows
    browser.close()


def test_tail_text(engine):
    emulator = terminal(engine, "first\r\n" + "x" * 200 + "\r\n\r\nlast\r\n")
    assert tail_text(emulator, None) == "x" * 10 + "\n\nlast"
    assert [tail_text(emulator, lines) for lines in (0, 1, 2)] == ["", "last", "\nlast"]
    assert tail_text(emulator, 3) == "x" * 200 + "\n\nlast"
    assert tail_text(emulator, 10**12) == "first\n" + "x" * 200 + "\n\nlast"
