"""Asking tmux for a pane as it stands, and turning the answers back into terminal output."""

import re
from collections.abc import Sequence

from vaulterm.base.patterns import regex
from vaulterm.base.prompts import LINE_EDITOR_OFF, LINE_EDITOR_ON
from vaulterm.transport.shells.kept.backlog import (
    NEWLINE,
    RESET_STYLE,
    SEQUENCES,
    HistoryExtent,
    HistoryRange,
)
from vaulterm.transport.shells.kept.control import unescape
from vaulterm.transport.shells.kept.modes import UnreportedModes
from vaulterm.transport.shells.startup.commands import integration_line

_PRIVATE_MODES = {
    "keypad_cursor_flag": 1,
    "wrap_flag": 7,
    "cursor_flag": 25,
    "mouse_standard_flag": 1000,
    "mouse_button_flag": 1002,
    "mouse_all_flag": 1003,
    "mouse_utf8_flag": 1005,
    "mouse_sgr_flag": 1006,
    "bracket_paste_flag": 2004,
}
_ON_BY_DEFAULT = (7, 25)
_OTHER_MODES = {"insert_flag": "\x1b[4h", "keypad_flag": "\x1b="}
_EXTENT = ("pane_width", "pane_height", "history_size", "history_limit", "cursor_y")
_NUMBERS = (
    *(*_EXTENT, "cursor_x", "scroll_region_upper", "scroll_region_lower", "alternate_on"),
    *("alternate_saved_x", "alternate_saved_y", "origin_flag", "insert_flag", "keypad_flag"),
    *("@rang", *_PRIVATE_MODES),
)
_CONTROLS = regex(rb"[\0-\x1f\x7f]")
_GRAPHICS_COMMAND = regex(rb"G[A-Za-z]=")  # a picture, which tmux takes for a title
_INTEGRATION_START = regex(rb"set\|grep|_vto")  # of the line for sh, and of the one for fish
_SHELLS = (b"bash", b"zsh", b"fish")


def extent_command(pane: str) -> str:
    return _numbers_command(pane, _EXTENT)


def read_extent(reply: list[bytes]) -> HistoryExtent:
    return HistoryExtent(*_read_numbers(reply, _EXTENT).values())


def history_command(pane: str, span: HistoryRange) -> str:
    return f"capture-pane -p -q -e -J -t {pane} -S -{span.far} -E -{span.near}"


def store_modes_commands(pane: str, modes: UnreportedModes) -> list[str]:
    """Store the modes in tmux for a later client, valid while this program is in the foreground."""
    return [
        f"set-option -w -t {pane} @modes '{modes.sequences().hex()}'",
        f"set-option -w -F -t {pane} @program '#{{pane_current_command}}'",
    ]


def foreground_commands(pane: str) -> list[str]:
    program = "#{?@container,,#{pane_current_command}}"  # not a runtime's client
    formats = ("#{?bracket_paste_flag,,#{@modes}}", "#{pane_path}", program)
    return [f"display-message -p -t {pane} '{each}'" for each in formats]


def command_runs(replies: list[list[bytes]]) -> bool:
    """Whether the shell was last seen leaving its line editor, and has not returned to it."""
    modes, path, program = map(b"".join, replies)
    outside_editor = path == b"exit:" or program not in (b"", *_SHELLS)
    return outside_editor and LINE_EDITOR_OFF.hex().encode() in modes


def snapshot_commands(pane: str, *, final: bool) -> list[str]:
    """The tmux commands that capture a pane. Output can follow only a `final` snapshot."""
    show, capture = f"display-message -p -t {pane}", f"capture-pane -p -q -t {pane}"
    commands = [
        _numbers_command(pane, _NUMBERS),
        show + " '#{?#{==:#{pane_title},#{host}},,#{pane_title}}'",
        show + " '#{pane_path}'",
        show + " '#{@modes} #{==:#{@program},#{pane_current_command}} #{pane_current_command}'",
        f"{capture} -e -N",
    ]
    rest = ["-e -J", "-e -J -a", "-J -S -1 -E 0", "-P -C"] if final else []
    return commands + [f"{capture} {options}" for options in rest]


class TmuxSnapshot:
    """The replies to `snapshot_commands`."""

    def __init__(self, replies: list[list[bytes]]) -> None:
        numbers, title, path, stored_modes, self.rows, *self._final_replies = replies
        self._numbers = _read_numbers(numbers, _NUMBERS)
        self.extent = HistoryExtent(*(self._numbers[name] for name in _EXTENT))
        self.bell_rang = bool(self._numbers["@rang"])
        self.modes = _read_modes(b"".join(stored_modes))
        name = _CONTROLS.sub(b"", b"".join(title))
        name = b"" if _GRAPHICS_COMMAND.match(name) else name
        self._title = b"\x1b]2;%s\x07" % name if name else b""
        ended = re.fullmatch(rb"exit:([0-9]{1,3})", b"".join(path))
        # The title and the last exit code, as the sequences from which a pane's status learns them.
        self.signals = (self._title, b"\x1b]133;D;%s\x07" % ended[1] if ended else b"")

    @property
    def unfinished_sequence(self) -> bytes:
        """The start of a sequence that the next output completes."""
        return unescape(b"".join(self._final_replies[-1]))

    def draw_screen(self) -> bytes:
        """Output that draws the screen, and never scrolls."""
        rows = _without_integration_line(self.rows)
        pane = self._numbers | {"cursor_y": self._numbers["cursor_y"] - len(self.rows) + len(rows)}
        switch = b"\x1b[?1049h" if pane["alternate_on"] else b""
        return self._add_modes(switch + _rows_in_place(rows), pane, place_cursor=True)

    def draw_with_history(self, history: Sequence[bytes]) -> bytes:
        """Output that prints these rows of history, then the screen, with lines joined."""
        pane = self._numbers
        joined, main_screen, junction, _ = self._final_replies
        before = b"".join(history)
        if len(junction) == 1 and not pane["alternate_on"]:
            before = before.removesuffix(NEWLINE)
        text = before + RESET_STYLE + NEWLINE.join(main_screen if pane["alternate_on"] else joined)
        text = NEWLINE.join(_without_integration_line(text.split(NEWLINE))) + RESET_STYLE
        cursor = "alternate_saved" if pane["alternate_on"] else "cursor"
        if (rows_up := pane["pane_height"] - 1 - pane[f"{cursor}_y"]) > 0:
            text += b"\x1b[%dA" % rows_up
        text += b"\x1b[%dG" % (pane[f"{cursor}_x"] + 1)
        if pane["alternate_on"]:
            text += b"\x1b[?1049h" + _rows_in_place(self.rows)
        return self._add_modes(text, pane, place_cursor=bool(pane["alternate_on"]))

    def _add_modes(self, text: bytes, pane: dict[str, int], *, place_cursor: bool) -> bytes:
        modes = _modes_and_cursor(pane, place_cursor) + self.modes.sequences()
        return b"\x1b)0" + text + b"\x1b)B" + modes + self._title


def _numbers_command(pane: str, names: Sequence[str]) -> str:
    return f"display-message -p -t {pane} '" + ",".join(f"#{{{name}}}" for name in names) + "'"


def _read_numbers(reply: list[bytes], names: Sequence[str]) -> dict[str, int]:
    """Parse tmux's numbers, with zero for whatever this tmux does not know."""
    fields = b"".join(reply).split(b",")
    numbers = (int(field) if field.isdigit() and len(field) < 8 else 0 for field in fields)
    return dict.fromkeys(names, 0) | dict(zip(names, numbers, strict=False))


def _read_modes(reply: bytes) -> UnreportedModes:
    modes = UnreportedModes()
    if found := re.fullmatch(rb"((?:[0-9a-f]{2})*) ([01]) (.*)", reply):
        sequences = bytes.fromhex(found[1].decode())
        if found[2] == b"1":
            modes.scan(sequences)
        elif found[3] in _SHELLS and b"?2004" in sequences:
            modes.scan(LINE_EDITOR_ON)  # the command has ended, and the prompt is back
    return modes


def _rows_in_place(rows: Sequence[bytes]) -> bytes:
    placed = b"".join(b"\x1b[%dH%s" % (number, row) for number, row in enumerate(rows, 1))
    return b"\x1b[?7l" + placed + RESET_STYLE + b"\x1b[?7h"


def _without_integration_line(lines: list[bytes]) -> list[bytes]:
    """Remove the integration line's echo, which tmux saw. It may span several lines."""
    typed = integration_line().replace(" ", "").encode()
    tail = typed[-24:]  # which both lines share
    for first, line in enumerate(lines):
        if not _INTEGRATION_START.search(line):
            continue
        echo = b""
        for last in range(first, min(first + len(typed), len(lines))):
            echo += SEQUENCES.sub(b"", lines[last]).replace(b" ", b"")
            if tail in echo:
                return lines[:first] + lines[last + 1 :]
        break
    return lines


def _modes_and_cursor(pane: dict[str, int], place_cursor: bool) -> bytes:
    sequences = [
        f"\x1b[?{mode}{'h' if pane[name] else 'l'}"
        for name, mode in _PRIVATE_MODES.items()
        if bool(pane[name]) != (mode in _ON_BY_DEFAULT)
    ]
    sequences += [sequence for name, sequence in _OTHER_MODES.items() if pane[name]]
    top, bottom = pane["scroll_region_upper"], pane["scroll_region_lower"]
    has_region = (top, bottom) != (0, pane["pane_height"] - 1)
    if has_region:
        sequences.append(f"\x1b[{top + 1};{bottom + 1}r")
    if pane["origin_flag"]:
        sequences.append("\x1b[?6h")
    if has_region or pane["origin_flag"] or place_cursor:
        row = max(pane["cursor_y"] - (top if pane["origin_flag"] else 0), 0)
        sequences.append(f"\x1b[{row + 1};{pane['cursor_x'] + 1}H")
    return "".join(sequences).encode()
