import pytest

from vaulterm.base.prompts import (
    ends_with_prompt,
    is_whole_prompt,
    may_end_with_prompt,
    text_after_prompt,
    whole_command_line,
)
from vaulterm.base.secret_labels import is_password_prompt, may_name_secret, names_secret


@pytest.mark.parametrize("prompt", ["me@web:~$ ", "host1% ", "me@mac app % ", "❯ ", "λ ", "db=> "])
def test_a_prompt_is_one_at_every_degree_of_certainty(prompt):
    assert ends_with_prompt(prompt) and may_end_with_prompt(prompt)
    assert text_after_prompt(f"{prompt}make all      12:30") == "make all"


@pytest.mark.parametrize("text", ["Copied 50% ", "Name › ", "$ \n", "costs 5$"])
def test_what_only_resembles_a_prompt(text):
    assert not ends_with_prompt(text)


@pytest.mark.parametrize(
    ("label", "degree"),
    [
        ("Password for me:", 3),
        ("Verification code:", 3),
        ("Paste your API key", 2),
        ("Mot de passe :", 2),
        ("Which key?", 1),
        ("Your name:", 0),
    ],
)
def test_each_degree_of_secret_includes_the_surer_ones(label, degree):
    found = [check(label) for check in (may_name_secret, names_secret, is_password_prompt)]
    assert found == [index < degree for index in range(3)]


@pytest.mark.parametrize(
    ("row", "first_shown", "to_edge", "line"),
    [
        ("me@web:~$ sync   --dry-run > log", "", False, "sync   --dry-run > log"),
        ("me@web:~$  job > job.log", "", False, " job > job.log"),
        ("me@web ~> job", "", False, "job"),
        ("➜  app git:(main) ✗ job", "➜  app git:(main) ✗ ", False, "job"),
        ("➜  app git:(main) ✗ job", "", False, None),
        ("[cpu 5 % ] $ job", "[cpu 5 % ] $ ", False, "job"),
        ("~ % job          [12:30]", "~ % ", True, "job"),
        ("~ % job -n [12:30]", "~ % ", True, None),
        ("> job", "> ", False, None),
        ("cmdand> job", "cmdand> ", False, None),
        ("    job > job.log", "    ", False, None),
    ],
)
def test_a_command_line_is_read_whole_or_not_at_all(row, first_shown, to_edge, line):
    prompt = first_shown if is_whole_prompt(first_shown) else ""
    assert whole_command_line(row, prompt, to_edge=to_edge) == line
