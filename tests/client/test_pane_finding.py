import pytest

from vaulterm.client.agent_event import LocalPane, find_pane

CASES = {
    "the tty beats the folder": ([{"cwd": "/code/shop"}, {"tty": "pts/7"}], 1),
    "exact folder beats a name": ([{"tab_name": "shop"}, {"cwd": "/code/shop/"}], 1),
    "two in the folder tie": ([{"cwd": "/code/shop"}] * 2 + [{"tab_name": "shop"}], None),
    "a name beats a parent": ([{"cwd": "/code"}, {"tab_name": "shop"}], 1),
    "the end of the path": ([{"tab_name": "work/shop"}, {"tab_name": "code/shop"}], 1),
    "the whole path": ([{"tab_name": "/shop"}, {"tab_name": "/code/shop"}], 1),
    "part of a word is no name": ([{"tab_name": "hop"}, {"tab_name": "."}], None),
    "two names tie": ([{"tab_name": "shop"}, {"tab_name": "shop"}, {"cwd": "/code"}], None),
    "the deepest parent": ([{"cwd": "/"}, {"cwd": "/code"}], 1),
    "a tie there is not passed up": ([{"cwd": "/"}, {"cwd": "/code"}, {"cwd": "/code"}], None),
    "a prefix is no parent": ([{"cwd": "/code/sh"}], None),
    "nor is a child": ([{"cwd": "/code/shop/web"}], None),
    "nothing is known": ([{}], None),
}


def candidates(panes):
    blank = LocalPane("a", "", None, None, None)
    return [blank._replace(id=f"p{number}", **pane) for number, pane in enumerate(panes)]


@pytest.mark.parametrize("case", CASES)
def test_which_pane(case):
    panes, expected = candidates(CASES[case][0]), CASES[case][1]
    found = find_pane(panes, "/dev/pts/7", "/code/shop")
    assert found == (None if expected is None else panes[expected])


def test_symlinks_and_home_are_followed(home):
    (home / "shop").mkdir()
    (home / "link").symlink_to("shop")
    for pane in ({"cwd": str(home / "shop")}, {"tab_name": "~/shop"}):
        assert find_pane(candidates([pane]), None, str(home / "link"))
