"""Answering from afar. Nothing is sent unless the program still waits for just that answer."""

import asyncio
import re
from collections.abc import Callable, Sequence
from time import monotonic

from vaulterm.base.text import UNSAFE
from vaulterm.smart.agents.dialogs import read_dialog
from vaulterm.smart.status import Choice, Question
from vaulterm.terminal.input.encode import encode_paste
from vaulterm.workspace.errors import CommandError
from vaulterm.workspace.inbox.entries import Entry
from vaulterm.workspace.inbox.excerpts import Excerpt, read_excerpt
from vaulterm.workspace.pane.pane import Pane

# Agents take text and Enter that come together for a paste, so Enter waits for the text's echo.
ENTER_DELAY_SECONDS = 0.15
PATIENCE_SECONDS = 5.0  # for a fresh look at the processes, and for a pointer to move
POLL_SECONDS = 0.03
ONE_KEY_SECONDS = 0.3  # for a program that takes a key alone to go on

_ARROWS = re.compile(rb"(?:\x1b\[[AB])*")


async def pick(entry: Entry, shown: Excerpt, label: str, text: str = "") -> None:
    """Pick a choice, or tick one. `text` is for a choice that takes some."""
    _check_one_line(text)
    await _look_afresh(entry.pane)
    choice = await _choice(entry, label)
    if entry.turn and (await read_excerpt(entry)).words != shown.words:
        raise _refusal("The question changed while you read it")
    if entry.turn:
        choice = await _point_at(entry, choice)
    await _send(entry, choice.keys)
    if choice.takes_text:
        await _type(entry, text, enter=choice.ticked is None)
    elif choice.ticked is not None:  # the next key must start from where this one left things
        await _see(entry, label, lambda fresh: fresh.ticked != choice.ticked)
    elif choice.enter_if_needed and await _wants_enter(entry):
        await _send(entry, b"\r")


async def reply(entry: Entry, text: str) -> None:
    """Type a line at a question, or give an agent whose turn is over its next prompt."""
    _check_one_line(text)
    if not entry.takes_reply:
        raise _refusal(f"{entry.program} takes no typed reply here")
    await _look_afresh(entry.pane)
    if entry.question:
        asked = await _still_asked(entry)
        if entry.question.echo_off and not asked.echo_off:
            raise _refusal("The program no longer hides what is typed")
    else:
        await _check_at_rest(entry)
        entry.dismiss(answered=True)
    await _type(entry, text, enter=True)


def _refusal(reason: str) -> CommandError:
    return CommandError(f"{reason}. Nothing was sent.")


def _unheeded(entry: Entry) -> CommandError:
    return CommandError(f"{entry.program} did not react to the keys. Go there to answer.")


def _check_one_line(text: str) -> None:
    if UNSAFE.search(text):
        raise _refusal("A reply is one line, with no control characters")


async def _look_afresh(pane: Pane) -> None:
    """Wait for a process report that is newer than the key which the user pressed."""
    asked_at = monotonic()
    if pane.connected and not pane.closed:
        pane.session.refresh()
    while pane.connected and pane.report and pane.report.asked_at < asked_at:
        if monotonic() > asked_at + PATIENCE_SECONDS:
            raise _refusal(f"{pane.host_label} does not answer")
        await asyncio.sleep(POLL_SECONDS)
    if pane.closed or not pane.connected:
        raise _refusal(f"{pane.host_label} is not connected")


async def _screen(entry: Entry) -> Sequence[str]:
    if entry.tmux_pane:
        return await entry.pane.session.read_tmux_pane(entry.tmux_pane)
    return () if entry.pane.closed else entry.pane.emulator.screen_text()


async def _asked_now(entry: Entry) -> Question | None:
    lines, sensor = await _screen(entry), entry.pane.sensor
    return (
        sensor.watcher.read_question(entry.question, lines) if sensor and entry.question else None
    )


async def _still_asked(entry: Entry) -> Question:
    if (asked := await _asked_now(entry)) is None:
        raise _refusal("That question is no longer on the screen")
    return asked


async def _wants_enter(entry: Entry) -> bool:
    """The question is still open, with the key in its line. Otherwise the key was enough."""
    await asyncio.sleep(ONE_KEY_SECONDS + (entry.pane.session.round_trip or 0))
    try:
        await _look_afresh(entry.pane)
    except CommandError:
        raise CommandError("The key was sent, but not Enter. Go there to finish.") from None
    since = entry.question.since if entry.question else None
    still_open = any(each.since == since for each in entry.pane.status.questions)
    return still_open and await _asked_now(entry) is None


async def _choice(entry: Entry, label: str) -> Choice:
    found = [choice for choice in (await _still_asked(entry)).choices if choice.label == label]
    if len(found) != 1:
        raise _refusal(
            "Two choices have the same text" if found else "That choice is no longer on the screen"
        )
    return found[0]


async def _point_at(entry: Entry, choice: Choice) -> Choice:
    """Move the pointer, and see it arrive: an agent may drop keys that come in a burst."""
    if not (arrows := _arrows_of(choice)):
        return choice
    await _send(entry, arrows)
    return await _see(entry, choice.label, lambda fresh: not _arrows_of(fresh))


async def _see(entry: Entry, label: str, done: Callable[[Choice], bool]) -> Choice:
    """Wait until the screen shows that keys had their effect on a choice."""
    deadline = monotonic() + PATIENCE_SECONDS
    while monotonic() < deadline:
        await asyncio.sleep(POLL_SECONDS)
        asked = await _asked_now(entry)  # None in the middle of a repaint
        for fresh in asked.choices if asked else ():
            if fresh.label == label and done(fresh):
                return fresh
    raise _unheeded(entry)


def _arrows_of(choice: Choice) -> bytes:
    moves = _ARROWS.match(choice.keys)
    return moves[0] if moves else b""


async def _check_at_rest(entry: Entry) -> None:
    """A prompt must reach the agent's input box: not a dialog, and never the shell behind it."""
    lines, sensor, turn = await _screen(entry), entry.pane.sensor, entry.turn
    agents = sensor.watcher.agents if sensor else None
    if turn is None or agents is None or agents.at(entry.tmux_pane) is not turn:
        raise _refusal(f"{entry.program} is no longer there")
    if not turn.over or read_dialog(turn.rule, turn.program, lines):
        raise _refusal(f"{entry.program} is no longer waiting for a prompt")


async def _type(entry: Entry, text: str, *, enter: bool) -> None:
    ending = b"\r" * enter
    if entry.turn is None:  # in one write, so that a program cannot leave between the two
        await _send(entry, text.encode() + ending)
        return
    data, before = text.encode(), await _screen(entry)
    await _send(entry, data if entry.tmux_pane else encode_paste(data, entry.pane.emulator.modes))
    deadline = monotonic() + PATIENCE_SECONDS
    while text and await _screen(entry) == before:
        if monotonic() > deadline:
            raise _unheeded(entry)
        await asyncio.sleep(POLL_SECONDS)
    await asyncio.sleep(ENTER_DELAY_SECONDS)
    await _send(entry, ending)


async def _send(entry: Entry, data: bytes) -> None:
    pane = entry.pane
    if data and entry.tmux_pane:
        await pane.session.write_tmux_pane(entry.tmux_pane, data)
        pane.session.refresh()
    elif data and not pane.closed:
        pane.write(data)
