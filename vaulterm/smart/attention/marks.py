"""A pane's mark: the most urgent thing that happened while the user was not looking."""

from dataclasses import replace

from vaulterm.smart.status import URGENCY, Mark, Notify


class Marks:
    """Keeps the news behind the mark until the user looks."""

    def __init__(self) -> None:
        self.looking = False
        self.news: Notify | None = None
        self.at: float | None = None

    @property
    def mark(self) -> Mark | None:
        return self.news.mark if self.news else None

    def look(self, looking: bool) -> None:
        self.looking = looking
        if looking:
            self.news = self.at = None

    def rise(self, news: Notify, now: float) -> list[Notify]:
        """The news again, if it made the mark more urgent."""
        old = self.news
        if self.looking or URGENCY[news.mark] > URGENCY[self.mark]:
            return []
        if old and old.mark == news.mark:
            # A bell that follows a message does not wipe it out.
            self.news = news if news.ending else replace(news, said=news.said or old.said)
            return []
        self.news, self.at = news, now
        return [news]

    def rename(self, subject: str) -> None:
        self.news = self.news and replace(self.news, subject=subject)

    def stop_waiting(self) -> None:
        if self.mark == "waiting":
            self.news = self.at = None
