"""The Agent Inbox: every open question, answered without visiting its tab."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from time import monotonic

from prompt_toolkit.layout import HSplit

from vaulterm.ui.dialogs.questions import AskText
from vaulterm.ui.kit.action import Action
from vaulterm.ui.kit.text import Line, Span, age_text, fit, joined, short_folder, spread, wrap
from vaulterm.ui.widgets.lists import ListView
from vaulterm.ui.widgets.text import paragraph
from vaulterm.ui.widgets.view import View
from vaulterm.ui.window import TerminalWindow
from vaulterm.workspace.attention import Ask

MOST_CONTEXT_LINES = 6
# When a card leaves and the next takes its place, a key meant for the first must not answer it.
SETTLE_SECONDS = 0.3
EMPTY = (
    "No agent is waiting for you.\n\n"
    "When one asks something, on any host, its question and choices show here."
)


def _identity(ask: Ask) -> object:
    return ask.pane.id, ask.question.tmux_pane, ask.question.text, ask.question.context


class Inbox(View):
    title = "Agent Inbox"
    place = "right"
    width = 58
    transient = True
    refresh_seconds = 1.0

    def __init__(self, window: TerminalWindow) -> None:
        super().__init__()
        self._window = window
        self._attention = window.hub.attention
        self._list: ListView[Ask] = ListView(self._card, identity=_identity, highlight=False)
        self.scroller = self._list
        self.body = HSplit(
            [paragraph(lambda: None if self._list.items else EMPTY, "dim"), self._list]
        )
        self._choice = 0
        self._answered: dict[object, float] = {}
        self._settled_at = 0.0

    def on_open(self) -> None:
        self._window.notices.dismiss_all("attention")

    def actions(self) -> Sequence[Action]:
        ask = self._list.selected
        if ask is None:
            return ()
        choices = ask.question.choices
        pick = partial(self._pick, ask)
        actions = [Action("enter", "Pick", partial(pick, self._choice))] if choices else []
        actions += [Action(str(n + 1), "", partial(pick, n)) for n in range(len(choices))]
        if [choice.label.lower()[:2] for choice in choices] == ["ye", "no"]:
            actions += [Action("y", "", partial(pick, 0)), Action("n", "", partial(pick, 1))]
        actions.append(Action("r" if choices else "enter", "Reply", partial(self._reply, ask)))
        actions.append(Action("r", "", partial(self._reply, ask)))
        steps = {"up": -1, "down": 1, "shift+tab": -9, "tab": 9}
        actions += [Action(chord, "", partial(self._step, by)) for chord, by in steps.items()]
        return [*actions, Action("g", "Go there", partial(self._go, ask))]

    def _step(self, step: int) -> None:
        if ask := self._list.selected:
            before = self._list.index
            if 0 <= self._choice + step < len(ask.question.choices):
                self._choice += step
            else:
                self._list.move(1 if step > 0 else -1)
            if self._list.index != before:
                self._choice = 0

    def refresh(self) -> None:
        before = self._list.selected
        self._list.fill(self._attention.inbox())
        now = self._list.selected
        if before and before.question.choices and (not now or _identity(before) != _identity(now)):
            self._choice, self._settled_at = 0, monotonic() + SETTLE_SECONDS

    def _card(self, ask: Ask, selected: bool, width: int) -> list[Line]:
        (pane, question), height = ask, self.room.rows
        window = f"tmux {question.tmux_window}" if question.tmux_window else ""
        place = (pane.host_label, window, short_folder(pane.status.cwd or ""))
        heading = joined([Span(question.program, "strong"), *(Span(each, "dim") for each in place)])
        age = Span(f" {age_text(monotonic() - question.since)}", "dim")
        inner = width - 2
        answers: list[Line] = []
        for n, choice in enumerate(question.choices):
            style = "selected" * (selected and n == self._choice)
            for row, text in enumerate(wrap(choice.label, inner - 4)[:3]):
                number = Span(f" {' ' if row else n + 1}  ", "key")
                answers.append(fit([number, *text], inner, style, partial(self._pick, ask, n)))
        reply = "Type the password" if question.secret else "Type a reply"
        answers.append(
            fit(
                [Span(" r  ", "key"), Span(f"{reply}…", "dim")],
                inner,
                "",
                partial(self._reply, ask),
            )
        )
        asked = wrap(question.text or "It is waiting for you.", inner, "pink strong")[:4]
        room = max(0, min(MOST_CONTEXT_LINES, height - len(answers) - len(asked) - 1))
        context = [line for text in question.context for line in wrap(text, inner)]
        if len(context) > room:
            context = [*context[: room - 1], [Span("… g shows the rest", "dim")]][:room]
        top = fit(spread(heading, [age], inner), inner, "", partial(self._go, ask))
        edge = Span("▌ " if selected else "│ ", "pink" if selected else "line")
        return [*([edge, *line] for line in (top, *context, *asked, *answers)), []]

    def _go(self, ask: Ask) -> None:
        self.close()
        self._window.run("pane.focus", ask.pane.id)

    def _pick(self, ask: Ask, choice: int) -> None:
        if choice < len(ask.question.choices) and monotonic() >= self._settled_at:
            label = ask.question.choices[choice].label
            self._window.start(self._answer(ask, partial(self._attention.pick, ask, label), label))

    def _reply(self, ask: Ask) -> None:
        async def reply() -> None:
            question = ask.question
            dialog = AskText(f"Reply to {question.program}", question.text, secret=question.secret)
            if answer := await dialog.ask(self._window.overlays):
                await self._answer(ask, partial(self._attention.reply, ask, answer.text), "a reply")

        self._window.start(reply())

    async def _answer(self, ask: Ask, send: Callable[[], Awaitable[None]], what: str) -> None:
        # On a slow link the question stays up for a moment, and must not be answered twice.
        key = _identity(ask), ask.question.since
        if monotonic() >= self._answered.get(key, 0.0):
            self._answered[key] = monotonic() + 2.0
            await send()
            self._window.tell(f"Sent to {ask.question.program}: {what}")
