"""Answering a pane's question from the Inbox. No key is sent once the question has gone."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from itertools import zip_longest
from time import monotonic

from vaulterm.base.text import UNSAFE
from vaulterm.base.width import index_at, text_width
from vaulterm.features.inbox.entries import InboxEntry, list_entries
from vaulterm.features.inbox.excerpts import Excerpt, read_excerpt
from vaulterm.smart.agents.dialogs import comparable_text, read_dialog
from vaulterm.smart.events import KeysTyped, Tick, TtyReading
from vaulterm.smart.status import Choice, Question
from vaulterm.terminal.input.key_codes import PASTE_END, PASTE_START
from vaulterm.workspace.errors import CommandError
from vaulterm.workspace.pane.pane import InputSource

# Agents take text and Enter that come together for a paste, so Enter waits for the text's echo.
ENTER_DELAY_SECONDS = 0.15
TIMEOUT_SECONDS = 5.0  # for a fresh look at the processes, and for a pointer to move
POLL_SECONDS = 0.03
ONE_KEY_SECONDS = 0.3  # a program that needs no Enter goes on within this time
ECHO_SECONDS = 1.5  # a key's echo may take this long behind a second ssh

_HEADLESS_OPTIONS = frozenset({"--headless", "--embed", "--batch", "--daemon"})  # of editors
_CTRL_U = b"\x15"
_DIGITS = re.compile(r"[0-9]+")
_ARROWS = re.compile(rb"(?:\x1b\[[AB])*")


class AnswerSender:
    """Sends one answer to one entry. A CommandError says why it stopped, and if keys were sent.

    `pick` and `reply` raise at once where they can, and return the rest of the work to await.
    """

    def __init__(self, entry: InboxEntry, writer: InputSource = "user") -> None:
        self._entry = entry
        self._pane = entry.pane
        self._writer = writer
        self._history = entry.pane.question_log.history_of(entry.tmux_pane)
        self._interruptions = self._history.interruptions
        self._sent_keys = False

    def pick(self, excerpt: Excerpt, choice: Choice, text: str = "") -> Awaitable[None]:
        """Pick a choice, or tick one. `text` is for a choice that takes some."""
        steps = partial(self._pick, excerpt, choice.label, text)
        return self._begin(steps, text, final=choice.ticked is None)

    def reply(self, text: str) -> Awaitable[None]:
        """Type a line at a question, or give an agent whose turn is over its next prompt."""
        if not self._entry.takes_reply:
            raise self._refusal(f"{self._entry.program} takes no typed reply here")
        return self._begin(partial(self._reply, text), text, final=True)

    async def paste(self, text: str) -> None:
        """Put lines into an agent's box with no Enter, and wait until they have arrived."""
        async with self._history.sending:
            await self._wait_for_fresh_report()
            self._require_agent(before := await self._read_screen())
            # tmux does not tell if bracketed paste is on, so assume it outside line mode.
            modes = self._pane.emulator.modes
            bracketed = not self._in_line_mode if self._entry.tmux_pane else modes.bracketed_paste
            if bracketed:
                await self._send(PASTE_START + text.encode() + PASTE_END)
            else:  # a line break would submit the text
                await self._send(" ".join(text.split()).encode())
            await self._wait_for_screen(lambda lines: lines != before)
            await self._wait_for_fresh_report()

    @property
    def _tty_reading(self) -> TtyReading | None:
        terminal = self._entry.tmux_report if self._entry.tmux_pane else self._pane.report
        return terminal.reading if terminal else None

    @property
    def _in_line_mode(self) -> bool:
        return bool(self._tty_reading and self._tty_reading.in_line_mode)

    @property
    def _cursor(self) -> tuple[int, int]:
        """The row and column, which are -1 if unknown."""
        if not self._entry.tmux_pane:
            return self._pane.emulator.cursor.y, self._pane.emulator.cursor.x
        window = self._entry.tmux_report
        return window.cursor if window and window.cursor else (-1, -1)

    def _begin(
        self, steps: Callable[[], Awaitable[None]], text: str, *, final: bool
    ) -> Awaitable[None]:
        if UNSAFE.search(text):
            raise self._refusal("A reply is one line, with no control characters")
        if self._entry.being_answered:
            raise self._refusal("That question has been answered already")
        self._check_open()
        if final:
            self._history.answering.add(self._entry.id)
        return self._run(steps, final=final)

    async def _run(self, steps: Callable[[], Awaitable[None]], *, final: bool) -> None:
        try:
            async with self._history.sending:  # quick ticks are sent one after another
                await self._wait_for_fresh_report()
                await steps()
        except BaseException:
            self._history.interruptions += 1  # Submit must not follow a tick that failed
            raise
        finally:
            if final:
                self._history.answering.discard(self._entry.id)
                if self._sent_keys:
                    self._history.end()

    async def _pick(self, excerpt: Excerpt, label: str, text: str) -> None:
        choice = await self._current_choice(excerpt, label)
        if self._entry.turn and (arrows := _leading_arrows(choice)):
            await self._send(arrows)  # alone, since an agent may drop keys that come in a burst
            await self._wait_for_choice(label, lambda fresh: not _leading_arrows(fresh))
            await self._wait_for_fresh_report()
            if _leading_arrows(choice := await self._current_choice(excerpt, label)):
                raise self._refusal("The pointer has moved again")
        if choice.enter_if_needed:
            if await self._send_first_key(choice.keys.decode()):
                await self._send(b"\r")
            return
        await self._send(choice.keys)
        if choice.takes_text:
            if choice.keys:
                await self._wait_then_require_agent()
            await self._type_to_agent(text, enter=choice.ticked is None)
        elif choice.ticked is not None:  # the next key must start from the new screen
            await self._wait_for_choice(label, lambda fresh: fresh.ticked != choice.ticked)

    async def _reply(self, text: str) -> None:
        entry, lines = self._entry, await self._read_screen()
        if entry.question:
            asked = self._require_question(lines)
            if entry.question.echo_off and not asked.echo_off:
                raise self._refusal("The program no longer hides what is typed")
        else:
            self._require_agent(lines)
            self._check_open()
            entry.dismiss(answered=True)
        if entry.turn:
            await self._type_to_agent(text, enter=True)
        elif self._in_line_mode or not text:
            await self._send(text.encode() + b"\r")  # one write, so the program cannot exit between
        else:
            key = text[: len(text) - len(text.lstrip()) + 1]  # a blank's echo cannot be seen
            if await self._send_first_key(key, long=len(text) > len("yes")):
                await self._send(text.removeprefix(key).encode() + b"\r")
            elif text != key:
                raise self._refusal(f"{entry.program} seems to take only the first key")

    async def _type_to_agent(self, text: str, *, enter: bool) -> None:
        entry, data = self._entry, text.encode()
        self._require_agent(before := await self._read_screen())
        await self._send(data if entry.tmux_pane else self._pane.encode_paste(data))
        if text:
            await self._wait_for_screen(lambda lines: lines != before)
            if self._history.mid_line and _extends_draft(before, await self._read_screen(), text):
                raise self._refusal(f"{entry.program} had unsent text in its box")
        if enter:
            await self._wait_then_require_agent()
            await self._send(b"\r")

    async def _wait_then_require_agent(self) -> None:
        await asyncio.sleep(ENTER_DELAY_SECONDS)
        await self._wait_for_fresh_report()
        self._require_agent(await self._read_screen())

    async def _send_first_key(self, key: str, *, long: bool = False) -> bool:
        """Send a key, and return whether the program shows that it is reading a whole line.

        If it took the key alone, anything more would answer its next question. A `long` reply is
        not meant for one key, so a field that shows no reaction is then taken for a hidden line.
        """
        before, (row, column) = await self._read_screen(), self._cursor
        was_raw = self._tty_reading and self._tty_reading.mode and not self._in_line_mode
        hidden = self._entry.secret and not any(c.enter_if_needed for c in self._entry.choices)
        await self._send(key.encode())
        if not self._entry.tmux_pane:  # or the next question would be taken for the key's echo
            self._pane.handle_event(KeysTyped(lines=1))
        if not hidden:
            await self._poll_screen(lambda lines: lines != before, ECHO_SECONDS)
        await asyncio.sleep(ONE_KEY_SECONDS + (self._pane.session.round_trip or 0))
        await self._wait_for_fresh_report()
        after, reading = await self._read_screen(), self._tty_reading
        stopped = reading and (reading.reader == "none" or (was_raw and reading.in_line_mode))
        if stopped or self._cursor[0] != row:
            return False
        if after == before:
            return hidden or (long and self._entry.text.endswith((":", "：")))
        if self._cursor[1] == column + text_width(key):  # any mask, or a suggestion, may be drawn
            old, new = ("".join(lines[row : row + 1]) for lines in (before, after))
            if new.startswith(old[: index_at(old, column)]):
                return True
        no_new_words = _words(after) <= _words(before)
        return _shows_echo(before, after, key[-1], row) or (hidden and no_new_words)

    async def _current_choice(self, excerpt: Excerpt, label: str) -> Choice:
        if self._entry.turn and (await read_excerpt(self._entry)).words != excerpt.words:
            raise self._refusal("The question changed while you read it")
        choices = self._require_question(await self._read_screen()).choices
        found = [choice for choice in choices if choice.label == label]
        if len(found) > 1:
            raise self._refusal("Two choices have the same text")
        if not found:
            raise self._refusal("That choice is no longer on the screen")
        return found[0]

    async def _wait_for_choice(self, label: str, done: Callable[[Choice], bool]) -> None:
        def is_shown(lines: Sequence[str]) -> bool:
            asked = self._read_question(lines)  # None in the middle of a repaint
            return bool(asked and any(c.label == label and done(c) for c in asked.choices))

        await self._wait_for_screen(is_shown)

    async def _wait_for_screen(self, done: Callable[[Sequence[str]], bool]) -> None:
        if not await self._poll_screen(done, TIMEOUT_SECONDS):
            raise self._refusal(f"{self._entry.program} did not react to the keys")

    async def _poll_screen(self, done: Callable[[Sequence[str]], bool], seconds: float) -> bool:
        deadline = monotonic() + seconds
        while not done(await self._read_screen()):
            self._check_undisturbed()
            if monotonic() > deadline:
                return False
            await asyncio.sleep(POLL_SECONDS)
        return True

    async def _wait_for_fresh_report(self) -> None:
        """Wait for a process report that is newer than this call, which also proves the link."""
        pane, asked_at = self._pane, monotonic()
        self._check_link()
        if pane.report is None:
            return
        pane.session.refresh()
        while pane.report is None or pane.report.asked_at < asked_at:
            if monotonic() > asked_at + TIMEOUT_SECONDS:
                raise self._refusal(f"{pane.host_label} does not answer")
            await asyncio.sleep(POLL_SECONDS)
            self._check_link()

    async def _read_screen(self) -> Sequence[str]:
        self._check_link()
        if self._entry.tmux_pane:
            return await self._pane.session.read_tmux_pane(self._entry.tmux_pane)
        return self._pane.emulator.screen_text()

    async def _send(self, data: bytes) -> None:
        pane, tmux_pane = self._pane, self._entry.tmux_pane
        self._check_undisturbed()
        if not data:
            return
        if self._history.mid_line and not (self._sent_keys or self._entry.turn):
            data = self._erase_keys_typed_ahead() + data
        self._sent_keys = True
        if tmux_pane:
            await pane.session.write_tmux_pane(tmux_pane, data)
            pane.session.refresh()
        else:
            with pane.question_log.own_input():
                pane.write(data, self._writer)

    def _erase_keys_typed_ahead(self) -> bytes:
        """The key that clears what the terminal may still hold, typed ahead or typed unseen."""
        question = self._entry.question
        if self._in_line_mode or (question and question.unexaminable and question.secret):
            self._history.mid_line = False
            return _CTRL_U
        # A full screen that is still up may be a tmux, which only passed the key on.
        relayed = self._pane.emulator.modes.alternate_screen and not self._entry.tmux_pane
        later = self._entry.since > self._history.ended_at
        were_read = self._history.key_awaited and later and not relayed
        if question and question.unexaminable and question.takes_reply and not were_read:
            # A program that reads a single key would take Ctrl-U for its answer.
            raise self._refusal("Keys typed there earlier may join the answer, so answer there")
        return b""

    def _read_question(self, lines: Sequence[str]) -> Question | None:
        sensor, question = self._pane.sensor, self._entry.question
        return sensor.read_question(question, lines) if sensor and question else None

    def _require_question(self, lines: Sequence[str]) -> Question:
        self._check_open()
        if (asked := self._read_question(lines)) is None:
            begun = ", or its answer is begun there" if self._history.mid_line else ""
            raise self._refusal(f"That question is no longer on the screen{begun}")
        return asked

    def _check_open(self) -> None:
        self._check_link()
        if any(entry.id == self._entry.id for entry in list_entries([self._pane])):
            return
        if self._entry.question:
            raise self._refusal("That question is no longer being asked")
        raise self._refusal(f"{self._entry.program} is no longer waiting for a prompt")

    def _require_agent(self, lines: Sequence[str]) -> None:
        """Refuse if text would now reach another dialog, the agent's editor, or its shell."""
        self._pane.handle_event(Tick())  # under a flood of output, the status lags
        entry, status = self._entry, self._pane.status
        turn = status.turn_at(entry.tmux_pane)
        if not (turn and entry.turn and turn.started_at == entry.turn.started_at):
            raise self._refusal(f"{entry.program} is no longer there")
        if editor := self._foreground_editor():
            raise self._refusal(f"{entry.program} has {editor} open")
        known = (each for each in status.questions if each.tmux_pane == entry.tmux_pane)
        asked = read_dialog(turn.rule, turn.program, lines) or next(known, None)
        if asked and not (entry.question and _full_text(asked) == _full_text(entry.question)):
            raise self._refusal(f"{entry.program} now asks something else")

    def _foreground_editor(self) -> str | None:
        """The editor to which an agent has handed its terminal, for a long prompt or a plan."""
        report, sensor = self._pane.report, self._pane.sensor
        if not (report and sensor):
            return None
        processes = (self._entry.tmux_report or report).foreground
        shown = (each for each in processes if _HEADLESS_OPTIONS.isdisjoint(each.argv))
        named = (sensor.catalog.namer.from_processes([each]) for each in shown)
        return next((each.name for each in named if each and each.kind == "editor"), None)

    def _check_link(self) -> None:
        pane = self._pane
        if pane.closed or not pane.connected:
            raise self._refusal(f"{pane.host_label} is not connected")
        if pane.question_log.connections != self._entry.connections:
            raise self._refusal(f"The link to {pane.host_label} was lost")

    def _check_undisturbed(self) -> None:
        self._check_link()
        if self._pane.holds_keys:
            raise self._refusal("A paste is still on its way to that pane")
        if self._history.interruptions != self._interruptions:
            raise self._refusal("Other keys came in between")

    def _refusal(self, reason: str) -> CommandError:
        if self._sent_keys:
            return CommandError(f"{reason}. Only part was sent: go there to finish.")
        return CommandError(f"{reason}. Nothing was sent.")


def _full_text(question: Question) -> str:
    return comparable_text([question.text, *question.context])


def _words(rows: Sequence[str]) -> set[str]:
    return set(re.findall(r"[^\W_]+", " ".join(rows)))


def _shows_echo(before: Sequence[str], after: Sequence[str], key: str, cursor: int) -> bool:
    """Whether `key` or a mask joined a row, or replaced its placeholder, with no new text after."""
    pairs = enumerate(zip_longest(before, after, fillvalue=""))
    changed = {row: (old, new) for row, (old, new) in pairs if old != new}
    # Some forms draw their own cursor. Others list completions under the real one.
    if (row := next(iter(changed)) if len(changed) == 1 else cursor) not in changed:
        return False
    old, new = changed[row]
    prompt = _DIGITS.sub("", old)  # a countdown may have run on
    return any(
        prompt.startswith(_DIGITS.sub("", new[: found.start()]).rstrip())
        and old.endswith(new[found.end() :].lstrip(" _█"))
        for found in re.finditer(f"{re.escape(key)}|[*•●▪]", new)
    )


def _extends_draft(before: Sequence[str], after: Sequence[str], text: str) -> bool:
    """Whether `text` came behind words in its row. A box's placeholder would have given way."""
    old, new = ({"".join(row.split()).strip("│┃") for row in rows} for rows in (before, after))
    drafts = (row for row in old - new if re.search(r"\w", row) and not row.endswith(">"))
    starts = tuple(draft + text.strip()[:1] for draft in drafts)
    return any(row.startswith(starts) for row in new - old)


def _leading_arrows(choice: Choice) -> bytes:
    return moves[0] if (moves := _ARROWS.match(choice.keys)) else b""
