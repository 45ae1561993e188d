"""The Agent Inbox: everything that waits for the user, read whole and answered in one place."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Sequence
from functools import partial
from time import monotonic

from prompt_toolkit.filters import Condition
from prompt_toolkit.keys import Keys
from prompt_toolkit.layout import ConditionalContainer, HSplit, Window

from vaulterm.smart.status import Choice
from vaulterm.ui.kit.action import Action
from vaulterm.ui.kit.text import Line, Span, fit, wrap
from vaulterm.ui.pages import inbox_lines
from vaulterm.ui.pages.page import Page
from vaulterm.ui.widgets.excerpt import ExcerptView
from vaulterm.ui.widgets.field import Field
from vaulterm.ui.widgets.text import ROOMY_ROWS, Text
from vaulterm.ui.window import TerminalWindow
from vaulterm.workspace.errors import EXPECTED
from vaulterm.workspace.inbox.entries import Entry
from vaulterm.workspace.inbox.excerpts import Excerpt
from vaulterm.workspace.inbox.reading import InboxReading

READ_SECONDS = 0.2
TELLING_SECONDS = 5.0
TYPING_PAUSE_SECONDS = 1.0
TOO_SMALL = "No room to show what it asks about."
EMPTY = (
    "No agent is waiting for you, nor any other program.\n\n"
    "Questions from any host show here with all that they are about, "
    "and so do finished turns and failures."
)


def _is_typed(chord: str) -> bool:
    return len(chord) == 1 or chord in ("space", "enter")


class Inbox(Page):
    """A list of what waits, over the chosen entry: its subject, its question and its answers."""

    title = "Agent Inbox"
    width = 400
    refresh_seconds = 1.0
    stays_uncovered = True

    def __init__(self, window: TerminalWindow) -> None:
        super().__init__(window)
        self._reading = InboxReading(window.workspace)
        self._shown: object = None  # the entry that `_choice` and the scrolling belong to
        self._choice = 0
        self._following: asyncio.Task[None] | None = None
        self._too_small = False  # to show both the subject and a choice
        self._writing = False
        self._text_choice: Choice | None = None  # what the text is for, if not a plain reply
        self._sent = self._refused = ""  # what came of the last answer
        self._answered_at = 0.0
        self._typing_until = 0.0  # text is being typed with no box open
        self._stray_key = Action(Keys.Any.value, "", self._note_typing)
        self._field = Field()
        self._above: list[Line] = []
        self._below: list[Line] = []
        self._excerpt = ExcerptView()
        self._lay_out()

    def on_open(self) -> None:
        self.window.notices.dismiss_all("attention")
        self._follow_afresh()

    def on_close(self) -> None:
        if self._following:
            self._following.cancel()
        self._following = None
        self._reading.close()
        self._field.buffer.reset()

    def actions(self) -> Sequence[Action]:
        entry = self._reading.entry
        if entry is None:
            go_on = partial(self._turn, 0)
            others = [Action("tab", "Next", go_on), Action("down", "", go_on)]
            return [*others * bool(self._reading.entries), self._stray_key]
        if self._writing:
            return [
                Action("enter", "Send", self._send),
                Action("escape", "Back", self._stop_writing),
            ]
        actions = self._actions_on(entry)
        if monotonic() < self._typing_until:  # the 1 in a password is not a choice
            actions = [
                each._replace(run=self._note_typing) if _is_typed(each.chord) else each
                for each in actions
            ]
        return [*actions, self._stray_key]

    def _actions_on(self, entry: Entry) -> list[Action]:
        choices, actions = entry.choices, list[Action]()
        if choices and not self._too_small:
            current = choices[min(self._choice, len(choices) - 1)]
            ticks = current.ticked is not None
            actions.append(
                Action("enter", "Tick" if ticks else "Pick", partial(self._pick, current))
            )
            actions += [Action("space", "", partial(self._pick, current))] * ticks
            for chord, choice in inbox_lines.choice_keys(choices).items():
                actions.append(Action(chord, "", partial(self._pick, choice)))
        if entry.takes_reply:
            actions.append(Action("r" if choices else "enter", "Reply", self._write))
            actions.append(Action("r", "", self._write))
        elif text_choice := next((choice for choice in choices if choice.takes_text), None):
            actions.append(Action("r", "Reply", partial(self._pick, text_choice)))
        several = len(self._reading.entries) > 1
        actions.append(Action("tab", "Next" * several, partial(self._turn, 1)))
        actions.append(Action("shift+tab", "", partial(self._turn, -1)))
        actions += [Action("up", "", partial(self._step, -1))]
        actions += [Action("down", "", partial(self._step, 1))]
        actions.append(Action("g", "Go there", partial(self._go, entry)))
        if not entry.question:
            actions.append(Action("d", "Dismiss", entry.dismiss))
        return [*actions, *self._excerpt.actions()]

    def refresh(self) -> None:
        """Share the rows out. The answers come first, but the subject gets half if it needs it."""
        self._reading.refresh(stay=self._writing)
        entry, (rows, width) = self._reading.entry, self.room
        roomy = rows >= ROOMY_ROWS - 1
        gap: list[Line] = [[]] * roomy
        if monotonic() > self._answered_at + TELLING_SECONDS:
            self._sent = self._refused = ""
        refusal = inbox_lines.indented(self._refused, width, "red")
        self._above = [self._heading(), *gap] if roomy or not entry else []
        if not self._reading.entries and entry is None:
            self._below, self._excerpt.height = refusal or wrap(EMPTY, width, "dim"), 0
            return
        listed = max(1, rows // 5) if roomy else 1
        self._above += [*inbox_lines.entry_list(self._reading, listed, width, self._select), *gap]
        if entry is None:
            awaited = self._reading.selection.awaited
            text = f"If {awaited.program} asks again, that shows here. " if awaited else ""
            self._below = inbox_lines.indented(f"{text}Tab goes to the next.", width, "dim")
            self._below, self._excerpt.height = [*self._below, *refusal], 0
            return
        if entry.key != self._shown:
            self._shown, self._choice = entry.key, 0
            self._excerpt.rewind()
            if self._following:
                self._follow_afresh()
        excerpt = self._reading.excerpt or Excerpt()
        asked, overflow = inbox_lines.headline(entry, 4 if roomy else 1 + (rows > 6), width)
        self._excerpt.fill([*excerpt.rows, *overflow], excerpt.start, width, tight=not roomy)
        self._excerpt.keeps_end = bool(entry.question and not entry.turn)
        self._below = [*inbox_lines.cut_warning(entry, excerpt, width), *gap, *asked, *refusal]
        boxed = self._writing or entry.takes_reply
        left = rows - len(self._above) - len(self._below) - boxed
        for_answers = max(left - self._excerpt.wanted_height, (left + 1) // 2, 1)
        if self._writing:
            self._below += (
                wrap(self._text_choice.label, width, "dim")[:1] if self._text_choice else []
            )
        else:
            self._choice = min(self._choice, max(0, len(entry.choices) - 1))
            self._below += inbox_lines.choice_list(
                entry.choices, self._choice, for_answers, width, self._pick
            )
            self._below += [self._closed_box(entry, width)] * boxed
        left = rows - len(self._above) - len(self._below) - self._writing
        self._excerpt.height = max(0, min(self._excerpt.wanted_height, left))
        self._too_small = left < min(1, self._excerpt.wanted_height) and bool(entry.choices)
        if self._too_small:
            self._below = inbox_lines.indented(TOO_SMALL, width, "yellow")

    def _lay_out(self) -> None:
        box = ConditionalContainer(self._field, Condition(lambda: self._writing))
        self.body = HSplit(
            [Text(lambda _: self._above), self._excerpt, Text(lambda _: self._below), box, Window()]
        )

    def _heading(self) -> Line:
        counts = Counter(entry.mark for entry in self._reading.entries)
        words = {"waiting": "waiting", "failed": "failed", "done": "finished"}
        summary = " · ".join(f"{count} {words[mark]}" for mark, count in counts.items())
        told = Span(f"  {self._sent}", "green") if self._sent else Span(f"  {summary}", "dim")
        return [Span(self.title, "key"), told]

    def _closed_box(self, entry: Entry, width: int) -> Line:
        words = [Span(" r  ", "key"), Span(inbox_lines.invitation(entry), "dim")]
        return fit(words, width, "field", self._write)

    def _follow_afresh(self) -> None:
        """A read from a host that has stalled must not hold up the entry that is chosen now."""
        if self._following:
            self._following.cancel()
        self._following = self.window.start(self._follow())

    async def _follow(self) -> None:
        while True:
            listed, excerpt = (self._reading.entries, self._reading.entry), self._reading.excerpt
            self._reading.refresh(stay=self._writing)
            if (self._reading.entries, self._reading.entry) != listed:
                self.redraw()  # before the read, which may be slow
            if not self._writing:
                await self._reading.read()
            if self._reading.excerpt != excerpt:
                self.redraw()
            await asyncio.sleep(READ_SECONDS)

    def _note_typing(self) -> None:
        self._typing_until, self._answered_at = monotonic() + TYPING_PAUSE_SECONDS, monotonic()
        entry = self._reading.entry
        advice = " Press r to write a reply." * bool(entry and entry.takes_reply)
        self._refused = f"Those keys were not sent.{advice}"

    def _select(self, index: int) -> None:
        self._stop_writing()
        self._refused, self._typing_until = "", 0.0
        self._reading.select(index)

    def _turn(self, by: int) -> None:
        self._select(self._reading.selection.index + by)

    def _step(self, by: int) -> None:
        """Through the choices, and past them to the next entry."""
        reading = self._reading
        if reading.entry and 0 <= self._choice + by < len(reading.entry.choices):
            self._choice += by
        elif 0 <= reading.selection.index + by < len(reading.entries):
            self._turn(by)

    def _go(self, entry: Entry) -> None:
        self.close()
        self.window.run("pane.focus", entry.pane.id)

    def _pick(self, choice: Choice) -> None:
        entry = self._reading.entry
        if entry and choice in entry.choices:
            self._choice = entry.choices.index(choice)
            if choice.takes_text:
                self._write(choice)
            else:
                sent = None if choice.ticked is not None else choice.label
                self.window.start(self._answer(entry, self._reading.pick(entry, choice), sent))

    def _write(self, choice: Choice | None = None) -> None:
        if entry := self._reading.entry:
            self._field = Field(placeholder=inbox_lines.invitation(entry), secret=entry.secret)
            self._field.window.get_line_prefix = lambda line, wraps: [("key", " ›  ")]
            self._writing, self._text_choice, self._refused = True, choice, ""
            self._lay_out()
            self.focus(self._field)

    def _stop_writing(self) -> None:
        self._writing = False
        self._field.buffer.reset()  # prompt_toolkit's caches would keep a password

    def _send(self) -> None:
        entry, choice, text = self._reading.entry, self._text_choice, self._field.text
        # An empty line takes a command's default, but means nothing to an agent.
        if entry and (text or (entry.question and not choice)):
            reading = self._reading
            sending = reading.pick(entry, choice, text) if choice else reading.reply(entry, text)
            self.window.start(self._answer(entry, sending, "a reply"))

    async def _answer(self, entry: Entry, sending: Awaitable[bool], what: str | None) -> None:
        """If it is refused, what was written stays in the box."""
        self._sent = self._refused = ""
        try:
            if await sending:
                self._stop_writing()
                self._sent = f"Sent to {entry.program}: {what}" if what else ""
        except EXPECTED as error:
            if self._reading.closed:
                raise
            self._refused = str(error)
        self._answered_at = monotonic()
        self.redraw()
