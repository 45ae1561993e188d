"""Where notices go, so that they hide no dialog, agent's prompt or line being typed."""

import itertools
from collections.abc import Iterator, Sequence

from vaulterm.smart.agents.screen import input_row, live_lines
from vaulterm.terminal.emulator import Cursor
from vaulterm.terminal.rows.cells import plain
from vaulterm.ui.chrome.panels import Panel
from vaulterm.ui.render.compositor import Layer
from vaulterm.ui.render.spans import width_of
from vaulterm.ui.window import TerminalWindow
from vaulterm.workspace.layout.splits import Rect
from vaulterm.workspace.pane.pane import Pane

PROMPT_ROWS = 7  # from an agent's last text: its box or its choices, and the hints under them
OFFER_COMMANDS = ("notice.accept", "notice.accept-all", "notice.decline")


class NoticeLayout:
    """Draws a window's notices. Once moved up they stay there, so that they do not jump about."""

    def __init__(self, window: TerminalWindow) -> None:
        self._window = window
        self._raised_to: int | None = None  # their row, while it is not the lowest

    def draw(
        self, chrome: list[Rect], dialogs: list[Rect], prompts: list[Rect], cursor_line: list[Rect]
    ) -> Panel | None:
        """Draw the notices, if any. Notices cover the cursor's line only for lack of room."""
        window, area = self._window, self._window.screen_area
        keys = [window.keymap.keys_of(command) for command in OFFER_COMMANDS]
        if not (lines := window.notices.lines(area.width, area.height, keys)):
            self._raised_to = None
            return None
        width = min(area.width, max(map(width_of, lines)))
        dialog_at_right = any(dialog.x + dialog.width >= area.width for dialog in dialogs)
        lowest = area.y + area.height - len(lines)
        box = Rect(0 if dialog_at_right else area.width - width, lowest, width, len(lines))
        # The second choice is under the header and the buttons of the top right pane.
        taken = {rect.y for rect in chrome if rect.contains(area.width - 1, rect.y)}
        top = next(row for row in itertools.count(area.y) if row not in taken)
        shows_panes = window.active and not window.covered
        first = self._raised_to if self._raised_to and shows_panes else lowest
        upwards = range(lowest, area.y - 1, -1)
        preferred = [y for y in (first, top, *upwards) if y in upwards]
        y = _free_row(box, preferred, prompts + cursor_line) or _free_row(box, upwards, prompts)
        self._raised_to = None if y == lowest else y
        return Panel.draw(window.theme, box.x, y or lowest, width, lines, "button")


def prompt_areas(pane: Pane, body: Layer, cursor: Cursor) -> Iterator[Rect]:
    """The rows of an agent's prompt. Many agents draw their own cursor, so the screen decides."""
    if cursor.visible:
        yield Rect(body.x, cursor.y, body.width, 1)
    lines = live_lines([plain(row) for row in body.rows])
    boxes = (input_row(turn.rule, lines) for turn in pane.status.turns)
    top = max(0, min([len(lines) - PROMPT_ROWS, *boxes]))
    yield Rect(body.x, body.y + top, body.width, len(lines) - top)


def _free_row(box: Rect, rows: Sequence[int], obstacles: Sequence[Rect]) -> int | None:
    return next((y for y in rows if not overlaps(box._replace(y=y), obstacles)), None)


def overlaps(box: Rect, others: Sequence[Rect]) -> bool:
    return any(
        x - box.width < box.x < x + width and y - box.height < box.y < y + height
        for x, y, width, height in others
    )
