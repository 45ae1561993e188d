"""The painter, judged by what an emulator shows when it plays the outer terminal."""

import random
import re

import pytest

from tests.support.tmux import Tmux
from vaulterm.terminal.emulator import Cursor
from vaulterm.terminal.engines.loading import EngineUnavailable, create_emulator
from vaulterm.terminal.rows.cells import RESET, clip, plain, row_width
from vaulterm.terminal.schemes.catalog import load_schemes
from vaulterm.terminal.schemes.recolour import ColourSupport
from vaulterm.ui.render.compositor import Compositor, Layer

HIDDEN = Cursor(0, 0, visible=False)
NORD = load_schemes(None)["Nord"].colours
AWKWARD = ["👨‍👩‍👧", "❤️", "🇫🇷", "👍🏽", "日本", "e\u0301", "1️⃣", "क्षि", "😀"]
OUTPUT = [
    *AWKWARD,
    *("word ", "a longer run of text ", "─│", "\r\n", "\r\n", "\t"),
    *("\x1b[31m", "\x1b[1;44m", "\x1b[38;2;1;2;3m", "\x1b[4:3m", "\x1b[7m", "\x1b[m", "\x1b[m"),
    *("\x1b[K", "\x1b[2J", "\x1b[H", "\x1b[4;9H", "\x1b[2L", "\x1b[3P", "\x1b[5 q", "\x1b[2 q"),
    *("\x1b[?1049h", "\x1b[?1049l", "\x1b[?25l", "\x1b[?25h"),
    "\x1b]8;;https://example.org\x1b\\link\x1b]8;;\x1b\\",
]


@pytest.fixture(params=["ghostty", "pyte"])
def terminal(request):
    """Makes emulators, and closes them afterwards."""
    made = []

    def make(columns, rows):
        try:
            made.append(create_emulator(request.param, columns, rows, 100))
        except EngineUnavailable as reason:
            pytest.skip(str(reason))
        return made[-1]

    yield make
    for emulator in made:
        emulator.close()


def compositor(columns, rows, depth=None):
    painter = Compositor(depth or ColourSupport())
    painter.resize(columns, rows)
    return painter


def flatten(layers, columns, rows):
    """The slow, plain way: paste each layer's rows over those below."""

    def exactly(row, start, stop):
        piece = clip(row, start, stop)
        return RESET + piece + RESET + " " * (stop - start - row_width(piece))

    screen = [""] * rows
    for layer in layers:
        left, right = max(layer.x, 0), min(layer.x + layer.width, columns)
        for y, row in enumerate(layer.rows, layer.y):
            if 0 <= y < rows and left < right:
                middle = exactly(row, left - layer.x, right - layer.x)
                screen[y] = exactly(screen[y], 0, left) + middle + clip(screen[y], right, columns)
    return screen


def appearance(emulator):
    """Its rows, without the spaces that were written where the painter erases."""
    return [
        re.sub(r"(^[^\x1b]*?|\x1b\[0m[^\x1b]*?) *$", r"\1", row).removesuffix(RESET)
        for row in emulator.screen_rows()
    ]


@pytest.mark.parametrize("seed", range(4))
def test_frames_reproduce_the_panes_through_floods_overlays_and_resizes(terminal, seed):
    chance = random.Random(seed)
    columns, rows = 41, 10
    left, right, outer, expected = (terminal(width, rows) for width in (20, 20, 41, 41))
    painter, overlays = compositor(columns, rows), []
    for step in range(120):
        for pane in (left, right):
            pane.feed("".join(chance.choices(OUTPUT, k=chance.choice([0, 2, 150]))).encode())
        if chance.random() < 0.1:
            columns, rows = chance.randint(9, 60), chance.randint(2, 14)
            for screen in (outer, expected, painter):
                screen.resize(columns, rows)
            left.resize(columns // 2, rows)
            right.resize(columns - columns // 2 - 1, rows)
        if chance.random() < 0.4:
            dialog = ["\x1b[45m日本語 dialog", "", "❤️ ok"]
            overlays = [
                Layer(chance.randint(-5, columns), chance.randint(-2, rows), 14, dialog)
                for _ in range(chance.randrange(3))
            ]
        middle = columns // 2
        layers = [
            Layer(0, 0, middle, left.screen_rows()),
            Layer(middle, 0, 1, ["│"] * rows),
            Layer(middle + 1, 0, columns - middle - 1, right.screen_rows()),
            *overlays,
        ]
        outer.feed(painter.frame(layers, left.cursor))
        if step % 2:
            left.feed("".join(chance.choices(OUTPUT, k=3)).encode())
            layers[0] = layers[0]._replace(rows=left.screen_rows())
            outer.feed(painter.update_layer(0, left.screen_rows(), left.cursor))
        for y, row in enumerate(flatten(layers, columns, rows), 1):
            expected.feed(f"\x1b[{y}H{RESET}\x1b[2K{row}".encode())
        assert appearance(outer) == appearance(expected), step
        assert outer.cursor == left.cursor or not (outer.cursor.visible or left.cursor.visible)


def test_only_what_changed_is_sent_in_one_synchronized_update():
    painter, rows = compositor(20, 3), ["one", "two", "three"]
    layers = [Layer(0, 0, 10, rows), Layer(10, 0, 10, ["side"] * 3)]
    painter.frame(layers, HIDDEN)
    assert painter.frame(layers, HIDDEN) == b""
    rows[1] = "2nd"
    frame = painter.frame(layers, HIDDEN)
    assert frame.startswith(b"\x1b[?2026h") and frame.endswith(b"\x1b[?2026l")
    assert re.findall(rb"one|2nd|three|side", frame) == [b"2nd"]
    frame = painter.frame([*layers, Layer(12, 2, 2, ["up"])], HIDDEN)
    assert re.findall(rb"one|2nd|three|side|up", frame) == [b"up"]
    painter.invalidate()
    assert painter.update_layer(0, rows, HIDDEN) is None
    assert painter.frame(layers, HIDDEN).count(b"side") == 3


@pytest.mark.parametrize("erases_in_colour", [True, False])
def test_a_scheme_fills_its_layer_and_no_other(terminal, erases_in_colour):
    outer, painter = (
        terminal(8, 1),
        compositor(8, 1, ColourSupport(erases_in_colour=erases_in_colour)),
    )
    plain_layer = Layer(4, 0, 4, ["\x1b[31mb"])
    outer.feed(painter.frame([Layer(0, 0, 4, ["\x1b[31ma"]), plain_layer], HIDDEN))
    before = outer.screen_rows()[0]
    frame = painter.frame([Layer(0, 0, 4, ["\x1b[31ma"], NORD), plain_layer], Cursor(1, 0))
    outer.feed(frame)
    row = outer.screen_rows()[0]
    assert "38;2;191;97;106" in clip(row, 0, 1) and "48;2;46;52;64" in clip(row, 3, 4)
    assert clip(row, 4, 8) == clip(before, 4, 8)
    assert b"\x1b]12;#d8dee9" in frame
    assert b"\x1b]112" in painter.frame([plain_layer], Cursor(1, 0))


def test_the_border_stays_straight_in_a_terminal_that_measures_differently(tmp_path):
    """tmux gives many of these another width. A frame that repaints only the pane follows."""
    painter, height = compositor(30, len(AWKWARD) + 1), len(AWKWARD)
    others = [Layer(10, 0, 1, ["|"] * height), Layer(11, 0, 19, ["right"] * height)]
    rows = [" " * (10 - 2 * row_width(text)) + text * 2 for text in AWKWARD]
    frames = painter.frame([Layer(0, 0, 10, ["#" * 10] * height), *others], HIDDEN)
    frames += painter.frame([Layer(0, 0, 10, rows), *others], HIDDEN)
    # Overwriting the pane's ten columns leaves what is beside it, at its true place.
    wipe = b"".join(b"\x1b[%dH0123456789" % y for y in range(1, height + 1))
    (tmp_path / "frames").write_bytes(frames + b"\r\npainted")
    (tmp_path / "wipe").write_bytes(wipe + b"\r\nwiped")
    script = "stty -echo; cat frames; read _; cat wipe; read _"
    with Tmux(tmp_path, ["sh", "-c", script], size=(30, height + 1)) as tmux:
        assert "#" not in tmux.wait_text("painted")
        tmux.keys("Enter")
        tmux.wait_text("wiped")
        assert tmux.lines()[:height] == ["0123456789|right"] * height


def test_nothing_but_text_style_and_safe_links_leaves_a_row():
    chance = random.Random(5)
    atoms = ["\x1b", "[", "]", "8;;", "52;c;", "2J", "31", "m", "\x07", "\x9b", "\x1b\\", "\r\n"]
    atoms += ["\x1b]8;;", "http://", "\x1bP", "\x1b[?1049l", "\x1b[31m", "\ud800", "😀", "\x0e"]
    ours = r"\x1b\[(?:[0-9;:]*[mHXG]|\?(?:2026|25|7)[hl])|\x1b\]8;;(?:http://[!-~]*)?\x1b\\"
    painter = compositor(12, 1)
    for _ in range(3000):
        row = "".join(chance.choices(atoms, k=10))
        frame = painter.frame([Layer(-chance.randrange(2), 0, 12, [row])], HIDDEN).decode()
        text = re.sub(ours, "", frame)
        assert text.isprintable() and row_width(plain(text)) <= 12, repr(row)
        assert re.findall(r"\x1b\]8;;(.)", frame)[-1:] in ([], ["\x1b"]), repr(row)


@pytest.mark.parametrize("size", [(0, 0), (1, 1), (5, 2)])
def test_a_cursor_off_the_screen_is_hidden(size):
    frame = compositor(*size).frame([Layer(0, 0, 9, ["日本"] * 9)], Cursor(7, 7))
    assert b"\x1b[?25l" in frame and b"\x1b[?25h" not in frame


@pytest.mark.parametrize(
    ("name", "columns"),
    [("kitty(0.41.1)", [3, 5, 10, 8]), ("kitty(0.42.0)", [3, 10, 6]), ("", [3, 10, 6])],
)
def test_an_older_kitty_gets_the_cells_that_it_needs_for_a_joined_emoji(name, columns):
    painter = compositor(20, 1)
    painter.set_terminal_name(name)
    frame = painter.frame([Layer(0, 0, 20, ["👩‍💻 ab   é\u0301"])], Cursor(5, 0)).decode()
    moves = re.findall(r"[^\x00-\x7f]\x1b\[(\d+)G|\x1b\[1;(\d+)H\x1b\[\?25h", frame)
    assert [int(pinned or cursor) for pinned, cursor in moves] == columns
