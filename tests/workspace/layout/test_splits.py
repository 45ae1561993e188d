import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from vaulterm.workspace.layout import splits
from vaulterm.workspace.layout.splits import Rect, Split

AREA = Rect(0, 1, 81, 20)


def three_panes():
    return Split("right", "left", Split("down", "upper", "lower"))


@given(
    st.lists(st.tuples(st.integers(0, 50), st.sampled_from(["right", "down"])), max_size=8),
    st.lists(st.floats(0, 1), min_size=8, max_size=8),
    st.integers(8, 90),
    st.integers(3, 30),
)
def test_panes_and_dividers_cover_the_area_exactly_once(steps, shares, width, height):
    root = "0"
    for number, (beside, axis) in enumerate(steps, 1):
        root = splits.insert(root, str(beside % number), str(number), axis)
    area = Rect(0, 1, width, height)
    assume(splits.fits(root, area))
    for divider, share in zip(splits.arrange(root, area).dividers, shares, strict=False):
        divider.split.share = share

    arranged = splits.arrange(root, area)

    columns = [each.line for each in arranged.dividers if each.split.axis == "right"]
    rects = [*arranged.panes.values(), *columns]
    cells = [
        (x, y) for r in rects for x in range(r.x, r.x + r.width) for y in range(r.y, r.y + r.height)
    ]
    assert sorted(cells) == [(x, y) for x in range(width) for y in range(1, height + 1)]
    for rect in arranged.panes.values():
        assert rect.width >= splits.MIN_COLUMNS and rect.height >= splits.MIN_ROWS


@pytest.mark.parametrize(
    ("start", "direction", "found"),
    [
        ("left", "right", "upper"),
        ("left", "left", None),
        ("lower", "left", "left"),
        ("lower", "up", "upper"),
        ("upper", "down", "lower"),
        ("upper", "up", None),
    ],
)
def test_neighbours(start, direction, found):
    assert splits.neighbour(splits.arrange(three_panes(), AREA), start, direction) == found


def test_a_nudge_moves_the_nearest_divider_of_that_axis():
    root = three_panes()
    splits.nudge(splits.arrange(root, AREA), "lower", "left", 4)
    splits.nudge(splits.arrange(root, AREA), "lower", "up", 2)
    assert splits.arrange(root, AREA).panes["lower"] == Rect(37, 9, 44, 12)


def test_removing_a_pane_gives_its_room_to_its_sibling():
    root = splits.remove(three_panes(), "upper")
    assert splits.arrange(root, AREA).panes["lower"] == Rect(41, 1, 40, 20)
