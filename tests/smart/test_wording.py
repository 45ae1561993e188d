import pytest

from vaulterm.smart.status import News
from vaulterm.smart.wording import detail, note, summary


@pytest.mark.parametrize(
    ("news", "words"),
    [
        (
            News("done", "sleep", cause="exited"),
            (
                "Exit code unknown",
                "Finished (exit code unknown)",
                "sleep · Finished (exit code unknown)",
            ),
        ),
        (News("done", "make", None, 0, "exited"), (None, None, "make finished")),
        (
            News("failed", "make", None, 2, "exited"),
            ("Exit code 2", None, "make failed · exit code 2"),
        ),
        (News("waiting", "apt", "Go on?"), ("Go on?", "Go on?", "apt needs you · Go on?")),
        (
            News("failed", "make", None, 2, "while_away"),
            ("While you were away — Exit code 2", *["make failed while you were away"] * 2),
        ),
    ],
)
def test_nothing_is_said_twice(news, words):
    assert (detail(news), note(news), summary(news)) == words
