"""Real programs, replayed. The expected screens are tmux's; recordings/record.py makes them."""

from pathlib import Path

import pytest

from tests.support.engines import both_engines, terminal
from vaulterm.terminal.rows.cells import plain

each_recording = pytest.mark.parametrize(
    "recording", sorted(Path(__file__).with_name("recordings").glob("*.out")), ids=lambda p: p.stem
)


def replay(engine, recording):
    emulator, output = terminal(engine, columns=80, rows=24), recording.read_bytes()
    for start in range(0, len(output), 97):
        emulator.feed(output[start : start + 97])
        emulator.screen_rows()  # a row that misses a change would stay stale
    return emulator


@both_engines
@each_recording
def test_screen_is_what_tmux_showed(engine, recording):
    emulator = replay(engine, recording)
    expected = recording.with_suffix(".txt").read_text(encoding="utf-8").splitlines()
    assert emulator.screen_text() == expected
    assert [plain(row).rstrip() for row in emulator.screen_rows()] == expected


@each_recording
def test_engines_agree_on_styles_cursor_and_modes(recording):
    first, second = replay("ghostty", recording), replay("pyte", recording)
    assert first.screen_rows() == second.screen_rows()
    assert (first.cursor, first.modes) == (second.cursor, second.modes)
