"""The field above a list that filters it."""

import os.path
from collections.abc import Callable
from typing import TypeVar

from vaulterm.ui.kit.action import Action
from vaulterm.ui.widgets.field import Field
from vaulterm.ui.widgets.lists import ListView

T = TypeVar("T")


class SearchField(Field):
    """The list is its menu of completions."""

    def __init__(self, placeholder: str, on_change: Callable[[], object]) -> None:
        super().__init__(placeholder=placeholder, on_change=on_change)
        self.window.get_line_prefix = lambda line, wraps: [("key", " › ")]

    def tab(self, found: ListView[T], name_of: Callable[[T], str]) -> Action:
        """Tab completes the name as far as is certain, and after that moves down the list."""

        def complete() -> None:
            typed = self.text.casefold()
            names = [
                name for name in map(name_of, found.items) if name.casefold().startswith(typed)
            ]
            certain = os.path.commonprefix(names).rstrip()  # noqa: RUF071 (names, not paths)
            if typed and len(certain) > len(self.text):
                self.text = certain
            else:
                found.move(1)

        return Action("tab", "", complete)
