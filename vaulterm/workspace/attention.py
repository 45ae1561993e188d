"""Who needs the user, in what order, and answering them from afar."""

import asyncio
from typing import NamedTuple

from vaulterm.smart.status import URGENCY, Mark, Question
from vaulterm.terminal.input.encode import encode_paste
from vaulterm.workspace.errors import CommandError
from vaulterm.workspace.pane.pane import Pane
from vaulterm.workspace.windows.roster import WindowRoster
from vaulterm.workspace.workspace import Workspace

# Agents take text and Enter in one read for a paste, and would not submit it.
ENTER_DELAY_SECONDS = 0.15


class News(NamedTuple):
    pane: Pane
    mark: Mark
    since: float


class Ask(NamedTuple):
    pane: Pane
    question: Question


def news_of(pane: Pane) -> News | None:
    """Its mark, or a question that was seen but is out of sight again and still open."""
    status = pane.status
    if status.questions and not pane.looking:
        return News(pane, "waiting", min(question.since for question in status.questions))
    return News(pane, status.mark, status.marked_at or 0.0) if status.mark else None


class Attention:
    """The one queue of news and questions behind the chip, the jump key and the Inbox."""

    def __init__(self, workspace: Workspace, windows: WindowRoster) -> None:
        self._windows = windows
        self._workspace = workspace
        self._visited: set[str] = set()

    def news(self) -> list[News]:
        found = [news for pane in self._workspace.panes() if (news := news_of(pane))]
        return sorted(found, key=lambda news: (URGENCY[news.mark], news.since))

    def inbox(self) -> list[Ask]:
        panes = self._workspace.panes()
        asks = [Ask(pane, question) for pane in panes for question in pane.status.questions]
        return sorted(asks, key=lambda ask: ask.question.since)

    def jump(self) -> Pane | None:
        """Go to the next pane with news. Open questions come round again after the rest."""
        queue = [news.pane for news in self.news()]
        fresh = [pane for pane in queue if pane.status.mark or pane.id not in self._visited]
        if not fresh:
            self._visited.clear()
        pane = next(iter(fresh or queue), None)
        if pane:
            self._visited.add(pane.id)
            self._windows.current.go_to(pane)
        return pane

    async def pick(self, ask: Ask, label: str) -> None:
        current = await self._still_asked(ask)
        keys = next((choice.keys for choice in current.choices if choice.label == label), None)
        if keys is None:
            raise CommandError("That choice is no longer on the screen. Nothing was sent.")
        await self._send(ask, keys)

    async def reply(self, ask: Ask, text: str) -> None:
        await self._still_asked(ask)
        if ask.question.tmux_pane or ask.question.secret:
            await self._send(ask, text.encode())
        else:
            await self._send(ask, encode_paste(text.encode(), ask.pane.emulator.modes))
        await asyncio.sleep(ENTER_DELAY_SECONDS)
        await self._send(ask, b"\r")

    async def _still_asked(self, ask: Ask) -> Question:
        pane, question = ask
        if not pane.connected or pane.closed:
            raise CommandError(f"{pane.host_label} is not connected. Nothing was sent.")
        if question.tmux_pane:
            lines = await pane.session.read_tmux_pane(question.tmux_pane)
        else:
            lines = tuple(pane.emulator.screen_text())
        current = pane.sensor.watcher.read_question(question, lines) if pane.sensor else None
        if current is None:
            raise CommandError("That question is no longer on the screen. Nothing was sent.")
        return current

    async def _send(self, ask: Ask, data: bytes) -> None:
        if ask.question.tmux_pane:
            await ask.pane.session.write_tmux_pane(ask.question.tmux_pane, data)
            ask.pane.session.refresh()
        elif not ask.pane.closed:
            ask.pane.write(data)
