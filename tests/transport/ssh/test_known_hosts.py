import fnmatch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from vaulterm.transport.ssh.auth.host_keys import parse_entries


def lines(text, name):
    return [entry.line for entry in parse_entries(text, name, "file")]


@pytest.mark.parametrize(
    ("patterns", "name", "covered"),
    [
        ("a,Web,b", "web", True),
        ("web", "web2", False),
        ("*.example.org,!db.*", "web.example.org", True),
        ("*.example.org,!db.*", "db.example.org", False),
        ("!db", "web", False),
        ("[web]:22??", "[web]:2222", True),
        ("[web]*", "w", False),
        ("#web,web", "web", False),
        ("*a" * 200 + "b", "a" * 250, False),
    ],
)
def test_patterns(patterns, name, covered):
    assert bool(lines(f"{patterns}\ttype key comment\r\n", name)) is covered


@given(st.text("ab*?", min_size=1, max_size=8), st.text("ab", min_size=1, max_size=8))
def test_wildcards_agree_with_fnmatch(pattern, name):
    assert bool(lines(f"{pattern} type key", name)) is fnmatch.fnmatchcase(name, pattern)


@given(st.lists(st.sampled_from([*"|@#!*,= \t\r\0é", "|1|", "@revoked", "AAAA", "web"])))
def test_no_broken_line_hides_the_next(pieces):
    assert lines("".join(pieces) + "\nweb type key", "web")[-1] == 2
