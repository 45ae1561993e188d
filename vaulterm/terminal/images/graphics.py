"""The kitty graphics protocol of one pane. It stands in front of the engine, so both have it."""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack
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
_LONGEST_ERASE = len(b"\x1b[?1049h")
# Programs try these to see what works, so the user is not told.
_EXPECTED = ("ENOENT", "ENOTSUP")


class PaneGraphics:
    """Passes text on to `write`, and answers commands. Output waits while a picture is decoded."""

    def __init__(
        self,
        emulator: Emulator,
        write: Callable[[bytes], None],
        reply: Callable[[bytes], None],
        tell: Callable[[str], None],
        hold_output: Callable[[], AbstractContextManager[None]],
        on_change: Callable[[], None],
    ) -> None:
        self._emulator = emulator
        self._write, self._reply, self._tell, self._hold_output = write, reply, tell, hold_output
        self._on_change = on_change
        self._splitter = CommandSplitter()
        self._waiting: deque[OutputPiece] = deque()
        self._awaited: asyncio.Future[Any] | None = None  # a decoding, or the next turn
        self._store: PictureStore | None = None
        self._tail = b""  # the end of the last text, where an erasing sequence may have begun
        self._last_error = ""  # it is not told twice in a row

    def feed(self, data: bytes) -> None:
        has_placements = self._store and self._store.has_placements
        if self._awaited or has_placements or not self._splitter.is_text(data):
            self._waiting += self._splitter.split(data)
            self._process_waiting()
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
        self._open_store().end_hiding(show=show)
        self._on_change()

    def close(self) -> None:
        self._splitter = CommandSplitter()
        self._waiting.clear()
        if awaited := self._awaited:
            self._awaited = None
            awaited.cancel()
        if self._store:
            self._store.clear()

    def _open_store(self) -> "PictureStore":
        if not self._store:
            from vaulterm.terminal.images.store import PictureStore  # most panes never need it

            self._store = PictureStore(self._emulator, self._on_change)
        return self._store

    def _process_waiting(self) -> None:
        deadline = perf_counter() + TURN_SECONDS
        while self._waiting and not self._awaited:
            if perf_counter() > deadline:
                self._hold_until(asyncio.ensure_future(asyncio.sleep(0)), lambda: None)
            elif isinstance(piece := self._waiting.popleft(), bytes):
                self._write_text(piece)
            else:
                self._run_and_answer(piece, partial(self._start_command, piece))

    def _hold_until(self, awaited: "asyncio.Future[Any]", then: Callable[[], None]) -> None:
        held, self._awaited = ExitStack(), awaited
        held.enter_context(self._hold_output())

        def resume(_: object) -> None:
            with held:
                if self._awaited is awaited and not awaited.cancelled():
                    self._awaited = None
                    try:
                        then()
                    finally:
                        self._process_waiting()

        awaited.add_done_callback(resume)

    def _write_text(self, data: bytes) -> None:
        """Write it, up to the first sequence that erases pictures. The rest waits its turn."""
        store = self._store if self._store and self._store.has_placements else None
        seen, start = self._tail + data, len(self._tail)
        erase = _ERASE.search(seen) if store and b"\x1b" in seen else None
        if not (store and erase):
            self._tail = seen[-_LONGEST_ERASE:] if store else b""
            self._write(data)
            return
        # Up to its last byte, so that the screen is still the one that it erases.
        self._write(seen[start : erase.end() - 1])
        if erase["switch"]:
            store.erase_alternate_screen()
        elif erase["part"] == b"2":
            store.erase_screen()
        elif erase["part"]:
            store.erase_scrollback()
        else:
            store.clear()
        self._tail = b""
        self._waiting.appendleft(seen[erase.end() - 1 :])

    def _run_and_answer(self, command: KittyCommand, step: Callable[[], int | None]) -> None:
        """Run `step`, and answer with its error, or OK for the id it returns. None: not yet."""
        try:
            if (picture_id := step()) is not None:
                self._answer(command, picture_id, "OK")
        except PictureError as error:
            self._answer(command, command.number("i"), f"{error.code}:{error}")
            told = error.code in _EXPECTED or str(error) == self._last_error
            if not told and command.keys.get("a") != "q":
                self._last_error = str(error)
                self._tell(f"A picture was not shown. {error}")

    def _start_command(self, command: KittyCommand) -> int | None:
        # Transmit, transmit and place, query, place or delete.
        action = command.keys.get("a", "t")
        if action not in "tTqpd":
            raise PictureError("Only the first frame of an animation is shown.", "ENOTSUP")
        if command.error:
            raise command.error
        if command.number("i") and command.number("I"):
            raise PictureError("A picture cannot have both an id and a number.")
        if action == "d":
            self._open_store().delete(command)
            self._on_change()
            return None
        if action == "p":
            return self._place(self._open_store().find(command), command)
        if command.keys.get("t", "d") != "d":
            message = "A program may send pixels, but not name a file or shared memory."
            raise PictureError(message, "EPERM")
        kind = command.number("f") or pictures.RGBA
        size = command.number("s"), command.number("v")
        if kind not in (pictures.RGB, pictures.RGBA, pictures.PNG):
            raise PictureError("The picture's format is not RGB, RGBA or PNG.")
        if kind != pictures.PNG:
            pictures.check_size(*size)
            if action == "q" and command.size == size[0] * size[1] * kind // 8:
                return command.number("i")  # the usual test for the protocol needs no Pillow
        compressed = command.keys.get("o") == "z"
        decoding = pictures.run_in_pixel_thread(
            lambda: pictures.decode_sent(command.data(), kind, size, compressed)
        )

        def keep() -> int:
            command.discard()
            return self._keep_picture(command, decoding.result())

        self._hold_until(decoding, partial(self._run_and_answer, command, keep))
        return None

    def _keep_picture(self, command: KittyCommand, picture: Picture) -> int:
        action = command.keys.get("a")
        if action == "q":
            return command.number("i")
        self._last_error = ""
        picture_id = self._open_store().add(command, picture)
        if action == "T":
            return self._place(picture_id, command)
        self._on_change()
        return picture_id

    def _place(self, picture_id: int, command: KittyCommand) -> int:
        self._tail = b""
        self._open_store().place(picture_id, command, self._write)
        self._on_change()
        return picture_id

    def _answer(self, command: KittyCommand, picture_id: int, text: str) -> None:
        """Reply with only numbers and our words, so a printed file cannot type at the shell."""
        named = command.number("i") or command.number("I")
        if named and command.number("q") < (1 if text == "OK" else 2):
            ids = {"i": picture_id, "I": command.number("I"), "p": command.number("p")}
            keys = ",".join(f"{key}={value}" for key, value in ids.items() if value)
            self._reply(f"\x1b_G{keys};{text}\x1b\\".encode())
