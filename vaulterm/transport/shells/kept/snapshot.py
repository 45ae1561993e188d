"""Asking tmux for a pane as it stands, and turning the answers back into terminal output."""

import re
from typing import NamedTuple

from vaulterm.transport.shells.kept.control import unescape
from vaulterm.transport.shells.kept.modes import UnreportedModes
from vaulterm.transport.shells.startup.integration import integration_line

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
_ON_AT_FIRST = (7, 25)
_NUMBERS = (
    *("pane_height", "history_size", "cursor_x", "cursor_y", "scroll_region_upper"),
    *("scroll_region_lower", "alternate_on", "alternate_saved_x", "alternate_saved_y"),
    *("origin_flag", "insert_flag", "keypad_flag", *_PRIVATE_MODES),
)
_SGR = re.compile(rb"\x1b\[[0-9;:]*m")
_CONTROLS = re.compile(rb"[\0-\x1f\x7f]")
_PLAIN = b"\x1b[m\x0f"


class Snapshot(NamedTuple):
    screen: bytes
    signals: bytes  # what the pane's status should still hear, then any unfinished sequence
    modes: UnreportedModes


def snapshot_commands(pane: str) -> list[str]:
    """To be run as one line, so that no output comes between them."""
    show, capture = f"display-message -p -t {pane}", f"capture-pane -p -q -t {pane}"
    return [
        f"{show} '" + " ".join(f"{name}=#{{{name}}}" for name in _NUMBERS) + "'",
        show + " '#{?#{==:#{pane_title},#{host}},,#{pane_title}}'",
        show + " '#{pane_path}'",
        show + " '#{?#{==:#{@program},#{pane_current_command}},#{@modes},}'",
        f"{capture} -e -J -S - -E -1",
        f"{capture} -e -J",
        f"{capture} -e -N",
        f"{capture} -e -J -a",
        f"{capture} -P -C",
    ]


def remember_commands(pane: str, modes: UnreportedModes) -> list[str]:
    """tmux holds the modes for a later client, which trusts them while this program is in front."""
    return [
        f"set-option -w -t {pane} @modes '{modes.sequences().hex()}'",
        f"set-option -w -F -t {pane} @program '#{{pane_current_command}}'",
    ]


def read_snapshot(replies: list[list[bytes]]) -> Snapshot:
    numbers, title, path, remembered, history, joined, rows, behind, unfinished = replies
    found = re.findall(rb"([a-z_0-9]+)=([0-9]{1,5})\b", b"".join(numbers))
    pane = dict.fromkeys(_NUMBERS, 0) | {name.decode(): int(value) for name, value in found}
    modes = UnreportedModes()
    if re.fullmatch(rb"(?:[0-9a-f]{2})*", digits := b"".join(remembered)):
        modes.follow(bytes.fromhex(digits.decode()))

    # tmux marks line-drawing characters with SO and SI.
    screen = b"\x1b)0" + _main_screen(pane, history, behind if pane["alternate_on"] else joined)
    if pane["alternate_on"]:
        placed = (b"\x1b[%dH%s" % (number, row) for number, row in enumerate(rows, 1))
        screen += b"\x1b[?1049h" + b"".join(placed) + _PLAIN
    screen += b"\x1b)B" + _modes_and_cursor(pane) + modes.sequences()

    name = _CONTROLS.sub(b"", b"".join(title))
    signals = b"\x1b]2;%s\x07" % name if name else b""
    screen += signals
    if ended := re.fullmatch(rb"exit:([0-9]{1,3})", b"".join(path)):
        signals += b"\x1b]133;D;%s\x07" % ended[1]
    return Snapshot(screen, signals + unescape(b"".join(unfinished)), modes)


def _main_screen(pane: dict[str, int], history: list[bytes], rows: list[bytes]) -> bytes:
    # Asked for a history that it does not have, tmux gives the screen's first row.
    lines = [*history[:-1], history[-1] + _PLAIN] if pane["history_size"] and history else []
    text = b"\r\n".join(_without_integration_line([*lines, *rows])) + _PLAIN
    prefix = "alternate_saved" if pane["alternate_on"] else "cursor"
    rows_up = pane["pane_height"] - 1 - pane[f"{prefix}_y"]
    return (
        text
        + (b"\x1b[%dA" % rows_up if rows_up > 0 else b"")
        + b"\x1b[%dG" % (pane[f"{prefix}_x"] + 1)
    )


def _without_integration_line(lines: list[bytes]) -> list[bytes]:
    """Its echo was hidden from the pane, but tmux saw it. It may span several lines."""
    typed = integration_line().replace(" ", "").encode()
    head, tail = typed[: len("set|grep")], typed[-24:]
    for first, line in enumerate(lines):
        if head not in line:
            continue
        echo = b""
        for last in range(first, min(first + len(typed), len(lines))):
            echo += _SGR.sub(b"", lines[last]).replace(b" ", b"")
            if tail in echo:
                return lines[:first] + lines[last + 1 :]
        break
    return lines


def _modes_and_cursor(pane: dict[str, int]) -> bytes:
    sequences = [
        f"\x1b[?{mode}{'h' if pane[name] else 'l'}"
        for name, mode in _PRIVATE_MODES.items()
        if bool(pane[name]) != (mode in _ON_AT_FIRST)
    ]
    sequences += ["\x1b[4h" * bool(pane["insert_flag"]), "\x1b=" * bool(pane["keypad_flag"])]
    top, bottom = pane["scroll_region_upper"], pane["scroll_region_lower"]
    has_region = (top, bottom) != (0, pane["pane_height"] - 1)
    if has_region:
        sequences.append(f"\x1b[{top + 1};{bottom + 1}r")
    if pane["origin_flag"]:
        sequences.append("\x1b[?6h")
    if has_region or pane["origin_flag"] or pane["alternate_on"]:
        row = max(pane["cursor_y"] - top * bool(pane["origin_flag"]), 0)
        sequences.append(f"\x1b[{row + 1};{pane['cursor_x'] + 1}H")
    return "".join(sequences).encode()
