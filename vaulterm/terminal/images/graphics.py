"""The kitty graphics protocol of one pane. It filters the output before either engine gets it."""

import asyncio
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from time import perf_counter
from typing import TYPE_CHECKING, Any

from vaulterm.base.patterns import regex
from vaulterm.terminal.emulator import Emulator, Row
from vaulterm.terminal.images import picture as pictures
from vaulterm.terminal.images.commands import CommandSplitter, KittyCommand, OutputPiece
from vaulterm.terminal.images.picture import Picture, PictureError, Placement

if TYPE_CHECKING:
    from vaulterm.terminal.images.store import PictureStore

TURN_SECONDS = 0.004  # of commands, in one turn of the event loop

_ERASE = regex(rb"\x1b(?:\[(?P<part>[23])J|\[\?(?P<switch>1049|1047|47)[hl]|c)")
_MAX_ERASE_BYTES = len(b"\x1b[?1049h")
# Programs cause these errors to see what works, so the user is not notified.
_SILENT_ERRORS = ("ENOENT", "ENOTSUP")


class PaneGraphics:
    """Passes text on to `write`, and answers commands. Output waits while a picture is decoded."""

    def __init__(
        self,
        emulator: Emulator,
        write: Callable[[bytes], None],
        reply: Callable[[bytes], None],
        notify: Callable[[str], None],
        hold_output: Callable[[], AbstractContextManager[None]],
        on_change: Callable[[], None],
    ) -> None:
        self._emulator = emulator
        self._write = write
        self._reply = reply
        self._notify = notify
        self._hold_output = hold_output
        self._on_change = on_change
        self._splitter = CommandSplitter()
        self._queue: deque[OutputPiece] = deque()
        self._awaited: asyncio.Future[Any] | None = None  # a decoding, or the next turn
        self._store: PictureStore | None = None
        self._tail = b""  # the end of the last text, where an erasing sequence may have begun
        self._last_error = ""  # so that the same error is not shown twice in a row

    def feed(self, data: bytes) -> None:
        has_placements = self._store and self._store.has_placements
        if self._awaited or has_placements or not self._splitter.is_text(data):
            self._queue += self._splitter.split(data)
            self._process_queue()
        else:
            self._write(data)

    def placements(self, rows: Sequence[Row], top: int) -> Sequence[Placement]:
        """The pictures in these rows, of which the first is line `top`."""
        store = self._store
        return store.placements(rows, top) if store and store.has_placements else ()

    def skipped_lines(self) -> set[int]:
        return self._store.skipped_lines() if self._store else set()

    def interrupt(self) -> None:
        """Forget a half-sent command and the alternate screen, since the output was cut off."""
        self._splitter = CommandSplitter()
        if self._store:
            self._store.erase_alternate_screen()

    def hide_screen(self) -> bool:
        return self._store is not None and self._store.hide_screen()

    def end_hiding(self, *, show: bool) -> None:
        self._ensure_store().end_hiding(show=show)
        self._on_change()

    def close(self) -> None:
        self._splitter = CommandSplitter()
        self._queue.clear()
        if awaited := self._awaited:
            self._awaited = None
            awaited.cancel()
        if self._store:
            self._store.clear()

    def _ensure_store(self) -> "PictureStore":
        if not self._store:
            from vaulterm.terminal.images.store import PictureStore  # most panes never need it

            self._store = PictureStore(self._emulator, self._on_change)
        return self._store

    def _process_queue(self) -> None:
        deadline = perf_counter() + TURN_SECONDS
        while self._queue and not self._awaited:
            if perf_counter() > deadline:
                self._hold_until(asyncio.ensure_future(asyncio.sleep(0)), lambda: None)
            elif isinstance(piece := self._queue.popleft(), bytes):
                self._write_text(piece)
            else:
                with self._reporting_errors(piece):
                    self._run_command(piece)

    def _hold_until(self, awaited: "asyncio.Future[Any]", on_done: Callable[[], None]) -> None:
        self._awaited = awaited
        held = ExitStack()
        held.enter_context(self._hold_output())

        def resume(_: object) -> None:
            with held:
                if self._awaited is awaited and not awaited.cancelled():
                    self._awaited = None
                    try:
                        on_done()
                    finally:
                        self._process_queue()

        awaited.add_done_callback(resume)

    def _write_text(self, data: bytes) -> None:
        """Write text, up to the first sequence that erases pictures. The rest is queued again."""
        store = self._store if self._store and self._store.has_placements else None
        text = self._tail + data
        if not (store and b"\x1b" in text and (erase := _ERASE.search(text))):
            self._tail = text[-_MAX_ERASE_BYTES:] if store else b""
            self._write(data)
            return
        # Without the sequence's last byte, so that the screen is still the one that it erases.
        self._write(text[len(self._tail) : erase.end() - 1])
        if erase["switch"]:
            store.erase_alternate_screen()
        elif erase["part"] == b"2":
            store.erase_screen()
        elif erase["part"]:
            store.erase_scrollback()
        else:
            store.clear()
        self._tail = b""
        self._queue.appendleft(text[erase.end() - 1 :])

    @contextmanager
    def _reporting_errors(self, command: KittyCommand) -> Iterator[None]:
        try:
            yield
        except PictureError as error:
            self._answer(command, command.number("i"), f"{error.code}:{error}")
            is_silent = error.code in _SILENT_ERRORS or command.action == "q"
            if not is_silent and str(error) != self._last_error:
                self._last_error = str(error)
                self._notify(f"A picture was not shown. {error}")

    def _run_command(self, command: KittyCommand) -> None:
        if command.action not in "tTqpd":  # transmit, transmit and place, query, place, delete
            raise PictureError("Only the first frame of an animation is shown.", "ENOTSUP")
        if command.error:
            raise command.error
        if command.number("i") and command.number("I"):
            raise PictureError("A picture cannot have both an id and a number.")
        if command.action == "d":
            self._ensure_store().delete(command)
            self._on_change()
        elif command.action == "p":
            self._finish_command(command, self._ensure_store().find(command))
        else:
            self._start_decoding(command)

    def _start_decoding(self, command: KittyCommand) -> None:
        if command.keys.get("t", "d") != "d":
            message = "A program may send pixels, but not name a file or shared memory."
            raise PictureError(message, "EPERM")
        kind = command.number("f") or pictures.RGBA
        size = command.number("s"), command.number("v")
        if kind not in (pictures.RGB, pictures.RGBA, pictures.PNG):
            raise PictureError("The picture's format is not RGB, RGBA or PNG.")
        if kind != pictures.PNG:
            pictures.check_size(*size)
            if command.action == "q" and len(command.data) == size[0] * size[1] * kind // 8:
                self._answer(command, command.number("i"))  # the usual query needs no Pillow
                return
        compressed = command.keys.get("o") == "z"
        decoding = pictures.run_in_pixel_thread(
            lambda: pictures.decode_transmitted(bytes(command.data), kind, size, compressed)
        )
        self._hold_until(decoding, partial(self._on_decoded, command, decoding))

    def _on_decoded(self, command: KittyCommand, decoding: "asyncio.Future[Picture]") -> None:
        command.free_data()
        with self._reporting_errors(command):
            picture = decoding.result()
            if command.action == "q":
                self._answer(command, command.number("i"))
            else:
                self._last_error = ""
                self._finish_command(command, self._ensure_store().add(command, picture))

    def _finish_command(self, command: KittyCommand, picture_id: int) -> None:
        if command.action in "Tp":
            self._tail = b""
            self._ensure_store().place(picture_id, command, self._write)
        self._on_change()
        self._answer(command, picture_id)

    def _answer(self, command: KittyCommand, picture_id: int, text: str = "OK") -> None:
        """Reply with only numbers and our words, so a printed file cannot type at the shell."""
        named = command.number("i") or command.number("I")
        if named and command.number("q") < (1 if text == "OK" else 2):
            ids = {"i": picture_id, "I": command.number("I"), "p": command.number("p")}
            keys = ",".join(f"{key}={value}" for key, value in ids.items() if value)
            self._reply(f"\x1b_G{keys};{text}\x1b\\".encode())
