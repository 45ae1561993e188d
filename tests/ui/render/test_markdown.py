import random

import pytest

from vaulterm.base.text import UNSAFE
from vaulterm.ui.render.markdown import render_markdown
from vaulterm.ui.render.spans import width_of


def shown(text, width=24):
    lines, _ = render_markdown(text, width)
    return "\n".join("".join(span.text for span in line).rstrip() for line in lines)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "## Plan\r\nOne **two**,\nthree `four` five six.",
            "Plan\n\nOne two, three four five\nsix.",
        ),
        ("a  \nb", "a\nb"),
        ("- [x] done\n- [ ] not\n  - inner", "✓ done\n☐ not\n  • inner"),
        ("9. a\n10. b", " 9. a\n10. b"),
        ("> said\n>\n> again", "▎ said\n▎\n▎ again"),
        ("```python\nif a:\n\tb\n```", "│ if a:\n│     b"),
        ("```no-such-language\n*a*\n```", "│ *a*"),
        ("    indented", "│ indented"),
        ("---\ntitle: A\n---\ntext", "│ title: A\n\ntext"),
        ("|a|b|\n|-|-:|\n|one|1|", "a   │  b\n────┼───\none │  1"),
        ("[it](http://a.b) <http://c.d>", "it (http://a.b)\nhttp://c.d"),
        ("![plot](p.png)", "[picture: plot] (p.png)"),
        ("<img src=http://a.b>", "│ <img src=http://a.b>"),
        ("a\x1b]52;c;eA==\a &#x202e;b", "a]52;c;eA== b"),
        ("漢" * 13, "漢" * 12 + "\n漢"),
    ],
)
def test_what_is_shown(text, expected):
    assert shown(text) == expected


def test_any_text_gives_safe_lines_that_fit():
    pieces = ["# ", "- ", "1. ", "> ", "\n", "\n\n", "```", "`", "**", "[a](b)", "![", "]", "|"]
    pieces += [" ", "|a|b|\n|-|-|\n", "word", "漢字"]
    pieces += ["x" * 70, "\x1b[2J", "&#27;", "&#10;", "<b>", "[ ] "]
    for seed in range(150):
        text = "".join(random.Random(seed).choices(pieces, k=40))
        for line in render_markdown(text, 60)[0]:
            assert width_of(line) <= 60, text
            assert not UNSAFE.search("".join(span.text for span in line)), text
    for deep in (
        "> " * 5000,
        "- " * 5000,
        "*a " * 2000 + "b* " * 2000,
        "*" * 4000 + "a" + "*" * 4000,
    ):
        assert render_markdown(deep, 60)[0]
