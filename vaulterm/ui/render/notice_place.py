"""Where notices go, so that they hide neither what is being typed nor an agent's prompt."""

from collections.abc import Iterator, Sequence

from vaulterm.smart.agents.screen import input_row, live_lines
from vaulterm.terminal.emulator import Cursor, Row
from vaulterm.terminal.rows.cells import plain
from vaulterm.workspace.layout.splits import Rect
from vaulterm.workspace.pane.pane import Pane

PROMPT_ROWS = 7  # from an agent's last text: its box or its choices, and the hints under them


def prompt_areas(pane: Pane, body: Rect, rows: Sequence[Row], cursor: Cursor) -> Iterator[Rect]:
    """An agent's prompt. Many hide the cursor and draw their own, so its screen decides."""
    if cursor.visible:
        yield body._replace(y=body.y + cursor.y, height=1)
    lines = live_lines([plain(row) for row in rows])
    boxes = (input_row(turn.rule, lines) for turn in pane.status.turns)
    top = max(0, min([len(lines) - PROMPT_ROWS, *boxes]))
    yield body._replace(y=body.y + top, height=len(lines) - top)


def free_row(box: Rect, preferred: Sequence[int], area: Rect, avoid: Sequence[Rect]) -> int | None:
    """The first of the preferred rows at which the box covers nothing, else the lowest such."""
    lowest = area.y + area.height - box.height
    rows = (y for y in (*preferred, *range(lowest, area.y - 1, -1)) if area.y <= y <= lowest)
    return next((y for y in rows if not any(overlap(box._replace(y=y), e) for e in avoid)), None)


def overlap(one: Rect, other: Rect) -> bool:
    across = one.x < other.x + other.width and other.x < one.x + one.width
    return across and one.y < other.y + other.height and other.y < one.y + one.height
