"""The kitty graphics protocol of one pane. It stands in front of the engine, so both have it."""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack
from functools import cached_property, partial
from time import perf_counter
from typing import TYPE_CHECKING, Any

from vaulterm.base.patterns import regex
from vaulterm.terminal.emulator import Emulator, Row
from vaulterm.terminal.images import picture as pictures
from vaulterm.terminal.images.commands import Command, Piece, Splitter
from vaulterm.terminal.images.picture import Picture, PictureError, Placement

if TYPE_CHECKING:
    from vaulterm.terminal.images.store import PictureStore

TURN_SECONDS = 0.004  # of commands, in one turn of the event loop

_ERASE = regex(rb"\x1b(?:\[(?P<part>[23])J|\[\?(?P<switch>1049|1047|47)[hl]|c)")
_LONGEST_ERASE = len(b"\x1b[?1049h")
# Programs try these to see what works, so the user is not told.
_EXPECTED = ("ENOENT", "ENOTSUP")


class Graphics:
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
        self._splitter = Splitter()
        self._waiting: deque[Piece] = deque()
        self._awaited: asyncio.Future[Any] | None = None  # a decoding, or the next turn
        self._has_store = False
        self._tail = b""
        self._told = ""

    @cached_property
    def _store(self) -> "PictureStore":
        from vaulterm.terminal.images.store import PictureStore

        self._has_store = True
        return PictureStore(self._emulator, self._on_change)

    @property
    def _has_placements(self) -> bool:
        return self._has_store and bool(self._store)

    def feed(self, data: bytes) -> None:
        if self._awaited or self._has_placements or not self._splitter.is_text(data):
            self._waiting += self._splitter.split(data)
            self._work()
        else:
            self._write(data)

    def placements(self, rows: Sequence[Row], top: int) -> Sequence[Placement]:
        """The pictures in these rows, of which the first is line `top`."""
        return self._store.placements(rows, top) if self._has_placements else ()

    def skipped_lines(self) -> set[int]:
        return self._store.skipped_lines() if self._has_store else set()

    def interrupt(self) -> None:
        """The output was cut off."""
        self._splitter = Splitter()
        if self._has_placements:
            self._store.erase_alternate_screen()

    def hide_screen(self) -> bool:
        return self._has_placements and self._store.hide_screen()

    def end_hiding(self, *, show: bool) -> None:
        self._store.end_hiding(show=show)
        self._on_change()

    def close(self) -> None:
        self._splitter = Splitter()
        self._waiting.clear()
        if awaited := self._awaited:
            self._awaited = None
            awaited.cancel()
        if self._has_store:
            self._store.clear()

    def _work(self) -> None:
        deadline = perf_counter() + TURN_SECONDS
        while self._waiting and not self._awaited:
            if perf_counter() > deadline:
                self._hold_until(asyncio.ensure_future(asyncio.sleep(0)), lambda: None)
            elif isinstance(piece := self._waiting.popleft(), bytes):
                self._text(piece)
            else:
                self._carry_out(piece, partial(self._start, piece))

    def _hold_until(self, awaited: "asyncio.Future[Any]", then: Callable[[], None]) -> None:
        held, self._awaited = ExitStack(), awaited
        held.enter_context(self._hold_output())

        def go_on(_: object) -> None:
            with held:
                if self._awaited is awaited and not awaited.cancelled():
                    self._awaited = None
                    try:
                        then()
                    finally:
                        self._work()

        awaited.add_done_callback(go_on)

    def _text(self, data: bytes) -> None:
        """Write it, up to the first sequence that erases pictures. The rest waits its turn."""
        seen, start = self._tail + data, len(self._tail)
        erase = _ERASE.search(seen) if self._has_placements and b"\x1b" in seen else None
        if not erase:
            self._tail = seen[-_LONGEST_ERASE:] if self._has_placements else b""
            self._write(data)
            return
        # Up to its last byte, so that the screen is still the one that it erases.
        self._write(seen[start : erase.end() - 1])
        if erase["switch"]:
            self._store.erase_alternate_screen()
        elif erase["part"] == b"2":
            self._store.erase_screen()
        elif erase["part"]:
            self._store.erase_scrollback()
        else:
            self._store.clear()
        self._tail = b""
        self._waiting.appendleft(seen[erase.end() - 1 :])

    def _carry_out(self, command: Command, step: Callable[[], int | None]) -> None:
        """`step` gives the id to answer OK for, or None for no answer yet."""
        try:
            if (picture_id := step()) is not None:
                self._answer(command, picture_id, "OK")
        except PictureError as error:
            self._answer(command, command.number("i"), f"{error.code}:{error}")
            told = error.code in _EXPECTED or str(error) == self._told
            if not told and command.keys.get("a") != "q":
                self._told = str(error)
                self._tell(f"A picture was not shown. {error}")

    def _start(self, command: Command) -> int | None:
        action = command.keys.get("a", "t")
        if action not in "tTqpd":
            raise PictureError("Only the first frame of an animation is shown.", "ENOTSUP")
        if command.error:
            raise command.error
        if command.number("i") and command.number("I"):
            raise PictureError("A picture cannot have both an id and a number.")
        if action == "d":
            self._store.delete(command)
            self._on_change()
            return None
        if action == "p":
            return self._place(self._store.find(command), command)
        if command.keys.get("t", "d") != "d":
            message = "A program may send pixels, but not name a file or shared memory."
            raise PictureError(message, "EPERM")
        kind, size = (
            command.number("f") or pictures.RGBA,
            (command.number("s"), command.number("v")),
        )
        if kind not in (pictures.RGB, pictures.RGBA, pictures.PNG):
            raise PictureError("The picture's format is not RGB, RGBA or PNG.")
        if kind != pictures.PNG:
            pictures.check_size(*size)
            if action == "q" and command.size == size[0] * size[1] * kind // 8:
                return command.number("i")  # the usual test for the protocol needs no Pillow
        compressed = command.keys.get("o") == "z"
        decoding = pictures.in_worker(
            lambda: pictures.decode_sent(command.data(), kind, size, compressed)
        )

        def keep() -> int:
            command.discard()
            return self._keep(command, decoding.result())

        self._hold_until(decoding, partial(self._carry_out, command, keep))
        return None

    def _keep(self, command: Command, picture: Picture) -> int:
        action = command.keys.get("a")
        if action == "q":
            return command.number("i")
        self._told = ""
        picture_id = self._store.add(command, picture)
        if action == "T":
            return self._place(picture_id, command)
        self._on_change()
        return picture_id

    def _place(self, picture_id: int, command: Command) -> int:
        self._tail = b""
        self._store.place(picture_id, command, self._write)
        self._on_change()
        return picture_id

    def _answer(self, command: Command, picture_id: int, text: str) -> None:
        """Only numbers and our own words, so that a printed file cannot type at the shell."""
        named = command.number("i") or command.number("I")
        if named and command.number("q") < (1 if text == "OK" else 2):
            ids = {"i": picture_id, "I": command.number("I"), "p": command.number("p")}
            keys = ",".join(f"{key}={value}" for key, value in ids.items() if value)
            self._reply(f"\x1b_G{keys};{text}\x1b\\".encode())
