from unittest import mock

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.engines import both_engines, terminal
from vaulterm.terminal.emulator import Point
from vaulterm.terminal.rows import logical_lines

WORDS = ["a", "word", " ", " " * 12, "\r\n", "\r\n\r\n\r\n", "日本", "x" * 25, "e\u0301", "a\t"]


@both_engines
@settings(max_examples=200)
@given(
    words=st.lists(st.sampled_from(WORDS), min_size=5, max_size=40),
    rows=st.integers(1, 4),
    lines=st.none() | st.integers(1, 12),
    data=st.data(),
)
def test_the_pieces_add_up_to_the_text(engine, words, rows, lines, data):
    emulator = terminal(engine, "".join(words))
    points = st.builds(Point, st.integers(0, emulator.history_size + 3), st.integers(0, 9))
    everything = Point(0, 0), Point(emulator.history_size + 3, 9)
    for span in (everything, sorted(data.draw(st.tuples(points, points)))):
        with mock.patch.object(logical_lines, "MAX_PIECE_ROWS", rows):
            found = list(logical_lines.pieces_backwards(emulator, span, lines))
        expected = emulator.text_between(*span).split("\n")[-(lines or 0) :]
        assert "".join(reversed(found)) == "\n".join(expected)
    emulator.close()
