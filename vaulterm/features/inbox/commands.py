"""Listing and answering the Inbox's questions from a script. MCP may do neither."""

import asyncio
import hashlib
from typing import Annotated

from vaulterm.features.inbox.answers import AnswerSender
from vaulterm.features.inbox.entries import InboxEntry, list_entries
from vaulterm.features.inbox.excerpts import Excerpt, read_excerpt
from vaulterm.terminal.rows.cells import plain
from vaulterm.transport.errors import MachineError
from vaulterm.workspace.commands.arguments import NumberRange
from vaulterm.workspace.commands.context import Context
from vaulterm.workspace.commands.registry import CommandSection
from vaulterm.workspace.errors import CommandError, NotFound, UsageError

command = CommandSection("Inbox")


@command(route="GET /api/inbox", subcommand="inbox")
async def list_questions(ctx: Context) -> list[dict[str, object]]:
    """List the open questions."""
    if not ctx.workspace.smart:
        raise CommandError("Smart panes are off, so no question is known.")
    entries = (e for e in list_entries(ctx.panes()) if e.question and not e.being_answered)
    return [record for record in await asyncio.gather(*map(_question_record, entries)) if record]


@command(route="POST /api/inbox/{id}/answer", subcommand="answer")
async def answer_question(
    ctx: Context,
    id: Annotated[str, "its id, from `vaulterm inbox`"],
    choice: Annotated[int | None, "pick this choice, counting from 1", NumberRange(1, 9999)] = None,
    text: Annotated[str | None, "type this line, and Enter"] = None,
) -> dict[str, object]:
    """Answer one asking of a question; fails if that is over."""
    if (choice is None) == (text is None):
        raise UsageError("Give either a choice or a text.")
    not_found = NotFound(
        f"Question {id[:40]!r} is over, or never was. Nothing was sent. "
        "`vaulterm inbox` lists the open ones."
    )
    questions = (each for each in list_entries(ctx.panes()) if each.question)
    entry = next((each for each in questions if id.startswith(each.id)), None)
    if entry is None:
        raise not_found
    sender, excerpt = AnswerSender(entry, "client"), await read_excerpt(entry)
    if id != _question_id(entry, excerpt):
        raise not_found
    if choice is not None:
        if choice > len(entry.choices):
            raise CommandError(f"That question has no choice {choice}. Nothing was sent.")
        if (picked := entry.choices[choice - 1]).takes_text:
            raise CommandError(f"Choice {choice} takes a text, so give that. Nothing was sent.")
        await sender.pick(excerpt, picked)
    elif (field := entry.text_choice) and not entry.takes_reply:
        await sender.pick(excerpt, field, text or "")
    else:
        await sender.reply(text or "")
    entry.pane.set_typing_client("API")
    return {"id": id, "pane": entry.pane.id}


async def _question_record(entry: InboxEntry) -> dict[str, object] | None:
    if entry.pane.closed:
        return None
    try:
        excerpt = await read_excerpt(entry)
    except MachineError:
        excerpt = Excerpt(cut=True)
    return {
        "id": _question_id(entry, excerpt),
        "pane": entry.pane.id,
        "program": entry.program,
        "question": entry.text,
        "subject": "\n".join(plain(row).rstrip() for row in excerpt.rows[excerpt.start :]),
        "choices": [choice.label for choice in entry.choices],
        "ticked": [number for number, choice in enumerate(entry.choices, 1) if choice.ticked],
        "cut": excerpt.cut or excerpt.doubtful,
    }


def _question_id(entry: InboxEntry, excerpt: Excerpt) -> str:
    """The entry's id with a hash of its subject, which an agent can change under one question."""
    subject = excerpt.words if entry.turn and entry.choices else ""
    return entry.id + hashlib.blake2s(subject.encode(), digest_size=4).hexdigest()
