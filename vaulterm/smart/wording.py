"""News in words, for whatever shows it: a header, a list, a notification."""

from vaulterm.smart.status import Mark, News

UNKNOWN_EXIT = "Finished (exit code unknown)"
MAY_HAVE_ENDED = "It may have ended while you were away"
MARK_NOTES: dict[Mark, str] = {"waiting": "Waiting for you", "failed": "Failed", "done": "Finished"}

_VERBS: dict[Mark, str] = {"done": "finished", "failed": "failed", "waiting": "needs you"}


def headline(news: News) -> str:
    """The news in a few words, such as "Claude Code needs you" or "npm run build failed"."""
    return f"{news.subject} {_VERBS[news.mark]}"


def detail(news: News) -> str | None:
    """What a notification adds under the headline."""
    if news.cause == "link_lost":
        return "The connection was lost while it ran"
    code = f"Exit code {news.exit_code}" if news.exit_code else None
    away = "While you were away" if news.cause == "while_away" else None
    parts = (news.message, away, "Exit code unknown" if news.neutral else code)
    return " — ".join(filter(None, parts)) or None


def note(news: News) -> str | None:
    """What stands in the pane's header, with no headline beside it."""
    if news.cause == "link_lost":
        return f"{news.subject} was cut off when the connection was lost"
    if news.cause == "while_away":
        return f"{headline(news)} while you were away"
    return UNKNOWN_EXIT if news.neutral else news.message


def summary(news: News) -> str:
    """One row of a list."""
    if news.cause in ("link_lost", "while_away"):
        return note(news) or ""
    if news.neutral:
        return f"{news.subject} · {UNKNOWN_EXIT}"
    code = f"exit code {news.exit_code}" if news.exit_code else None
    return " · ".join(filter(None, (headline(news), news.message, code)))
