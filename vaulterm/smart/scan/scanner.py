"""Split a pane's output into text and signals. Every byte of a flood passes through here."""

from vaulterm.base.patterns import regex
from vaulterm.smart.scan.signals import PREFIXES, Bell, OscParser, OutputSignal

MAX_SEQUENCE = 16_384  # bytes in one OSC sequence; a longer one is skipped to its end
MAX_SIGNALS = 256  # signals taken from one read; past it, only the newest count

_BEL, _ESC, _BRACKET = b"\a\x1b]"
# As in a terminal, any ESC ends the sequence, and CAN or SUB cancels it.
_OSC = regex(rb"\x1b\]([^\a\x1b\x18\x1a]*+)(\a|\x1b\\|\x1b?\Z|)")
_SKIPPED = b"\x1b]-"  # stands in for the start of a sequence that grew too long
_TITLES = (b"0;", b"2;")
_TASK = regex(rb"7501;(?:[^:]*+:)*?id=([^:]*+)")
_URGENT = regex(rb"state=(?:error|blocked)")
_BELL = Bell()


class Scanner:
    """Finds bells and OSC sequences in a pane's output, wherever the reads divide it."""

    def __init__(self) -> None:
        self._parser = OscParser()
        self._unfinished = b""

    def feed(self, data: bytes) -> list[bytes | OutputSignal]:
        """The signals in `data`, in order, between the runs of text that surround them."""
        if self._unfinished:
            data, self._unfinished = self._unfinished + data, b""
        elif data and _ESC not in data and _BEL not in data:
            return [data]
        # A search for one byte is fifty times faster than a search for two.
        parts = _OSC.split(data) if _BRACKET in data else [data]
        if len(parts) > 1 and not parts[-1] and _is_unfinished(data, parts[-3], parts[-2]):
            body, escape = parts[-3:-1]
            self._unfinished = (b"\x1b]" + body if len(body) <= MAX_SEQUENCE else _SKIPPED) + escape
            del parts[-3:]
        elif parts[-1] and parts[-1][-1] == _ESC:
            self._unfinished, parts[-1] = b"\x1b", parts[-1][:-1]
        if len(parts) == 1:
            return _with_bell(parts[0])
        return self._interleave(parts[0::3], parts[1::3], parts[2::3])

    def _interleave(
        self, texts: list[bytes], bodies: list[bytes], terminators: list[bytes]
    ) -> list[bytes | OutputSignal]:
        """The text and the parsed signals in order. Of a flood of signals, only some are kept."""
        wanted = [
            index
            for index, body in enumerate(bodies)
            if body.startswith(PREFIXES) and terminators[index] and len(body) <= MAX_SEQUENCE
        ]
        if len(wanted) > 2:  # of a run of titles, only the first and the last matter
            titled = [False, *(bodies[index].startswith(_TITLES) for index in wanted), False]
            wanted = [index for at, index in enumerate(wanted) if not all(titled[at : at + 3])]
        if len(wanted) > MAX_SIGNALS:
            # The newest of each sort survives, so a flood of progress cannot hide a command's end.
            newest = {bodies[index][:5].partition(b";")[0]: index for index in wanted}
            # So does the last report of each task, with failures and questions before the rest.
            tasks = {task[1]: at for at in wanted if (task := _TASK.match(bodies[at]))}
            ranked = sorted(tasks.values(), key=lambda at: (bool(_URGENT.search(bodies[at])), at))
            wanted = sorted({*newest.values(), *ranked[-MAX_SIGNALS:], *wanted[-MAX_SIGNALS:]})
        items: list[bytes | OutputSignal] = []
        start = 0
        for index in wanted:
            if signal := self._parser.parse(bodies[index], terminators[index]):
                items += _with_bell(b"".join(texts[start : index + 1]))
                items.append(signal)
                start = index + 1
        return items + _with_bell(b"".join(texts[start:]))


def _is_unfinished(data: bytes, body: bytes, terminator: bytes) -> bool:
    return terminator in (b"", b"\x1b") and data.endswith(body + terminator)


def _with_bell(text: bytes) -> list[bytes | OutputSignal]:
    """The text, followed by one Bell if it holds any."""
    if _BEL in text:
        return [text, _BELL]
    return [text] if text else []
