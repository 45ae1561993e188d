"""Comments on lines, the message that they become, and the store that keeps them and the ticks."""

import asyncio
import logging
from collections.abc import Callable, Collection, Coroutine, Iterable, Mapping, Sequence
from typing import Any, Self

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from vaulterm.config.state import StateStore
from vaulterm.features.review.patches import DiffLine, escape_hidden, escape_name
from vaulterm.transport.machines.machine import Machine
from vaulterm.workspace.errors import CommandError

log = logging.getLogger(__name__)

MAX_COMMENTS = 100  # of one checkout
MAX_COMMENT_CHARACTERS = 16384
MAX_QUOTED_LINES = 30
MAX_QUOTED_CHARACTERS = 300  # of one line
MAX_TICKS = 2000
MAX_TICKED_CHECKOUTS = 20  # those with comments are never forgotten


class Comment(Struct, frozen=True):
    """A comment on the lines `first` to `last` of the file, or if `removed`, of its old text."""

    path: str
    first: int
    last: int
    quote: tuple[str, ...]  # each line after its sign
    text: str = ""
    removed: bool = False

    @classmethod
    def from_lines(cls, path: str, lines: Sequence[DiffLine]) -> "Comment | None":
        code = [line for line in lines if line.sign in "+- "]
        new = [line.new for line in code if line.new]
        if not (numbers := new or [line.old for line in code if line.old]):
            return None
        quote = tuple(line.sign + line.text[:MAX_QUOTED_CHARACTERS] for line in code)
        return cls(path, numbers[0], numbers[-1], quote[: MAX_QUOTED_LINES + 1], removed=not new)

    @property
    def place(self) -> str:
        numbers = str(self.first) if self.first == self.last else f"{self.first}-{self.last}"
        return f"{escape_name(self.path)}:{numbers}"

    def relocate(self, lines: Mapping[int, str]) -> "Comment | None":
        """The comment, moved to the nearest place where its code is now. None if it is gone."""
        # A range over several hunks has gaps, so only its start is compared.
        code = [line[1:] for line in self.quote if self.removed or not line.startswith("-")][:3]

        def starts_at(first: int) -> bool:
            return all(
                lines.get(number, "\n")[:MAX_QUOTED_CHARACTERS] == quoted
                for number, quoted in enumerate(code, first)
            )

        if starts_at(self.first):
            return self
        starts = (n for n, line in lines.items() if line.startswith(code[0]) and starts_at(n))
        first = min(starts, key=lambda number: abs(number - self.first), default=None)
        if first is None:
            return None
        return replace(self, first=first, last=first + self.last - self.first)


def compose_message(
    root: str, comments: Iterable[Comment], files: Mapping[str, Mapping[int, str]]
) -> str:
    """One message for the agent. `files` are as they are now, so that line numbers are right."""
    parts = [f"Review comments on the changes in {escape_name(root)}:"]
    for comment in sorted(comments, key=lambda each: (each.path, each.first)):
        now = None if comment.removed else comment.relocate(files[comment.path])
        if comment.removed:
            heading = f"{comment.place} (removed lines, by their old numbers)"
        else:
            heading = now.place if now else f"{comment.place} (this code has changed since)"
        signed = any(line.startswith("-") for line in comment.quote)
        quote = [f"> {escape_hidden(line if signed else line[1:])}" for line in comment.quote]
        if len(quote) > MAX_QUOTED_LINES:
            quote[MAX_QUOTED_LINES:] = ["> …"]
        parts.append("\n".join([heading, *quote, *map(escape_hidden, comment.text.split("\n"))]))
    return "\n\n".join(parts)


class ReviewNotes(Struct, frozen=True):
    """The user's comments and ticks in one checkout."""

    comments: tuple[Comment, ...] = ()
    seen: tuple[str, ...] = ()  # the `version` of each ticked file


def checkout_key(machine: Machine, root: str) -> str:
    return f"{machine.name}:{root}"


class ReviewStore:
    """Each checkout's notes. A change is made in memory at once, and gives a coroutine that saves.

    The file is changed and not overwritten, since other hubs may share it.
    """

    def __init__(self, state: StateStore) -> None:
        self._state = state
        self._notes: dict[str, ReviewNotes] = {}
        self._loaded = False
        self.send_lock = asyncio.Lock()

    async def load(self) -> Self:
        if not self._loaded:
            saved = await asyncio.to_thread(self._state.reviews.read)
            self._notes = {key: _parse_notes(value) for key, value in saved.items()} | self._notes
            self._loaded = True
        return self

    def __getitem__(self, key: str) -> ReviewNotes:
        return self._notes.get(key) or ReviewNotes()

    def check_room(self, key: str, text: str) -> None:
        if len(self[key].comments) >= MAX_COMMENTS:
            raise CommandError(f"There are {MAX_COMMENTS} comments already. Send them first.")
        if not 0 < len(text.strip()) <= MAX_COMMENT_CHARACTERS:
            raise CommandError(f"A comment has from 1 to {MAX_COMMENT_CHARACTERS} characters.")

    def change_comments(
        self, key: str, *, add: Sequence[Comment] = (), remove: Collection[Comment] = ()
    ) -> Coroutine[Any, Any, None]:
        def change(notes: ReviewNotes) -> ReviewNotes:
            kept = (each for each in notes.comments if each not in remove and each not in add)
            return replace(notes, comments=(*kept, *add))

        return self._change(key, change)

    def set_seen(self, key: str, version: str, seen: bool) -> Coroutine[Any, Any, None]:
        def change(notes: ReviewNotes) -> ReviewNotes:
            others = tuple(each for each in notes.seen if each != version)[-MAX_TICKS:]
            return replace(notes, seen=(*others, version) if seen else others)

        return self._change(key, change)

    def _change(
        self, key: str, change: Callable[[ReviewNotes], ReviewNotes]
    ) -> Coroutine[Any, Any, None]:
        def rewrite(saved: dict[str, Any]) -> dict[str, Any]:
            saved[key] = msgspec.to_builtins(change(_parse_notes(saved.pop(key, {}))))
            only_ticked = [name for name, notes in saved.items() if not _has_comments(notes)]
            for name in only_ticked[:-MAX_TICKED_CHECKOUTS]:
                del saved[name]
            return saved

        self._notes[key] = change(self[key])
        return self._state.reviews.update(rewrite)


def _has_comments(saved: object) -> bool:
    return isinstance(saved, dict) and bool(saved.get("comments"))


def _parse_notes(saved: object) -> ReviewNotes:
    try:
        return msgspec.convert(saved, ReviewNotes)
    except msgspec.ValidationError as error:
        log.warning("A saved review cannot be read: %s", error)
        return ReviewNotes()
