"""The contract that both engines keep."""

import pytest

from tests.support.engines import both_engines, last_output, terminal
from vaulterm.terminal.emulator import Colours, Cursor, Feedback, Modes, Point

pytestmark = both_engines

FAMILY = "👨\u200d👩\u200d👧"
ABCD = "a\r\nb\r\nc\r\nd"
END_LINK = "\x1b]8;;\x1b\\"


def link(uri):
    return f"\x1b]8;;{uri}\x1b\\"


def numbered(count):
    return "".join(f"{n}\r\n" for n in range(count))


def command(line, output):
    return f"\x1b]133;A\a$ \x1b]133;B\a{line}\r\n\x1b]133;C\a{output}\x1b]133;D;0\a"


def everything(emulator):
    return emulator.text_between(Point(0, 0), Point(10**6, 10**6))


SCREENS = {
    "wrap": ("0123456789ab", "0123456789|ab"),
    "a full line does not wrap early": ("0123456789\r\nx", "0123456789|x"),
    "no wrap": ("\x1b[?7l0123456789abc", "012345678c"),
    "reverse wrap": ("\x1b[?45h0123456789a\b\bX", "012345678X|a"),
    "wide character wraps whole": ("012345678中", "012345678|中"),
    "half a wide character overwritten": ("中文\x1b[2Gx", " x文"),
    "mark on a space": ("a \u0301b", "a \u0301b"),
    "tabs": ("a\tb\x1b[Zc\x1b[3g\x1b[4G\x1bH\r\td", "a  d    c"),
    "clear one tab": ("\x1b[9G\x1b[g\r\tx", "         x"),
    "insert mode": ("abc\r\x1b[4hX", "Xabc"),
    "insert, delete, erase": ("abcdef\r\x1b[2@\x1b[4G\x1b[P\x1b[2X", "  a  ef"),
    "erase line": ("abcdef\x1b[3G\x1b[1K\r\nabcdef\x1b[3G\x1b[K", "   def|ab"),
    "erase below": (ABCD + "\x1b[2;1H\x1b[J", "a"),
    "erase above": (ABCD + "\x1b[2;1H\x1b[1J", "||c|d"),
    "repeat": ("x\x1b[3b", "xxxx"),
    "scroll up": (ABCD + "\x1b[2S", "c|d"),
    "scroll down": (ABCD + "\x1b[T", "|a|b|c"),
    "region": (ABCD + "\x1b[2;3r\x1b[3H\nx", "a|c|x|d"),
    "reverse index": (ABCD + "\x1b[2;3r\x1b[2H\x1bMx", "a|x|b|d"),
    "insert and delete lines": (ABCD + "\x1b[2H\x1b[L\x1b[H\x1b[M", "|b|c"),
    "origin": ("\x1b[2;3r\x1b[?6h\x1b[9;1Hx", "||x"),
    "line drawing": ("\x1b(0lqk0\x1b(Bq\x1b)0\x0ex\x0fx", "┌─┐0q│x"),
    "saved cursor": ("a\x1b7\r\nb\x1b8c\x1b8d", "ad|b"),
    "alternate screen": ("a\x1b[?1049hb", " b"),
    "back from it": ("a\x1b[?1049hb\r\n\x1b[?1049lc", "ac"),
    "surplus parameters": ("a\x1b[2;9Cb", "a  b"),
    "surplus after two": ("\x1b[2;3;4r\x1b[?6ha\x1b[2;2;9fb", "|a| b"),
    "control inside a sequence": ("abc\x1b[\r1Cx", "axc"),
    "cancelled sequence": ("\x1b[3\x18x", "x"),
    "what agents send": ("\x1b[<u\x1b[>4;2m\x1b[?4m\x1b[4:3m\x1bP+q54\x1b\\\x1b_Ga\x1b\\x", "x"),
    "soft reset": ("\x1b[2;3r\x1b[4h\x1b(0\x1b[Hab\b\x1b[!pq", "▒q"),
    "full reset": (ABCD + "\x1bcx", "x"),
}


@pytest.mark.parametrize(("output", "expected"), SCREENS.values(), ids=SCREENS)
def test_screen(engine, output, expected):
    assert "|".join(terminal(engine, output).screen_text()).rstrip("|") == expected


ROWS = {
    "trailing blanks": ("a   ", "a"),
    "named colours": ("\x1b[31;104mx", "\x1b[0;31;104mx"),
    "indexed colours": ("\x1b[38;5;200;48:5:1mx", "\x1b[0;38;5;200;41mx"),
    "true colour": ("\x1b[38:2::1:2:3;48;2;4;5;6;1mx", "\x1b[0;1;38;2;1;2;3;48;2;4;5;6mx"),
    "underline": ("\x1b[4:3;58:2::1:2:3mx\x1b[24;59my", "\x1b[0;4:3;58;2;1;2;3mx\x1b[0my"),
    "every flag": ("\x1b[1;2;3;5;7;8;9;53;21mx", "\x1b[0;1;2;3;5;7;8;9;53;4:2mx"),
    "a gap has no colour": ("\x1b[41ma\x1b[2Cb", "\x1b[0;41ma\x1b[0m  \x1b[0;41mb"),
    "erased background": ("\x1b[4;44m\x1b[K", "\x1b[0;44m" + " " * 10),
    "erased true colour": ("ab\x1b[48;2;255;255;255m\x1b[2X", "ab\x1b[0;48;2;255;255;255m  "),
    "link": ("\x1b]8;id=1;http://a/\axy\x1b]8;;\az", f"{link('http://a/')}xy{END_LINK}z"),
    "unclosed link": (link("http://a/") + "x", f"{link('http://a/')}x{END_LINK}"),
    "two links": (
        f"{link('a:1')}x{link('a:2')}y",
        f"{link('a:1')}x{END_LINK}{link('a:2')}y{END_LINK}",
    ),
    "link is quoted": (link("http://a/é b") + "x", f"{link('http://a/%C3%A9%20b')}x{END_LINK}"),
    "link without a scheme": (link("-rf") + "x", "x"),
    "overlong link": (link("http://" + "a" * 5000) + "x", "x"),
    "clusters": (f"e\u0301\x1b[1m{FAMILY}中", f"e\u0301\x1b[0;1m{FAMILY}中"),
}


@pytest.mark.parametrize(("output", "expected"), ROWS.values(), ids=ROWS)
def test_row(engine, output, expected):
    assert terminal(engine, output).screen_rows()[0] == expected


@pytest.mark.parametrize("prefix", ["", "\x1b[?2027l"])
@pytest.mark.parametrize(
    ("text", "width"),
    [("中", 2), ("e\u0301", 1), (FAMILY, 2), ("❤\ufe0f", 2), ("🇫🇷🇩🇪", 4), ("👍🏽", 2), ("कि", 2)],
)
def test_a_cluster_takes_one_or_two_cells(engine, prefix, text, width):
    emulator = terminal(engine, prefix + text)
    assert (emulator.screen_text()[0], emulator.cursor.x) == (text, width)


def test_unchanged_rows_are_the_same_objects(engine):
    emulator = terminal(engine, "\x1b[1mfirst\r\nsecond")
    before = emulator.screen_rows()
    emulator.feed(b"!")
    after = emulator.screen_rows()
    assert after[0] is before[0]
    assert (before[1], after[1]) == ("\x1b[0;1msecond", "\x1b[0;1msecond!")


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ("", Modes()),
        ("\x1b[?1h\x1b=", Modes(application_cursor=True, application_keypad=True)),
        ("\x1b[?2004;1004h\x1b[20h", Modes(bracketed_paste=True, focus_reports=True, newline=True)),
        ("\x1b[?9h", Modes(mouse="x10")),
        ("\x1b[?1003h\x1b[?1006;1000h", Modes(mouse="click", mouse_format="sgr")),
        ("\x1b[?1002;1015;1006h\x1b[?1015l", Modes(mouse="drag", mouse_format="sgr")),
        ("\x1b[?1002h\x1b[?1000l", Modes()),
        ("\x1b[?1049h\x1b[?1007l", Modes(alternate_screen=True, alternate_scroll=False)),
        ("\x1b[>1u\x1b[>3u\x1b[<u", Modes(kitty_flags=1)),
        ("\x1b[=5u\x1b[=2;2u\x1b[=1;3u", Modes(kitty_flags=6)),
        ("\x1b[?1049h\x1b[>1u\x1b[?1049l", Modes()),
        ("\x1b[>4;2m", Modes(modify_other_keys=2)),
        ("\x1b[>4;2m\x1b[>4;m", Modes()),
        ("\x1b[?1;1003;1049h\x1b[>4;1m\x1b[>1u\x1bc", Modes()),
    ],
)
def test_modes(engine, output, expected):
    assert terminal(engine, output).modes == expected


def test_cursor(engine):
    assert terminal(engine, "0123456789").cursor == Cursor(9, 0, visible=True, shape=0)
    assert terminal(engine, "\x1b[2;3H\x1b[?25l\x1b[5 q").cursor == Cursor(2, 1, False, 5)


def test_synchronized_output(engine):
    emulator = terminal(engine, "\x1b[?2026hx")
    assert emulator.synchronizing
    assert emulator.screen_rows()[0] == "x"  # for a painter that has waited long enough
    emulator.feed(b"\x1b[?2026l")
    assert not emulator.synchronizing


@pytest.mark.parametrize(
    ("query", "answer"),
    [
        ("\x1b[c", "\x1b[?62;22c"),
        ("\x1b[>c", "\x1b[>1;0;0c"),
        ("\x1b[5n", "\x1b[0n"),
        ("ab\x1b[6n", "\x1b[1;3R"),
        ("\x1b[>5u\x1b[?u", "\x1b[?5u"),
        ("\x1b[?2026$p", "\x1b[?2026;2$y"),
        ("\x1b[?2048h\x1b[?2048$p", "\x1b[?2048;0$y"),
        ("\x1b[18t", "\x1b[8;4;10t"),
        ("\x1b[?996n", "\x1b[?997;2n"),
        ("\x1b[1m\x1bP$qm\x1b\\", "\x1bP1$r0;1m\x1b\\"),
        ("\x1b]10;?\a", "\x1b]10;rgb:0101/0202/0303\a"),
        ("\x1b]11;?\x1b\\", "\x1b]11;rgb:ffff/fefe/fdfd\x1b\\"),
        ("\x1b]4;1;?;196;?\a", "\x1b]4;1;rgb:0707/0808/0909\a\x1b]4;196;rgb:ffff/0000/0000\a"),
    ],
)
def test_answers(engine, query, answer):
    emulator = terminal(engine)
    emulator.set_colours(Colours((1, 2, 3), (255, 254, 253), ((7, 8, 9),) * 16))
    assert emulator.feed(query.encode()).replies == answer.encode()


def test_clipboard_is_written_and_never_read(engine):
    emulator = terminal(engine)
    assert emulator.feed(b"\x1b]52;c;aMOp\a") == Feedback(clipboard="hé")
    assert emulator.feed(b"\x1b]52;c;!!\a\x1b]5522;type=read;Lg==\a") == Feedback()


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        (b"\x1b]52;c;?\a", Feedback(b"\x1b]52;c;\a")),
        (b"\x1b]52;p;?\x1b\\", Feedback(b"\x1b]52;p;\x1b\\")),
        (b"\x1b]52;;?\a", Feedback(b"\x1b]52;c;\a")),
        (b"\x1b]52;p;aGk=\a", Feedback(primary="hi")),
        (b"\x1b]52;s0;aGk=\a", Feedback(primary="hi")),
        (b"\x1b]52;pc;aGk=\a", Feedback(clipboard="hi")),
        (b"\x1b]52;;aGk=\a", Feedback(clipboard="hi")),
    ],
)
def test_selections_are_told_apart_and_read_as_empty_wherever_a_read_ends(engine, output, expected):
    for cut in range(len(output)):
        emulator = terminal(engine)
        assert [*filter(any, map(emulator.feed, (output[:cut], output[cut:])))] == [expected]
        assert not any(emulator.screen_text())


def test_bell(engine):
    emulator = terminal(engine)
    assert [emulator.feed(data).bell for data in (b"\a", b"\x1b]0;title\a")] == [True, False]


def test_scrollback(engine):
    emulator = terminal(engine, "\x1b[1m" + numbered(20))
    assert emulator.history_size == 17
    assert list(emulator.rows_at(-2, 21)) == [f"\x1b[0;1m{n}" for n in range(19)]
    assert emulator.text_at(18, 9) == ["18", "19", ""]
    assert list(emulator.rows_at(99, 3)) == []
    emulator.feed(b"x")
    assert emulator.screen_rows()[::3] == ("\x1b[0;1m17", "\x1b[0;1mx")
    emulator.compact()
    assert emulator.text_at(0, 2) == ["0", "1"]
    emulator.feed(b"\x1b[3J")
    assert emulator.history_size == 0


@pytest.mark.parametrize("columns", [40, 200])
@pytest.mark.parametrize("style", ["", "\x1b[38;5;{0}mx\x1b[48;5;{0}mx\x1b[m"])
def test_scrollback_holds_about_the_lines_asked_for(engine, columns, style):
    emulator = terminal(engine, columns=columns, rows=24, scrollback=10_000)
    for batch in range(400):
        emulator.feed(
            "".join(style.format((batch + n) % 256) + "x\r\n" for n in range(100)).encode()
        )
    assert 10_000 <= emulator.history_size <= 13_000


def wide_lines(first, count, width=96):
    return "".join(f"{n:0{width}}\r\n" for n in range(first, first + count)).encode()


def lines_held(emulator):
    return [int(line) for line in everything(emulator).split()]


@pytest.mark.parametrize("covered", [b"", b"\x1b[?1049h"])
@pytest.mark.parametrize("widths", [(69,), (69, 34, 9)])
def test_narrowing_deletes_no_line(engine, widths, covered):
    emulator = terminal(engine, columns=140, rows=24, scrollback=10_000)
    emulator.feed(wide_lines(0, 9000) + covered)
    for columns in widths:
        emulator.resize(columns, 24)
    emulator.feed(covered.replace(b"h", b"l") + wide_lines(9000, 900))
    emulator.resize(140, 24)
    assert lines_held(emulator) == list(range(9900))


@pytest.mark.parametrize(("before", "width"), [(0, 96), (0, 300), (30_000, 200)])
def test_the_limit_counts_lines_however_they_wrap(engine, before, width):
    emulator = terminal(engine, columns=69, rows=24, scrollback=5000)
    emulator.feed(wide_lines(0, before, 5))
    emulator.compact()
    emulator.feed(wide_lines(before, 12_000, width))
    assert 5000 <= len(lines_held(emulator)) <= 7000


def test_one_endless_line_is_bounded(engine):
    emulator = terminal(engine, columns=80, rows=24, scrollback=1000)
    emulator.feed(b"x" * 3_000_000)
    assert 5000 < emulator.history_size < 8000


def test_no_scrollback(engine):
    assert terminal(engine, numbered(50), scrollback=0).history_size == 0
    assert terminal(engine, "\x1b[?1049h" + numbered(50)).history_size == 0


def test_reflow_keeps_text_styles_cursor_and_anchors(engine):
    text = "first line 中文 is long\n" + "\n".join("abcde") + "\n$ typing"
    emulator = terminal(engine, "\x1b[1m" + text.replace("\n", "\r\n"))
    anchor = emulator.anchor(Point(1, 6))
    for size in (6, 3), (30, 10), (13, 2), (10, 4):
        emulator.resize(*size)
        assert emulator.size == size
        assert len(emulator.screen_rows()) == size[1]
        assert everything(emulator) == text
        assert emulator.text_between(anchor.point, anchor.point) == "i"
        assert all(row.startswith("\x1b[0;1m") for row in emulator.rows_at(0, 5))
    emulator.feed(b"!")
    assert everything(emulator) == text + "!"


def test_resize_under_the_alternate_screen(engine):
    emulator = terminal(engine, "0123456789ab\r\n$ \x1b[?1049h\x1b[Hfull-width")
    emulator.resize(20, 3)
    assert emulator.screen_text() == ["full-width", "", ""]
    emulator.feed(b"\x1b[?1049lx")
    assert emulator.screen_text() == ["0123456789ab", "$ x", ""]


def test_growing_does_not_undo_clear(engine):
    emulator = terminal(engine, numbered(20) + "\x1b[H\x1b[2J$")
    emulator.resize(12, 4)
    assert emulator.screen_text() == ["$", "", "", ""]


def test_size_is_at_least_one_cell(engine):
    emulator = terminal(engine, "中文 text")
    emulator.resize(0, -1)
    emulator.feed("中x".encode())
    assert (emulator.size, emulator.screen_text()) == ((1, 1), ["x"])


def test_text_between(engine):
    emulator = terminal(engine, "one two   three  \r\n\r\n中文")
    assert [emulator.is_wrapped(line) for line in (-1, 0, 1, 99)] == [False, True, False, False]
    assert emulator.text_between(Point(3, 2), Point(0, 4)) == "two   three\n\n中文"
    assert emulator.text_between(Point(3, 1), Point(3, 1)) == "中"


def test_anchor_is_lost_with_its_line(engine):
    emulator = terminal(engine, "x", columns=200, scrollback=10)
    anchor = emulator.anchor(Point(0, 0))
    emulator.feed(b"\x1b[?1049h")
    assert anchor.point is None
    emulator.feed(b"\x1b[?1049l")
    assert anchor.point == Point(0, 0)
    emulator.feed(b"\r\n" * 5000)
    assert anchor.point is None
    emulator.close()
    anchor.release()
    anchor.release()
    emulator.close()


def test_prompts_and_last_output(engine):
    emulator = terminal(engine, "banner\r\n")
    assert (emulator.prompt_lines(0, 20_000), last_output(emulator)) == ([], None)
    emulator.feed((command("a", "old\r\n") + command("b", "one long line\r\ntwo")).encode())
    emulator.feed(b"\x1b]133;A\a$ ")
    assert (emulator.prompt_lines(0, 20_000), last_output(emulator)) == (
        [1, 3, 7],
        "one long line\ntwo",
    )
    emulator.resize(20, 4)
    assert (emulator.prompt_lines(0, 20_000), last_output(emulator)) == (
        [1, 3, 6],
        "one long line\ntwo",
    )
    emulator.feed(b"c\r\n\x1b]133;C\a")
    assert last_output(emulator) == ""
    emulator.feed(b"so far")
    assert last_output(emulator) == "so far"


@pytest.mark.parametrize("unfinished", ["", "\x1b[3", "\x1b]0;tit", "\x1bPq", "\x1b"])
def test_reset_modes_keeps_the_primary_screen(engine, unfinished):
    modes = "\x1b[?1;1003;1006;2004;2026h\x1b[?25l\x1b[>1u\x1b[>4;2m\x1b[3 q\x1b[1;2r\x1b(0\x1b[41m"
    emulator = terminal(engine, f"kept\r\n\x1b[>1u\x1b[?1049h{modes}{unfinished}")
    emulator.reset_modes()
    assert emulator.feed(b"q\r\n\r\nq") == Feedback()
    assert list(emulator.screen_rows()) == ["kept", "q", "", "q"]
    assert (emulator.modes, emulator.cursor) == (Modes(), Cursor(1, 3))
    assert not emulator.synchronizing


def test_rows_stay_right_after_the_render_cache_is_freed(engine):
    emulator = terminal(engine, "zero\r\none\r\ntwo")
    before = emulator.screen_rows()
    emulator.free_render_cache()
    assert emulator.screen_rows() == before
    emulator.feed(b"\r\nsix\r\nten")
    emulator.free_render_cache()
    assert list(emulator.screen_rows()) == ["one", "two", "six", "ten"]
    assert list(emulator.rows_at(0, 1)) == ["zero"]
