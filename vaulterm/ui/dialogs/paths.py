"""The dialog that asks what to copy, and shows where it will go."""

from collections.abc import Sequence
from functools import partial

from prompt_toolkit.layout import AnyContainer, HSplit

from vaulterm.ui.dialogs.questions import Question
from vaulterm.ui.kit.action import Action
from vaulterm.ui.kit.text import Line, Span, button
from vaulterm.ui.widgets.field import Field
from vaulterm.ui.widgets.text import Text, button_row, gap, paragraph
from vaulterm.workspace.windows.window import PathField


class AskPaths(Question[list[str]]):
    """Paths that Tab completes, each with the dialog's whole width. The title is its button too."""

    width = 76

    def __init__(self, title: str, note: str, fields: Sequence[PathField]) -> None:
        super().__init__(title)
        self._fields = [Field(each.initial, complete=each.complete) for each in fields]
        parts: list[AnyContainer] = [gap()]
        for field, (label, _, _) in zip(self._fields, fields, strict=True):
            parts += [Text(partial(self._label, label, field)), field, gap()]
        buttons = [button(title, self._submit, "on-blue"), button("Cancel", lambda: self.close())]
        self.body = HSplit(
            [*parts, paragraph(note and f"{note}\n\n", "dim"), button_row(buttons.copy)]
        )

    def actions(self) -> Sequence[Action]:
        actions = [Action("enter", self.title, self._submit)]
        actions.append(Action("tab", "Complete", self._focused.complete))
        if len(self._fields) > 1:
            actions.append(Action("down", "Other path", self._switch))
            actions += [Action(chord, "", self._switch) for chord in ("up", "shift+tab")]
        return actions

    @property
    def _focused(self) -> Field:
        return next(filter(self.has_focus, self._fields), self._fields[0])

    def _label(self, label: str, field: Field, _width: int) -> list[Line]:
        return [
            [Span(label, "key" if self.has_focus(field) else "dim", partial(self.focus, field))]
        ]

    def _switch(self) -> None:
        self.focus(self._fields[self._fields.index(self._focused) - 1])

    def _submit(self) -> None:
        if empty := [field for field in self._fields if not field.text.strip()]:
            self.focus(empty[0])
        else:
            self.answer([field.text for field in self._fields])
