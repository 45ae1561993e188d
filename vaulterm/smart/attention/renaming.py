"""A notice raised just after Enter waits for the report that names the command."""

import math
from dataclasses import replace

from vaulterm.smart.status import Effect, Notify

NAME_WAIT = 0.5  # seconds after Enter


class Renaming:
    def __init__(self) -> None:
        self.due = math.inf
        self._held: Notify | None = None
        self._shell = ""

    def pass_on(
        self, effects: list[Effect], name: str, unseen_since: float, now: float
    ) -> list[Effect]:
        """`unseen_since`: the time of an Enter at the prompt that no report has followed yet."""
        if now >= unseen_since + NAME_WAIT:
            return self.release(name) + effects
        for effect in effects:
            if isinstance(effect, Notify) and effect.title.startswith(f"{name} "):
                self._held, self._shell, self.due = effect, name, unseen_since + NAME_WAIT
        return [effect for effect in effects if effect is not self._held]

    def release(self, name: str) -> list[Effect]:
        held, self._held, self.due = self._held, None, math.inf
        return [replace(held, title=name + held.title.removeprefix(self._shell))] if held else []
