"""The Agent Inbox: everything that waits for the user, read whole and answered in one place."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from time import monotonic
from typing import NamedTuple

from prompt_toolkit.keys import Keys
from prompt_toolkit.layout import HSplit, Window

from vaulterm.base.text import counted
from vaulterm.features.inbox.entries import InboxEntry
from vaulterm.features.inbox.excerpts import Excerpt
from vaulterm.features.inbox.model import AnswerKey, InboxModel
from vaulterm.features.review.checkouts import changed_file_count
from vaulterm.smart.status import Choice
from vaulterm.ui.input.keymap import Action, moving_actions, step_actions
from vaulterm.ui.pages import inbox_lines
from vaulterm.ui.render.spans import Callback, Line, Span, fit, wrap
from vaulterm.ui.widgets.excerpt import ExcerptView
from vaulterm.ui.widgets.field import Field
from vaulterm.ui.widgets.page import Page
from vaulterm.ui.widgets.text import TALL_ROWS, TextControl, optional
from vaulterm.ui.window import TerminalWindow
from vaulterm.workspace.errors import EXPECTED

READ_SECONDS = 0.2
COUNT_SECONDS = 5.0
OUTCOME_SECONDS = 5.0
TYPING_PAUSE_SECONDS = 1.0
TOO_SMALL = "No room to show what it asks about."
EMPTY = (
    "No agent is waiting for you, nor any other program.\n\n"
    "Questions from any host show here with all that they are about, "
    "and so do finished turns and failures."
)


class _ReplyBox(NamedTuple):
    """The box of a reply, which only the user closes and which goes only to its entry."""

    entry: InboxEntry
    choice: Choice | None  # what the text is for, if not a plain reply
    field: Field


class InboxPage(Page):
    """Lists what waits, above the chosen entry's excerpt, question and choices."""

    title = "Agent Inbox"
    width = 400
    refresh_seconds = 1.0
    hides_notices = True

    def __init__(self, window: TerminalWindow) -> None:
        super().__init__(window)
        self._model = InboxModel(window.workspace)
        self._shown_id: object = None  # the entry that `_choice` and the scrolling belong to
        self._choice = 0
        self._too_small = False  # to show both the subject and a choice
        self.text_box: _ReplyBox | None = None
        self._drafts: dict[str, str] = {}  # unsent text, by the id of its entry
        self._changed_files: dict[str, int | None] = {}  # of the finished turn that is shown
        self._actions_taken = 0  # shows whether the user has moved on since a reply was sent
        self._sent = self._refused = ""  # the outcome of the last answer
        self._answered_at = 0.0
        self._typing_until = 0.0  # until then, keys count as stray text and not as actions
        self._enter_ends_text = False  # the next Enter belongs to stray text, however late
        self._above: list[Line] = []
        self._below: list[Line] = []
        self._excerpt = ExcerptView()
        above, below = TextControl(lambda _: self._above), TextControl(lambda _: self._below)
        box = optional(lambda: self.text_box and self.text_box.field)
        self.body = HSplit([above, self._excerpt, below, box, Window()])

    def on_open(self) -> None:
        self.window.notices.dismiss_all("attention")
        self.reload()

    def on_close(self) -> None:
        super().on_close()
        self._model.close()
        self._close_box()
        self._drafts.clear()

    def actions(self) -> Sequence[Action]:
        if self.text_box:
            send = Action("enter", "Send", partial(self._send, self.text_box))
            actions = [send, Action("escape", "Back", self._close_box)]
        else:
            entry = self._model.entry
            actions = list(map(self._unless_typing, self._entry_actions(entry))) if entry else []
            if self._model.entries and not entry:
                actions.append(Action("tab", "Next", self._select_next, "down"))
            actions.append(Action("enter", "", self._ignore_stray_enter))
            actions.append(Action(Keys.Any.value, "", self._ignore_stray_key))
        return [action._replace(run=partial(self._run_action, action.run)) for action in actions]

    def _run_action(self, run: Callback) -> None:
        self._actions_taken += 1
        self._model.selection.touched = True
        run()

    def _unless_typing(self, action: Action) -> Action:
        """Disable an action whose key may be stray text: the 1 in a password is not a choice."""
        if action.chord == "enter" and self._enter_ends_text:
            return action._replace(run=self._ignore_stray_enter)
        is_typed = len(action.chord) == 1 or action.chord in ("space", "enter")
        if is_typed and monotonic() < self._typing_until:
            return action._replace(run=self._ignore_stray_key)
        return action

    def _entry_actions(self, entry: InboxEntry) -> list[Action]:
        choices, actions = entry.choices, list[Action]()
        if choices and not self._too_small:
            current = choices[min(self._choice, len(choices) - 1)]
            ticks = current.ticked is not None
            by_enter = partial(self._pick, current, "enter")
            actions.append(Action("enter", "Tick" if ticks else "Pick", by_enter))
            actions += [Action("space", "", partial(self._pick, current))] if ticks else []
            for chord, choice in inbox_lines.choice_keys(choices).items():
                actions.append(Action(chord, "", partial(self._pick, choice)))
        if entry.takes_reply:
            actions.append(Action("r" if choices else "enter", "Reply", self._open_reply_box))
            actions.append(Action("r", "", self._open_reply_box))
        elif text_choice := entry.text_choice:
            actions.append(Action("r", "Reply", partial(self._pick, text_choice)))
        several, index = len(self._model.entries) > 1, self._model.selection.index
        actions.append(Action("tab", "Next" if several else "", self._select_next))
        actions.append(Action("shift+tab", "", partial(self._select, index - 1)))
        actions += step_actions({"up": -1, "down": 1}, self._step_choice)
        actions.append(Action("g", "Go there", partial(self._go_to_pane, entry)))
        if self._changed_files.get(entry.id) is not None:
            actions.append(Action("v", "Review", partial(self._review, entry)))
        if not entry.question:
            actions.append(Action("d", "Dismiss", partial(self._dismiss, entry)))
        if self._excerpt.fits:
            actions += moving_actions(self._step_choice, self._step_entry, 1)
        return [*actions, *self._excerpt.actions()]

    def refresh(self) -> None:
        self._model.refresh(stay=bool(self.text_box))
        entry, (rows, width) = self._model.entry, self.room
        roomy = rows >= TALL_ROWS - 1
        gap: list[Line] = [[]] if roomy else []
        if monotonic() > self._answered_at + OUTCOME_SECONDS and not self.text_box:
            self._sent = self._refused = ""
        refusal = inbox_lines.indented(self._refused, width, "red")
        self._above = [self._heading(), *gap] if roomy or not entry else []
        if entry is None:
            self._excerpt.height = 0
        if not self._model.entries and entry is None:
            self._below = refusal or wrap(EMPTY, width, "dim")
            return
        listed = max(1, rows // 5) if roomy else 1
        self._above += [*inbox_lines.entry_list(self._model, listed, width, self._select), *gap]
        if entry is None:
            awaited = self._model.selection.awaited
            text = f"If {awaited.program} asks again, that shows here. " if awaited else ""
            advice = inbox_lines.indented(f"{text}Tab goes to the next.", width, "dim")
            self._below = advice + refusal
            return
        if entry.id != self._shown_id:
            self._shown_id, self._choice = entry.id, entry.default_choice
            self._excerpt.rewind()
            # A read from a stalled host must not hold up the entry that is chosen now.
            self.reload()
            if entry.turn and not entry.question:
                self.start(self._count_changes(entry))
        excerpt = self._model.excerpt or Excerpt()
        headline_rows = 2 if rows > 6 else 1
        asked, overflow = inbox_lines.headline(entry, 4 if roomy else headline_rows, width)
        self._excerpt.fill([*excerpt.rows, *overflow], excerpt.start, width, tight=not roomy)
        self._excerpt.keeps_end = bool(entry.question and not entry.turn)
        self._below = [*inbox_lines.cut_warning(entry, excerpt, width), *gap, *asked]
        self._below += self._changes_line(entry) + refusal if rows > 6 else refusal
        self._lay_out_answers(entry)

    def _lay_out_answers(self, entry: InboxEntry) -> None:
        """Divide the rows left. The choices come first, but the excerpt gets half if need be."""
        rows, width = self.room.rows - len(self._above), self.room.columns
        if self.text_box:
            choice = self.text_box.choice
            self._below += wrap(choice.label, width, "dim")[:1] if choice else []
            rows -= 1
        else:
            box = [self._closed_box(entry, width)] if entry.takes_reply else []
            left = rows - len(self._below) - len(box)
            room = max(left - self._excerpt.wanted_height, (left + 1) // 2, 1)
            choices = entry.choices
            self._choice = min(self._choice, max(0, len(choices) - 1))
            self._below += inbox_lines.choice_list(choices, self._choice, room, width, self._pick)
            self._below += box
        left = rows - len(self._below)
        self._excerpt.height = max(0, min(self._excerpt.wanted_height, left))
        self._too_small = left < min(1, self._excerpt.wanted_height) and bool(entry.choices)
        if self._too_small:
            self._below = inbox_lines.indented(TOO_SMALL, width, "yellow")

    def _heading(self) -> Line:
        counts = Counter(entry.mark for entry in self._model.entries)
        words = {"waiting": "waiting", "failed": "failed", "done": "finished"}
        summary = " · ".join(f"{count} {words[mark]}" for mark, count in counts.items())
        status = Span(f"  {self._sent}", "green") if self._sent else Span(f"  {summary}", "dim")
        return [Span(self.title, "key"), status]

    def _closed_box(self, entry: InboxEntry, width: int) -> Line:
        text = self._drafts.get(entry.id) or inbox_lines.reply_placeholder(entry)
        return fit([Span(" r  ", "key"), Span(text, "dim")], width, "field", self._open_reply_box)

    async def load(self) -> None:
        while True:
            listed, excerpt = (self._model.entries, self._model.entry), self._model.excerpt
            self._model.refresh(stay=bool(self.text_box))
            if (self._model.entries, self._model.entry) != listed:
                self.redraw()  # before the read, which may be slow
            if not self.text_box:
                await self._model.read()
            if self._model.excerpt != excerpt:
                self.redraw()
            await asyncio.sleep(READ_SECONDS)

    async def _count_changes(self, entry: InboxEntry) -> None:
        while True:
            self._changed_files = {entry.id: await changed_file_count(entry.pane, entry.tmux_pane)}
            await self.next_poll(COUNT_SECONDS)

    def _changes_line(self, entry: InboxEntry) -> list[Line]:
        if (count := self._changed_files.get(entry.id)) is None:
            return []
        text = f"{counted(count, 'file')} changed" if count else "No uncommitted changes"
        click = partial(self._review, entry)
        return [[Span(" v  ", "key", click), Span(text, "yellow" if count else "dim", click)]]

    def _review(self, entry: InboxEntry) -> None:
        from vaulterm.ui.pages.review import ReviewPage

        self.window.overlays.open(ReviewPage(self.window, entry.pane, entry.tmux_pane))

    def _refuse(self, text: str) -> None:
        self._sent, self._refused = "", text
        self._answered_at = monotonic()

    def _expect_stray_text(self) -> None:
        self._typing_until = monotonic() + TYPING_PAUSE_SECONDS
        self._enter_ends_text = True

    def _ignore_stray_key(self) -> None:
        """Ignore text typed with no reply box open, so that none of it picks a choice."""
        self._expect_stray_text()
        entry = self._model.entry
        advice = " Press r to write a reply." if entry and entry.takes_reply else ""
        self._refuse(f"Those keys were not sent.{advice}")

    def _ignore_stray_enter(self) -> None:
        if self._enter_ends_text:
            self._ignore_stray_key()
        self._enter_ends_text = False

    def _select(self, index: int) -> None:
        self._actions_taken += 1
        if self.text_box:
            self._keep_draft(self.text_box.entry, self.text_box.field.text)
        self._close_box()
        self._refused = ""
        self._typing_until, self._enter_ends_text = 0.0, False
        self._model.selection.choose(index)

    def _select_next(self) -> None:
        self._select(self._model.selection.next_index(monotonic()))

    def _step_choice(self, by: int) -> None:
        """Move through the choices, and past them to the next entry."""
        self._enter_ends_text = False
        if (entry := self._model.entry) and 0 <= self._choice + by < len(entry.choices):
            self._choice += by
        else:
            self._step_entry(by)

    def _step_entry(self, by: int) -> None:
        """Move through the entries. Past the first or the last, select the choice at that end."""
        model = self._model
        at = model.selection.index
        if (target := max(0, min(at + by, len(model.entries) - 1))) != at:
            self._select(target)
        if model.entry and target != at + by:
            self._choice = max(0, len(model.entry.choices) - 1) if by > 0 else 0

    def _go_to_pane(self, entry: InboxEntry) -> None:
        self.close()
        self.window.run("pane.focus", entry.pane.id)

    def _dismiss(self, entry: InboxEntry) -> None:
        self._model.selection.done.add(entry.id)
        entry.dismiss()

    def _entry_to_answer(self, key: AnswerKey) -> InboxEntry | None:
        """The chosen entry, unless this key may have been meant for another."""
        self._actions_taken += 1
        entry = self._model.entry
        if entry is None or entry.being_answered:
            return None
        if reason := self._model.selection.refusal_reason(monotonic(), key):
            self._refuse(f"{reason}. Nothing was sent.")
            return None
        return entry

    def _pick(self, choice: Choice, key: AnswerKey = "choice") -> None:
        if choice.takes_text:
            self._open_reply_box(choice)
        elif (entry := self._entry_to_answer(key)) and choice in entry.choices:
            self._choice, self._enter_ends_text = entry.choices.index(choice), False
            sent = None if choice.ticked is not None else choice.label
            self._start_sending(entry, partial(self._model.pick, entry, choice), sent)

    def _open_reply_box(self, choice: Choice | None = None) -> None:
        if entry := self._entry_to_answer("box"):
            self._open_box(entry, choice, self._drafts.pop(entry.id, ""))
            self._refused = ""
        else:
            self._expect_stray_text()  # the reply that follows must not be taken for keys

    def _open_box(self, entry: InboxEntry, choice: Choice | None, text: str) -> None:
        placeholder = inbox_lines.reply_placeholder(entry)
        field = Field(text, placeholder=placeholder, prompt=" ›  ", secret=entry.secret)
        self.text_box, self._enter_ends_text = _ReplyBox(entry, choice, field), False
        self.focus(field)

    def _close_box(self) -> None:
        if self.text_box:
            self.text_box.field.buffer.reset()  # prompt_toolkit's caches would keep a password
        self.text_box = None

    def _keep_draft(self, entry: InboxEntry, text: str) -> None:
        listed = {each.id for each in self._model.entries}
        self._drafts = {name: draft for name, draft in self._drafts.items() if name in listed}
        if not entry.secret:
            self._drafts[entry.id] = text

    def _send(self, box: _ReplyBox) -> None:
        entry, choice, field = box
        text, model = field.text, self._model
        # An empty line takes a command's default, but means nothing to an agent.
        if not (text or (entry.question and not choice)):
            return
        begin = partial(model.pick, entry, choice) if choice else partial(model.reply, entry)
        restore = partial(self._restore_reply, box, text, self._actions_taken)
        if self._start_sending(entry, partial(begin, text), "a reply", restore):
            self._close_box()

    def _start_sending(
        self,
        entry: InboxEntry,
        begin: Callable[[], Awaitable[None]],
        what: str | None,
        on_refusal: Callable[[], None] = lambda: None,
    ) -> bool:
        """Send an answer in the background, and show the outcome. False if refused at once."""
        self._sent = self._refused = ""
        try:
            sending = begin()
        except EXPECTED as error:
            self._refuse(str(error))
            return False
        self.window.start(self._await_sending(entry, sending, what, on_refusal))
        return True

    async def _await_sending(
        self, entry: InboxEntry, sending: Awaitable[None], what: str | None, on_refusal: Callback
    ) -> None:
        try:
            await sending
            self._sent = f"Sent to {entry.program}: {what}" if what else ""
            self._answered_at = monotonic()
        except EXPECTED as error:
            if self._model.closed:
                raise
            chosen = self._model.entry
            elsewhere = chosen is not None and chosen.place != entry.place
            self._refuse(f"{entry.program}: {error}" if elsewhere else str(error))
            self._model.selection.done.discard(entry.id)
            on_refusal()
        self.redraw()

    def _restore_reply(self, box: _ReplyBox, text: str, actions_taken: int) -> None:
        """A refused reply returns to its box, unless the user has gone on to something else."""
        if actions_taken == self._actions_taken:
            self._model.selection.return_to(box.entry)
            self._open_box(box.entry, box.choice, text)
        elif not box.entry.secret:
            self._keep_draft(box.entry, text)
            self._refused += f" You wrote: {text}"
