"""Enter in the Inbox means what it would mean at the prompt itself."""

import pytest

from tests.smart.playing import CATALOG
from vaulterm.smart.status import Choice
from vaulterm.smart.waiting.answers import default_choice, inline_choices, numbered_choices


@pytest.mark.parametrize(
    ("line", "label"),
    [
        ("Wipe the disk? [y/N]", "No"),
        ("Continue? [Y/n]", "Yes"),
        ("Remove Docs/old? (y/n)", "No"),
        ("Fortfahren? [J/n]", "J"),
        ("Proceed (yes/no) [yes]:", "Yes"),
        ("Ok to proceed? (y)", "Yes"),
        ("*** sshd_config (Y/I/N/O/D/Z) [default=N] ?", "No"),
        ("rm: remove regular file 'Y/old'?", "No"),
        ("(2/2) Stage this hunk [y,n,q,a,d,K,g,/,e,?]?", "No"),
        ("Pick one [a/b/c]", "a"),
    ],
)
def test_a_prompt_names_its_default_or_else_it_is_no(line, label):
    choices = inline_choices(line, CATALOG.prompts)
    assert choices[default_choice(line, choices)].label == label


def test_a_list_has_its_default_in_brackets_or_under_its_pointer():
    assert default_choice("Choose [2]:", numbered_choices(["1) production", "2) staging"])) == 1
    assert default_choice("Erase?", [Choice("Yes", b"\x1b[A\r"), Choice("Cancel", b"\r")]) == 1
    assert default_choice("Which?", [Choice("Lint", b" ", False), Choice("Submit", b"\r")]) == 0
