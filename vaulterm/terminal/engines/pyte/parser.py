"""Cutting output into text and sequences, a whole read at a time."""

import codecs
import re
from collections.abc import Callable
from typing import TypeAlias

from vaulterm.terminal.engines.shared import MAX_CLIPBOARD_BYTES

MAX_SEQUENCE = 256  # characters; a longer one is ignored
MAX_STRING = MAX_CLIPBOARD_BYTES * 4 // 3 + 64  # the same for OSC and DCS
_MAX_CACHED = 16384

SequenceHandler: TypeAlias = Callable[[], object]

# A control inside a sequence is executed and the sequence goes on; CAN, SUB and ESC end it.
INNER_CONTROLS = r"\x00-\x17\x19\x1c-\x1f\x7f"
_OPEN_OSC = r"\x1b\][^\x07\x18\x1a\x1b]*+"
_OPEN_STRING = r"\x1b[PX^_][^\x18\x1a\x1b]*+"
_OPEN_CSI = rf"\x1b[{INNER_CONTROLS}]*+\[[ -?{INNER_CONTROLS}]*+"
_OPEN_ESCAPE = rf"\x1b[ -/{INNER_CONTROLS}]*+"
# One leading character class lets the regex engine skip text at full speed.
_TOKEN = re.compile(
    r"([\x00-\x1f\x7f-\x9f](?:(?<=\x1b)(?:"
    + "|".join(
        opening.removeprefix(r"\x1b") + ending
        for opening, ending in (
            (_OPEN_CSI, "[@-~]?"),
            (_OPEN_OSC, r"\x07?"),
            (_OPEN_STRING, ""),
            (_OPEN_ESCAPE, "[0-~]?"),
        )
    )
    + r")|(?<=\r)\n)?)"
)
_UNFINISHED = re.compile(f"{_OPEN_CSI}|{_OPEN_OSC}|{_OPEN_STRING}|{_OPEN_ESCAPE}")
_STRING_STARTS = ("\x1b]", "\x1bP", "\x1bX", "\x1b^", "\x1b_")


def ignore() -> None:
    """The handler of a sequence that means nothing here."""


class _HandlerCache(dict[str, SequenceHandler]):
    """The handler of each sequence, cached because programs repeat the same few."""

    def __init__(self, interpret: Callable[[str], SequenceHandler]) -> None:
        self._interpret = interpret

    def __missing__(self, token: str) -> SequenceHandler:
        if len(token) > MAX_SEQUENCE:
            fits = len(token) <= MAX_STRING and token.startswith(_STRING_STARTS)
            return self._interpret(token) if fits else ignore
        if len(self) > _MAX_CACHED:
            self.clear()
        self[token] = handler = self._interpret(token)
        return handler


class Parser:
    """Cuts output into text and sequences, also where a read ends inside one."""

    def __init__(
        self, draw: Callable[[str], None], interpret: Callable[[str], SequenceHandler]
    ) -> None:
        self._draw = draw
        self._handlers = _HandlerCache(interpret)
        self._decode = codecs.getincrementaldecoder("utf-8")("replace").decode
        self._held: list[str] = []  # the start of an unfinished sequence
        self._held_length = 0

    def feed(self, data: bytes) -> None:
        text = self._decode(data)
        if self._held:
            opening = self._held[0][:2]
            if opening in _STRING_STARTS and _UNFINISHED.fullmatch(opening + text):
                self._hold(text)
                return
            text = "".join([*self._held, text])
            self._held, self._held_length = [], 0
        *pieces, rest = _TOKEN.split(text)
        if pieces and not rest and _UNFINISHED.fullmatch(pieces[-1]):
            token, rest = pieces.pop(), pieces.pop()
            self._hold(token if token.startswith(_STRING_STARTS) else _shorten_overlong(token))
        draw, handlers, pairs = self._draw, self._handlers, iter(pieces)
        for run, token in zip(pairs, pairs, strict=True):
            if run:
                draw(run)
            handlers[token]()
        if rest:
            draw(rest)

    def _hold(self, text: str) -> None:
        if self._held_length <= MAX_STRING:
            self._held.append(text)
            self._held_length += len(text)

    def clear_cache(self) -> None:
        self._handlers.clear()


def _shorten_overlong(token: str) -> str:
    """A stand-in for an overlong sequence: still too long, and ended by the same characters."""
    if len(token) <= MAX_SEQUENCE:
        return token
    return ("\x1b[" if "[" in token else "\x1b").ljust(MAX_SEQUENCE + 1)
