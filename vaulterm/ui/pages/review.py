"""The Review page: a checkout's changed files, one file's diff, and the comments on it."""

import asyncio
import contextlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import takewhile
from typing import NamedTuple

from msgspec.structs import replace
from prompt_toolkit.layout import Container, DynamicContainer, HSplit, VSplit, Window

from vaulterm.base.text import counted
from vaulterm.features.paths.commands import open_in_editor
from vaulterm.features.paths.files import viewable_as
from vaulterm.features.paths.printed import FileLocation
from vaulterm.features.review.comments import Comment
from vaulterm.features.review.feature import ReviewFeature
from vaulterm.features.review.model import ReviewModel
from vaulterm.features.review.patches import escape_name
from vaulterm.features.review.reports import checkout_remarks
from vaulterm.features.review.sending import send_comments
from vaulterm.transport.git.changes import (
    ChangedFile,
    ChangeSet,
    DiffScope,
    check_committable,
    commit_all,
)
from vaulterm.ui.input.keymap import Action, step_actions
from vaulterm.ui.render.code import ColouredPatch
from vaulterm.ui.render.spans import (
    Line,
    Span,
    button,
    join_spans,
    justify,
    selection_bar,
    width_of,
    wrap,
)
from vaulterm.ui.render.strings import short_folder, shorten_middle
from vaulterm.ui.widgets.diff import DiffView
from vaulterm.ui.widgets.field import Field
from vaulterm.ui.widgets.lists import ListView
from vaulterm.ui.widgets.page import Page
from vaulterm.ui.widgets.text import TextControl, optional
from vaulterm.ui.window import TerminalWindow
from vaulterm.workspace.errors import EXPECTED, CommandError
from vaulterm.workspace.pane.pane import Pane

LIST_BESIDE_COLUMNS = 110
MAX_MESSAGE_LINES = 6
SHORT_PATCH_BYTES = 30_000
BRANCH_ADVICE = " Press b to see the branch's commits too."
STATUS_SIGNS = {
    "modified": ("M", "yellow"),
    "added": ("A", "green"),
    "untracked": ("?", "green"),
    "deleted": ("D", "red"),
    "renamed": ("R", "cyan"),
    "conflicted": ("U", "pink"),
    "unchanged": (" ", ""),
}


class _TextBox(NamedTuple):
    """A comment or commit message being written. `submit` acts on what was shown when it opened."""

    title: str
    verb: str
    submit: Callable[[str], object]
    field: Field


def _line_counts(file: ChangedFile) -> Line:
    if file.content != "text":
        return [Span("…" if file.content == "pending" else file.content, "orange")]
    added = Span(f"+{file.added}" if file.added else "", "green")
    return join_spans([added, Span(f"-{file.removed}" if file.removed else "", "red")], " ")


class ReviewPage(Page):
    """Shows the list of files beside the diff where there is room, and above it otherwise."""

    title = "Review"
    width = 400

    def __init__(
        self,
        window: TerminalWindow,
        pane: Pane,
        tmux_pane: str | None = None,
        scope: DiffScope = "uncommitted",
    ) -> None:
        super().__init__(window)
        self._reading = ReviewModel(window.app[ReviewFeature].store, pane, tmux_pane)
        self._reading.scope = scope
        self._files: ListView[ChangedFile] = ListView(
            self._draw_file, identity=lambda file: file.path, height=1
        )
        self.scroller = self._diff = DiffView(self._write_comment)
        self.text_box: _TextBox | None = None
        self._message = Span("")
        self._commit_draft = ""
        self._patch: ColouredPatch | None = None  # the latest that was parsed
        self._preparing: asyncio.Task[None] | None = None
        self._listed: object = None  # what the list of files was made from
        self._seen: set[str] = set()
        self._comment_counts = Counter[str]()
        self._totals = ""
        self.body = self._make_body()

    def reload(self) -> None:
        self._preparing = None  # the restart cancels that task
        self.restart(partial(self._reading.follow, self.redraw))

    def actions(self) -> Sequence[Action]:
        if box := self.text_box:
            submit = Action("enter", box.verb, partial(self._submit, box))
            return [submit, Action("escape", "Cancel", self._close_box)]
        actions = self._available_actions()
        return [each._replace(run=partial(self._run_action, each.run)) for each in actions]

    def _run_action(self, action: Callable[[], object]) -> None:
        self._message = Span("")
        with self._showing_errors():
            action()
        if self.is_open:
            self.refresh()  # the next key may come before the next frame

    @contextlib.contextmanager
    def _showing_errors(self) -> Iterator[None]:
        """Show an expected error at the foot of the page, or raise it if the page has closed."""
        try:
            yield
        except EXPECTED as error:
            if not self.is_open:
                raise
            self._message = Span(str(error), "red")
            self.redraw()

    def _available_actions(self) -> list[Action]:
        reading, diff = self._reading, self._diff
        file = self._files.selected
        other = "Branch" if reading.scope == "uncommitted" else "Uncommitted"
        scope = Action("b", other, self._switch_scope)
        if not (file and reading.changes):
            return [scope]
        if diff.range_start is not None:
            write = Action("c", "Comment", self._write_comment, "enter")
            return [write, Action("escape", "Cancel", self._toggle_range, "v")]
        comment = diff.comment
        return [
            Action("c", "Edit" if comment else "Comment", self._write_comment, "enter"),
            *([Action("d", "Delete", partial(self._delete, comment), "delete")] if comment else []),
            Action("s", "Send" if reading.notes.comments else "", self._send_in_background),
            Action("tab", "File", partial(self._files.move, 1), "right l"),
            Action("shift+tab", "", partial(self._files.move, -1), "left h"),
            Action("space", "Seen", partial(self._toggle_seen, file)),
            Action("e", "Open", partial(self._open_in_editor, file)),
            *([Action("o", "View", partial(self._view, file))] if viewable_as(file.path) else []),
            Action("C", "Commit", partial(self._write_commit, reading.changes)),
            scope,
            Action("v", "Range", self._toggle_range),
            Action("n", "Next hunk", partial(self._step_hunk, 1)),
            *step_actions({"p": -1, "N": -1}, self._step_hunk),
        ]

    def refresh(self) -> None:
        reading, notes = self._reading, self._reading.notes
        if self._listed != (listed := (reading.changes, notes)):
            self._listed, self._seen = listed, set(notes.seen)
            self._comment_counts = Counter(each.path for each in notes.comments)
            self._files.fill(files := reading.files())
            added, removed = (sum(getattr(f, n) or 0 for f in files) for n in ("added", "removed"))
            self._totals = f"{counted(len(files), 'file')} +{added} -{removed}"
        left = self._list_width() + 1 if self._list_width() else 0
        self._show_diff(self._files.selected, self.room.columns - left)

    def _show_diff(self, file: ChangedFile | None, width: int) -> None:
        """Show the file's diff. The old version stays on screen while a new one is parsed."""
        if file is None:
            self._diff.show(None, [], width)
            return
        patch = self._patch
        if not (patch and patch.file == file) and len(file.patch) <= SHORT_PATCH_BYTES:
            patch = self._patch = ColouredPatch(file)  # at once, since the next key may need it
        is_ready = patch and patch.file == file and patch.has_lexer
        if not (is_ready or self._preparing):
            self._preparing = self.start(self._prepare(file))
        comments = [each for each in self._reading.notes.comments if each.path == file.path]
        self._diff.show(patch if patch and patch.file.path == file.path else None, comments, width)

    async def _prepare(self, file: ChangedFile) -> None:
        """Parse a long patch, and load the lexer for any."""
        if not (patch := self._patch) or patch.file != file:
            patch = await asyncio.to_thread(ColouredPatch, file)
            if (chosen := self._files.selected) and chosen.path == file.path:
                self._patch = patch
                self.redraw()
        await asyncio.to_thread(patch.load_lexer)
        self._diff.recolour()
        self._preparing = None
        self.redraw()

    def _list_width(self) -> int:
        """The width of the list of files. Zero where it goes above the diff."""
        columns = self.room.columns
        return min(44, max(30, columns // 4)) if columns >= LIST_BESIDE_COLUMNS else 0

    def _make_body(self) -> Container:
        files, diff = self._files, HSplit([TextControl(self._file_heading), self._diff])
        beside = VSplit([HSplit([files], width=self._list_width), Window(width=1), diff])
        short_list = HSplit([files], height=lambda: min(len(files.items), self.room.rows // 5))
        above, blank = HSplit([short_list, diff]), Window()
        arranged = DynamicContainer(lambda: beside if self._list_width() else above)
        middle = DynamicContainer(lambda: arranged if files.items else blank)
        box = optional(lambda: self.text_box and self.text_box.field)
        return HSplit([TextControl(self._heading), middle, TextControl(self._footer), box])

    def _heading(self, width: int) -> list[Line]:
        reading, changes = self._reading, self._reading.changes
        line = [Span(f"{self.title}  ", "key")]
        if not changes or changes.scope != reading.scope:
            text = reading.problem or "Reading…"
            return [line, *wrap(text, width, "red" if reading.problem else "dim")]
        tree, count = changes.tree, len(reading.notes.comments)
        branch = tree.branch or f"detached at {(tree.head or '')[:7]}"
        scope = f"since {changes.base_name}" if changes.base_name else "uncommitted"
        line += join_spans(
            [
                Span(shorten_middle(escape_name(branch), width // 4), "purple"),
                Span(escape_name(scope), "", self._switch_scope),
                Span(self._totals if self._files.items else "", "dim"),
                Span(f"{reading.pane.host_label} {short_folder(escape_name(tree.root))}", "dim"),
            ]
        )
        send = [button(f"Send {counted(count, 'comment')}", self._send_in_background, "on-pink")]
        lines = [justify(line, send if count else [], width)]
        lines += wrap(" ".join(checkout_remarks(changes)), width, "yellow")[:3]
        lines += wrap(reading.problem and f"Not up to date: {reading.problem}", width, "red")[:2]
        if not self._files.items:
            advice = BRANCH_ADVICE if changes.scope == "uncommitted" else ""
            return [*lines, [], *wrap(f"Nothing has changed.{advice}", width, "dim")]
        return [*lines, []] if self.room.rows >= 30 else lines

    def _draw_file(self, file: ChangedFile, selected: bool, width: int) -> list[Line]:
        seen, comments = file.version in self._seen, self._comment_counts[file.path]
        tick = Span("✓ " if seen else "  ", "green", partial(self._toggle_seen, file))
        sign, tint = STATUS_SIGNS[file.status]
        left = [selection_bar(selected), tick, Span(f"{sign} ", tint)]
        right = [Span(f" ✎{comments}" if comments else "", "pink"), Span(" "), *_line_counts(file)]
        name = shorten_middle(escape_name(file.path), width - width_of(left + right))
        return [justify([*left, Span(name, "dim" if seen else "")], right, width)]

    def _file_heading(self, width: int) -> list[Line]:
        if not (file := self._files.selected):
            return []
        place = f"{self._files.index + 1} of {len(self._files.items)} "
        right = [Span(f" {file.status} · {place}", "bar dim")]
        room = width - width_of(right)
        name = shorten_middle(escape_name(file.path), room - 1)
        return [justify([Span(f" {name}".ljust(room), "bar strong")], right, width)]

    def _footer(self, width: int) -> list[Line]:
        lines = wrap(self._message.text, width, self._message.style)
        lines[1 : max(1, len(lines) - MAX_MESSAGE_LINES + 1)] = []  # a hook's last words matter
        return [*lines, *(wrap(self.text_box.title, width, "key")[:2] if self.text_box else [])]

    def _switch_scope(self) -> None:
        reading = self._reading
        reading.scope = "branch" if reading.scope == "uncommitted" else "uncommitted"
        self.reload()

    def _step_hunk(self, by: int) -> None:
        if not self._diff.step_hunk(by):
            self._files.move(by)

    def _toggle_range(self) -> None:
        diff = self._diff
        diff.range_start = diff.cursor.line if diff.range_start is None else None

    def _toggle_seen(self, file: ChangedFile) -> None:
        """Tick the version that is on the screen, not a newer one that is still being parsed."""
        shown, chosen = self._diff.patch, file is self._files.selected
        version = shown.file.version if shown and chosen else file.version
        seen = version not in self._seen
        self.window.start(self._reading.store.set_seen(self._reading.key, version, seen))
        if seen and chosen:
            self._files.move(1)

    def _open_box(self, title: str, verb: str, text: str, submit: Callable[[str], object]) -> None:
        """Open a text box, even if its action is refused, or the text would be taken for keys."""
        field = Field(text, prompt=" › ", multiline=True, placeholder="Alt-Enter begins a new line")
        self.text_box = _TextBox(title, verb, submit, field)
        self.focus(field)

    def _close_box(self) -> None:
        self.text_box, self._diff.range_start = None, None

    def _submit(self, box: _TextBox) -> None:
        if text := box.field.text.strip():
            with self._showing_errors():
                box.submit(text)
                self._close_box()
                self.refresh()

    def _write_comment(self) -> None:
        diff = self._diff
        store, key = self._reading.store, self._reading.key
        if self.text_box:
            return
        comment = old = diff.comment if diff.range_start is None else None
        if not old and (patch := diff.patch):
            hunk = takewhile(lambda line: line.sign != "@", patch.lines[diff.cursor.line + 1 :])
            on = partial(Comment.from_lines, patch.file.path)
            comment = on(diff.chosen_lines) or on(list(hunk))

        def save(text: str) -> None:
            if not comment:
                raise CommandError("Move to a line of code to comment on it.")
            if not old:
                store.check_room(key, text)
            new = replace(comment, text=text)
            self.window.start(store.change_comments(key, add=[new], remove=[comment]))

        title = f"Comment on {comment.place}" if comment else "There is no code here to comment on"
        self._open_box(title, "Save", old.text if old else "", save)

    def _delete(self, comment: Comment) -> None:
        self.window.start(self._reading.store.change_comments(self._reading.key, remove=[comment]))

    def _send_in_background(self) -> None:
        self._message = Span("Sending…", "dim")
        self.window.start(self._send())

    async def _send(self) -> None:
        reading, window = self._reading, self.window
        with self._showing_errors():
            outcome = await send_comments(
                reading.store, reading.pane, "user", reading.tmux_pane, reading.git.folder
            )
            if window.overlays.top is self and not self.text_box:
                self.close()
                window.go_to(reading.pane)
            window.tell(outcome)

    def _write_commit(self, changes: ChangeSet) -> None:
        what = f"all changes ({counted(len(changes.files), 'file')})"
        what = what if changes.scope == "uncommitted" else "all that is uncommitted"
        title = f"Commit {what} to {escape_name(changes.tree.branch or 'a detached head')}"
        self._open_box(
            title, "Commit", self._commit_draft, partial(self._commit_in_background, changes)
        )
        check_committable(changes)

    def _commit_in_background(self, changes: ChangeSet, message: str) -> None:
        self._commit_draft, self._message = message, Span("Committing…", "dim")
        self.window.start(self._commit(changes, message))

    async def _commit(self, changes: ChangeSet, message: str) -> None:
        with self._showing_errors():
            name = await commit_all(self._reading.git, changes, message)
            self._commit_draft, self._message = "", Span("")
            self.window.tell(f"Committed as {name}.")
        self.reload()

    def _view(self, file: ChangedFile) -> None:
        path = f"{self._reading.git.folder}/{file.path}"
        self.window.view_file(self._reading.pane, path, self._diff.line_number)

    def _open_in_editor(self, file: ChangedFile) -> None:
        """Edit the file in a pop-up. When that closes, the page comes back as it was."""
        window, pane = self.window, self._reading.pane
        if viewable_as(file.path) == "picture":
            self._view(file)
            return
        if file.status == "deleted" or file.content in ("binary", "submodule"):
            raise CommandError(f"{escape_name(file.path)} has no text to open.")
        if pane.closed:
            raise CommandError("The pane that this review came from is closed.")
        location = FileLocation(f"./{file.path}", self._diff.line_number)
        popup = open_in_editor(window, pane, location, self._reading.git.folder)
        tab = window.active

        def reopen(closed: Pane) -> None:
            if closed is popup:
                disconnect()
                if window.active is tab and not (window.overlays.top or window.gone.is_set()):
                    window.overlays.open(self)

        disconnect = window.workspace.pane_events.closed.connect(reopen)
