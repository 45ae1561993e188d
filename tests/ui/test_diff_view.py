"""The diff's layout, on any text at any width."""

import difflib

from hypothesis import given, settings
from hypothesis import strategies as st

from vaulterm.base.text import UNSAFE
from vaulterm.features.review.patches import escape_hidden
from vaulterm.transport.git.changes import ChangedFile
from vaulterm.ui.render.code import ColouredPatch, changed_words
from vaulterm.ui.render.spans import fold_line, width_of
from vaulterm.ui.widgets.diff import DiffView

PIECES = [
    "a",
    "def ",
    '"',
    " ",
    "\r",
    "\x1b[2J",
    "\u202e",
    "\u200d",
    "漢",
    "\udcff",
    "\0",
    "-- ",
    "@@",
]
texts = st.lists(st.lists(st.sampled_from(PIECES), max_size=30).map("".join), max_size=8)


def patch_of(old, new):
    text = "".join(difflib.unified_diff(*([f"{x}\n" for x in side] for side in (old, new)), n=99))
    data = text.encode(errors="surrogateescape")
    patch = ColouredPatch(ChangedFile("a.py", "modified", content="text", patch=data))
    patch.load_lexer()
    return patch


@settings(max_examples=40)
@given(texts, texts, st.sampled_from([20, 76, 150]), st.lists(st.integers(-30, 30), max_size=6))
def test_every_character_is_shown_and_the_cursor_stays_in_view(old, new, width, moves):
    patch, view = patch_of(old, new), DiffView(list)
    assert old == new or [*patch.new.texts.values()] == new
    for index, line in enumerate(patch.lines):
        parts = fold_line(patch.spans(index, "", ""), width)
        shown = "".join(span.text for part in parts for span in part)
        assert shown == escape_hidden(line.text) and not UNSAFE.search(shown)
        assert all(width_of(part) <= width for part in parts)
    view.show(patch, [], width)
    for by in moves:
        view.move(by)
        content = view.create_content(width, 5)
        assert [content.get_line(n)[0][1] for n in range(5)].count("▌") == 1
        view.show(patch_of(new, old) if by % 2 else patch, [], width)


def test_only_the_words_that_changed_are_marked():
    assert changed_words("total = price * 2", "total = cost * 2") == [range(8, 13)]
    assert changed_words("nothing alike", "x = 1") == []
