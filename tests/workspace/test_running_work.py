import pytest

from vaulterm.workspace.app import describe_what_ends


@pytest.mark.parametrize(
    ("things", "sentence"),
    [
        (["vim"], "This ends vim."),
        (["vim", "make", "vim"], "This ends vim (×2) and make."),
        (list("abcdefgghi"), "This ends a, b, c, d, e, f and 4 more."),
    ],
)
def test_what_would_end_is_listed_with_alike_ones_counted(things, sentence):
    assert describe_what_ends(things) == sentence
