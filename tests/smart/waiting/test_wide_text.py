"""A cursor's column counts cells, which are not always characters."""

import pytest

from tests.smart.playing import CATALOG, Play
from tests.support.engines import both_engines, terminal
from vaulterm.base.width import text_width
from vaulterm.smart.events import ProcessesUnknown, ScreenSeen
from vaulterm.smart.scan.addresses import AddressFinder
from vaulterm.smart.waiting.detector import shape_of
from vaulterm.smart.waiting.lines import before_cursor
from vaulterm.smart.waiting.shapes import PromptForm
from vaulterm.transport.shells.startup.prompt import rows_above_cursor

WORDS = pytest.mark.parametrize(
    "word", ["build", "ビルド中", "re\u0301sume\u0301s", "🚀go", "👩‍💻go"]
)


def screen_of(engine, text):
    emulator = terminal(engine, columns=40)
    emulator.feed(text.encode())
    return ScreenSeen(tuple(emulator.screen_text()), emulator.cursor.y, emulator.cursor.x, False)


@both_engines
@WORDS
@pytest.mark.parametrize(
    ("text", "form"),
    [
        ("{}", PromptForm.TEXT),
        ("{} ", PromptForm.OPEN),
        ("{}? ", PromptForm.QUESTION),
        ("~/{}$ ", PromptForm.REPL),
        ("~/{}$ ls\b\b", PromptForm.REPL),
    ],
)
def test_a_line_has_the_same_shape_in_any_script(engine, word, text, form):
    assert shape_of(screen_of(engine, text.format(word)), CATALOG.prompts).form is form


@WORDS
def test_the_cursor_is_found_in_a_wrapped_line(word):
    screen = ScreenSeen((word, "ing"), 1, 3, False, wrapped=((0, 0),))
    assert shape_of(screen, CATALOG.prompts)[:2] == (PromptForm.TEXT, f"{word}ing")


@WORDS
def test_the_cursor_is_found_right_of_a_split(word):
    left = f"{word} │$ "
    assert before_cursor(ScreenSeen((f"{left}more",), 0, text_width(left), False)) == "$ "


@WORDS
def test_a_prompt_ends_a_command_where_there_is_no_probe(word):
    prompt = f"~/{word}$ "
    play = Play().tell(ProcessesUnknown("refused")).prints(prompt).shows(prompt)
    play.at(1).types().prints("\r\n").shows(f"{prompt}make\n").at(3).expect(state="running")
    play.prints(prompt).shows(f"{prompt}make\n{prompt}").expect(state="idle")


@WORDS
def test_an_address_that_is_broken_at_the_edge_is_joined(word):
    finder, start = AddressFinder(), f"{word} http://localhost:51"
    finder.columns = text_width(start)
    assert [each.address.port for each in finder.feed(f"{start}\r\n73/\r\n".encode(), 0)] == [5173]


@WORDS
def test_the_rows_of_a_long_prompt_are_counted_in_cells(word):
    prompt, width = f"~/{word}$ ".encode(), text_width(word) + 4
    assert [rows_above_cursor(prompt, columns) for columns in (width, width - 1)] == [0, 1]
