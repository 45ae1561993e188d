"""News raised just after Enter waits for the report that names the command."""

import math
from dataclasses import replace

from vaulterm.smart.attention.marks import Marks
from vaulterm.smart.status import Effect, Notify

NAME_WAIT = 0.5  # seconds after Enter


class Renaming:
    """Holds back news that would otherwise be told as the shell's."""

    def __init__(self, marks: Marks) -> None:
        self.due = math.inf
        self._marks = marks
        self._held: Notify | None = None

    def pass_on(
        self, effects: list[Effect], name: str, unseen_since: float, now: float
    ) -> list[Effect]:
        """`unseen_since`: the time of an Enter at the prompt that no report has followed yet."""
        if now >= unseen_since + NAME_WAIT:
            return self.release(name) + effects
        for effect in effects:
            if isinstance(effect, Notify) and effect.subject == name:
                self._held, self.due = effect, unseen_since + NAME_WAIT
        return [effect for effect in effects if effect is not self._held]

    def release(self, name: str) -> list[Effect]:
        held, self._held, self.due = self._held, None, math.inf
        if held is None:
            return []
        if self._marks.mark == held.mark:
            self._marks.rename(name)
        return [replace(held, subject=name)]
