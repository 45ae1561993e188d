"""A pane's mark: the most urgent thing that happened while the user was not looking."""

from vaulterm.smart.status import URGENCY, Mark, Notify

_WORDS: dict[Mark, str] = {"done": "finished", "failed": "failed", "waiting": "needs you"}


class Marks:
    def __init__(self) -> None:
        self.looking = False
        self.mark: Mark | None = None
        self.at: float | None = None
        self.note: str | None = None
        self.neutral = False

    def look(self, looking: bool) -> None:
        self.looking = looking
        if looking:
            self._clear()

    def rise(
        self,
        mark: Mark,
        program: str,
        now: float,
        note: str | None = None,
        *,
        exit_code: int | None = None,
        neutral: bool = False,
    ) -> list[Notify]:
        if self.looking or URGENCY[mark] > URGENCY[self.mark]:
            return []
        if mark == self.mark:
            self.note, self.neutral = note or (None if self.neutral else self.note), neutral
            return []
        self.mark, self.at, self.note, self.neutral = mark, now, note, neutral
        return [Notify(mark, f"{program} {_WORDS[mark]}", note, exit_code)]

    def stop_waiting(self) -> None:
        if self.mark == "waiting":
            self._clear()

    def _clear(self) -> None:
        self.mark, self.at, self.note, self.neutral = None, None, None, False
