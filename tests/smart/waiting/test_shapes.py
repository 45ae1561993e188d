"""Screens were written from how each program looks; benchmarks/waiting runs the real ones."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.smart.playing import CATALOG
from vaulterm.base.width import text_width
from vaulterm.smart.events import ScreenSeen
from vaulterm.smart.waiting.answers import inline_choices
from vaulterm.smart.waiting.detector import shape_of
from vaulterm.smart.waiting.shapes import PromptForm


def screen(text, alternate=False):
    """The cursor is at the caret ‸, or else at the end."""
    before = text.partition("‸")[0].split("\n")
    lines = tuple(line.rstrip() for line in text.replace("‸", "").split("\n"))
    return ScreenSeen((*lines, ""), len(before) - 1, text_width(before[-1]), alternate)


FORMS = {
    PromptForm.OPTIONS: [
        "Fortfahren? [J/n] ",
        "Продолжить? [Д/н] ",
        "replace a? [y]es, [n]o, [A]ll: ",
        "n/s/q> ",
        "Press any key",
        "Press ENTER to continue or Ctrl-C to abort\n",
    ],
    PromptForm.QUESTION: [
        "続行しますか？",
        "Country Name (2 letter code) [AU]:",
        "package name: (app) ",
        "Enter passphrase: ",
        "Type the bucket's name to confirm.\n",
        "1) red\n2) blue\nFarbe: ",
    ],
    PromptForm.FIELD: [
        "Name: ",
        "名前：",
        "Port [8080] ",
        "Column -> ",
        "Domain:\n",
        "1: clean\n2: quit\nnow> ",
    ],
    PromptForm.OPEN: [
        "Jak se jmenujete ",
        "Budget in $ ",
        "Pick a colour\n> ",
        "Nom du projet\n> ",
        "Key (press TAB for no echo) ",
        "Name of the project\n   ",
    ],
    PromptForm.HINT: [
        "Press q to stop\n",
        "Watching for changes\n > q  quit\n",
        "Listening on :80\n",
    ],
    PromptForm.REPL: [
        "dev@web:~/my app$ ",
        "web% ",
        ">>> ",
        "In [3]: ",
        "postgres=# ",
        "Lua 5.4.6  Copyright (C) 1994-2023\n> ",
        "GNU gdb\n(gdb) ",
        "main::(-e:1):\t0\n  DB<1> ",
        "--More--(12%)",
    ],
    PromptForm.DEBUGGER: ["-> x = 1\n(Pdb) ", "Breakpoint 1, main () at a.c:3\n(gdb) "],
    PromptForm.MENU: [
        "? Stage\n❯ dev\n  prod\n",
        "◆  Framework\n│  ● Vue\n│  ○ React\n└\n",
        "? Packages … ‸\n✔ core\n✔ cli",
        "? Service\n❯ ‸  2/2\n❯ api\n  worker",
        "▌ dev\n▌ main\n  2/2 ────\n> ",
    ],
    PromptForm.TEXT: [
        "Downloading 45%",
        "Please wait\n",
        "Continue? [y/n] y\n",
        "Name: ‸Ada",
        "? Use git? Yes\n⠋ 3 of 9",
        "\n\n",
    ],
}


@pytest.mark.parametrize(
    ("text", "form"), [(text, form) for form, texts in FORMS.items() for text in texts]
)
def test_forms(text, form):
    assert shape_of(screen(text), CATALOG.prompts).form is form


@pytest.mark.parametrize(
    ("text", "progress"),
    [("Linking: ", True), ("Test 3: ", True), ("Now compiling: ", True), ("Full name: ", False)],
)
def test_a_label_may_be_a_step_of_work(text, progress):
    assert shape_of(screen(text), CATALOG.prompts).progress is progress


@pytest.mark.parametrize(
    ("line", "keys"),
    [
        ("Go on? [Y/n]", "y n"),
        ("Stage [y,n,q,a,A]?", "y n q a A"),
        ("(yes/no/[fingerprint])?", "yes no"),
        ("Compiling (3/10)", ""),
        ("In [src/main]", ""),
    ],
)
def test_spelled_out_answers(line, keys):
    assert [
        choice.keys.decode() for choice in inline_choices(line, CATALOG.prompts)
    ] == keys.split()


def test_a_question_wider_than_the_pane_is_one_line():
    rows = ("Replace the", "old file? [y", "/n]")
    shape = shape_of(ScreenSeen(rows, 2, 4, False, wrapped=((0, 1), (1, 0))), CATALOG.prompts)
    assert (shape.form, shape.text) == (PromptForm.OPTIONS, "Replace the old file? [y/n]")


def test_a_list_is_answered_by_moving_its_pointer():
    shape = shape_of(screen("? Stage\n  dev\n❯ test\n  prod\n"), CATALOG.prompts)
    assert [(each.label, each.keys) for each in shape.choices] == [
        ("dev", b"\x1b[A\r"),
        ("test", b"\r"),
        ("prod", b"\x1b[B\r"),
    ]


@pytest.mark.parametrize("pointed", range(3))
def test_an_item_that_was_broken_at_the_edge_does_not_end_the_list(pointed):
    items = ["feat", "style: only the white space and the\nformatting", "perf"]
    rows = [f"{'❯' if index == pointed else ' '} {item}" for index, item in enumerate(items)]
    shape = shape_of(
        screen("\n".join(["? Type:", *rows, "(Move up and down to see more)"])), CATALOG.prompts
    )
    assert [each.label.partition(":")[0] for each in shape.choices] == ["feat", "style", "perf"]
    assert shape.choices[2].keys == b"\x1b[B" * (2 - pointed) + b"\r"


@pytest.mark.parametrize("rows", ["❯◯ lint\n ◉ test", " » ○ lint\n   ● test"])
def test_boxes_are_ticked_and_then_submitted(rows):
    shape = shape_of(screen(f"? Features\n{rows}\n"), CATALOG.prompts)
    assert [(each.label, each.ticked) for each in shape.choices] == [
        ("lint", False),
        ("test", True),
        ("Submit", None),
    ]


def test_a_row_of_buttons():
    box = "┌──────────────────┐\n│ Restart?         │\n│  <‸Yes>    <No>   │\n└──────────────────┘"
    shape = shape_of(screen(box, alternate=True), CATALOG.prompts)
    assert (shape.text, [each.keys for each in shape.choices]) == ("Restart?", [b"\r", b"\t\r"])


@pytest.mark.parametrize(("title", "secret"), [("DB root password", True), ("Host name", False)])
def test_a_box_that_asks_for_a_password(title, secret):
    box = f"┌──────────┐\n│ {title} │\n│ ‸________ │\n│  <Ok>  <Cancel> │\n└──────────┘"
    assert shape_of(screen(box, alternate=True), CATALOG.prompts).password is secret


PIECES = st.sampled_from([*"❯●○◆?>│┌┘ \n[]()/:\x1b\u202e", "<Ok>", "1) ", "y/n", "2/2", "Name"])


@given(st.lists(PIECES, max_size=40), st.integers(-1, 9), st.integers(0, 30), st.booleans())
def test_any_screen_gives_text_that_is_safe_to_show(pieces, row, column, alternate):
    shape = shape_of(
        ScreenSeen(tuple("".join(pieces).split("\n")), row, column, alternate), CATALOG.prompts
    )
    for text in (shape.text, *shape.context, *(choice.label for choice in shape.choices)):
        assert not set(text) & {"\x1b", "\u202e"}
