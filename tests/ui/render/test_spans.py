import pytest
from hypothesis import given
from hypothesis import strategies as st

from vaulterm.terminal.rows.cells import plain, row_width
from vaulterm.ui.chrome.panels import Panel
from vaulterm.ui.input.keymap import chord_label
from vaulterm.ui.render import theme
from vaulterm.ui.render.spans import Span, width_of, wrap
from vaulterm.ui.render.strings import short_folder, size_text
from vaulterm.ui.render.theme import Theme
from vaulterm.ui.widgets.lists import fuzzy_filter

AWKWARD = st.lists(
    st.sampled_from([*"a \n\t\x1b\x9b界é\u0301\u202e🇫", "👩‍👩‍👧", "❤️", "👍🏽"]) | st.characters()
)


THEME = Theme(None, colour=True)


@given(st.lists(AWKWARD.map("".join), max_size=4), st.integers(1, 30))
def test_any_text_fills_its_line_exactly_and_stays_text(texts, width):
    (row,) = Panel.draw(THEME, 0, 0, width, [[Span(text) for text in texts]], "bar").layer.rows
    assert row_width(row) == width
    assert not set(plain(row)) & set("\n\t\x1b\x9b\u202e")


def test_wrapped_text_of_mixed_widths_fits_and_loses_nothing():
    text = "設定ファイルを読み込めませんでした because the folder /srv/app is not readable by you"
    lines = wrap(text, 24)
    assert max(map(width_of, lines)) <= 24
    shown = "".join(span.text for line in lines for span in line)
    assert shown.replace(" ", "") == text.replace(" ", "")


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("web", ["web", "web-2", "old-web", "cobweb"]),
        ("WB2", ["web-2"]),
        ("old web", ["old-web"]),
        ("[", []),
    ],
)
def test_fuzzy_search_ranks_whole_and_early_matches_first(query, found):
    assert (
        fuzzy_filter(
            query, ["cobweb", "wide-table", "old-web", "web-2", "web"], lambda name: (name, "")
        )
        == found
    )


@pytest.mark.parametrize(
    ("function", "value", "text"),
    [
        (short_folder, "/home/me/app/web", "…/app/web"),
        (short_folder, "/srv/app", "/srv/app"),
        (size_text, 999, "999 B"),
        (size_text, 1_500_000, "1.5 MB"),
        (chord_label, "ctrl+]", "Ctrl-]"),
        (chord_label, "ctrl++", "Ctrl-+"),
        (chord_label, "shift+left", "Shift-←"),
        (chord_label, "x", "x"),
    ],
)
def test_wording(function, value, text):
    assert function(value) == text


def luminance(colour):
    levels = [level / 255 for level in bytes.fromhex(colour[1:])]
    linear = [v / 12.92 if v <= 0.04045 else ((v + 0.055) / 1.055) ** 2.4 for v in levels]
    return sum(weight * v for weight, v in zip((0.2126, 0.7152, 0.0722), linear, strict=True))


@pytest.mark.parametrize("palette", [{k: v[n] for k, v in theme.PALETTE.items()} for n in (0, 1)])
def test_all_chrome_text_has_the_contrast_that_wcag_asks_for(palette):
    inks = ("text", "dim", *theme.TINTS)
    pairs = [(ink, ground) for ink in inks for ground in ("bar", "surface", "raised")]
    for ink, ground in pairs + [("on-tint", tint) for tint in theme.TINTS]:
        low, high = sorted(luminance(palette[name]) + 0.05 for name in (ink, ground))
        assert high / low >= 4.5, (ink, ground)


@pytest.mark.parametrize(
    ("style", "codes"),
    [
        ("surface dim", {"0"}),
        ("bar selected dim", {"0", "7"}),
        ("surface selected green", {"0", "7"}),
        ("surface field", {"0", "4"}),
        ("bar red", {"0", "31"}),
        ("bar selected on-pink", {"0", "97", "45"}),
    ],
)
def test_with_sixteen_colours_the_chrome_stays_on_the_terminals_own_ground(style, codes):
    assert set(Theme(None, colour=True, shades=False).sgr(style)[2:-1].split(";")) == codes
