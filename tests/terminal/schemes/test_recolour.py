import random
import re

import pytest

from vaulterm.terminal.emulator import Colours
from vaulterm.terminal.rows.cells import LINK_END
from vaulterm.terminal.schemes.recolour import (
    CACHED_SEQUENCES,
    ColourSupport,
    Recolouring,
    detect_colour_support,
)

SCHEME = Colours((1, 1, 1), (2, 2, 2), tuple((index, 0, 9) for index in range(16)))
FULL, PLAIN = ColourSupport(), ColourSupport(styled_underlines=False)


@pytest.mark.parametrize(
    ("depth", "colours", "given", "sent"),
    [
        (FULL, None, "0;1;4:3;31;48;5;200", "0;1;4:3;31;48;5;200"),
        (FULL, None, "38:2::1:2:3;58;2;4;5;6", "38;2;1;2;3;58:2::4:5:6"),
        (FULL, SCHEME, "", "0;38;2;1;1;1;48;2;2;2;2"),
        (FULL, SCHEME, "31;104", "38;2;1;0;9;48;2;12;0;9"),
        (FULL, SCHEME, "38;5;9;49", "38;2;9;0;9;48;2;2;2;2"),
        (FULL, SCHEME, "38;5;31;48;2;0;31;39", "38;5;31;48;2;0;31;39"),
        (FULL, SCHEME, "0;38;2;7;7;7", "0;38;2;1;1;1;48;2;2;2;2;38;2;7;7;7"),
        (PLAIN, None, "4:3;58;2;1;2;3;1;59", "4;1"),
        (PLAIN, None, "4:0;21", "24;4"),
        (ColourSupport(256), None, "0;38;2;255;0;0;48;2;30;30;30", "0;38;5;196;48;5;234"),
        (ColourSupport(256), SCHEME, "39", "38;5;16"),
        (ColourSupport(16), None, "38;2;250;130;130;48;5;235", "91;40"),
        (ColourSupport(16), None, "38;5;12;48;5;28;58;5;1", "94;42"),
        (FULL, None, "1;38;5;999;38;2;1", "1"),
    ],
)
def test_sgr(depth, colours, given, sent):
    assert Recolouring(depth, colours)[f"\x1b[{given}m"] == f"\x1b[{sent}m"


@pytest.mark.parametrize(
    ("given", "sent"),
    [
        ("id=7;https://example.org/a%20b?c;d", "id=7;https://example.org/a%20b?c;d"),
        ("x=\x9c;file://web/é \x9c", ";file://web/%C3%A9%20%C2%9C"),
        (";ssh://-oProxyCommand=x", ";"),
        pytest.param(";https://" + "a" * 3000, ";", id="long"),
    ],
)
def test_links(given, sent):
    assert Recolouring(FULL, None)[f"\x1b]8;{given}\x07"] == LINK_END.replace(";;", f";{sent}")


def test_random_sgr_stays_sgr_and_the_cache_stays_bounded():
    chance = random.Random(4)
    atoms = ["38", "48", "58", "2", "5", "4", "300", "9", ";", ";", ";", ":"]
    for depth in (FULL, ColourSupport(16)):
        table = Recolouring(depth, SCHEME)
        for _ in range(CACHED_SEQUENCES + 500):
            sent = table[f"\x1b[{''.join(chance.choices(atoms, k=12))}m"]
            assert re.fullmatch(r"(\x1b\[[0-9;:]+m)?", sent)
        assert len(table) <= CACHED_SEQUENCES


@pytest.mark.parametrize(
    ("environ", "depth"),
    [
        ({"TERM": "xterm-kitty", "NO_COLOR": "1"}, FULL),
        ({"TERM": "xterm-256color", "LC_TERMINAL": "iTerm2"}, FULL),
        ({"TERM": "screen", "TMUX": "x"}, FULL),
        ({"TERM": "xterm-256color", "COLORTERM": "truecolor"}, PLAIN),
        ({"TERM": "xterm-256color", "TERM_PROGRAM": "Apple_Terminal"}, ColourSupport(256, False)),
        ({"TERM": "screen-256color", "COLORTERM": "truecolor"}, ColourSupport(256, False, False)),
        ({"TERM": "linux"}, ColourSupport(16, False)),
        ({}, ColourSupport(16, False)),
    ],
)
def test_depth(environ, depth):
    assert detect_colour_support(environ) == depth
