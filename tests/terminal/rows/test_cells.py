import pytest

from vaulterm.terminal.rows.cells import LINK_END, clip, plain, restyle, row_width

RED, BOLD, RESET, REVERSE = "\x1b[31m", "\x1b[1m", "\x1b[0m", "\x1b[7m"
LINK = "\x1b]8;;https://example.org/a;\x1b\\"
FAMILY = "👨‍👩‍👧"


@pytest.mark.parametrize(
    ("row", "text", "width"),
    [
        ("", "", 0),
        ("a\u200db", "a\u200db", 2),
        (f"{RED}ab\x1b[4:3mc", "abc", 3),
        (f"{LINK}日本{LINK_END}", "日本", 4),
        (f"e\u0301{FAMILY}❤️🇫🇷", f"e\u0301{FAMILY}❤️🇫🇷", 7),
    ],
)
def test_plain_and_width(row, text, width):
    assert (plain(row), row_width(row)) == (text, width)


@pytest.mark.parametrize(
    ("row", "start", "stop", "expected"),
    [
        ("abcdef", 1, 3, "bc"),
        ("abc", -5, 99, "abc"),
        ("abc", 2, 2, ""),
        (f"{RED}abc", 5, 9, ""),
        ("日本語", 1, 5, " 本 "),
        (f"a{FAMILY}b", 1, 3, FAMILY),
        ("ae\u0301b", 0, 2, "ae\u0301"),
        ("ae\u0301b", 2, 3, "b"),
        (f"{RED}a{BOLD}bc", 2, 3, f"{RED}{BOLD}c"),
        (f"{RED}a{RESET}b{BOLD}c", 2, 3, f"{BOLD}c"),
        (f"{LINK}abc{LINK_END}d", 1, 2, f"{LINK}b{LINK_END}"),
        (f"{LINK}abc{LINK_END}d", 3, 4, "d"),
    ],
)
def test_clip(row, start, stop, expected):
    assert clip(row, start, stop) == expected


@pytest.mark.parametrize(
    ("row", "start", "stop", "before", "inside", "after"),
    [
        (f"{RED}abc", 1, 2, f"{RED}a", f"{RED}{REVERSE}b", f"{RED}c"),
        (f"a{RED}b", 0, 2, "", f"{REVERSE}a{RED}{REVERSE}b", ""),
        (f"{RED}a", 2, 3, f"{RED}a{RESET} ", f"{REVERSE} ", ""),
        ("日本語", 3, 4, "日", f"{REVERSE}本", "語"),
    ],
)
def test_restyle(row, start, stop, before, inside, after):
    expected = RESET.join((before, inside, after))
    assert restyle(row, start, stop, "7") == expected
