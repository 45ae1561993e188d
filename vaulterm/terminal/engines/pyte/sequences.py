"""What each control and escape sequence does."""

import base64
import binascii
import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import pyte

from vaulterm.terminal.engines.pyte.looks import look_of
from vaulterm.terminal.engines.pyte.parser import INNER_CONTROLS, Action, ignore
from vaulterm.terminal.engines.pyte.queries import Queries
from vaulterm.terminal.engines.pyte.screen import Screen
from vaulterm.terminal.rows.pens import open_link

MAX_PARAMETER = 65535
MAX_PARAMETERS = 32

_CSI = re.compile(r"\x1b\[([<-?]?)([0-;]*)([ -/]*[@-~])")
_CHARSET = re.compile(r"\x1b([(-+])([0-~])")
_INNER_CONTROL = re.compile(f"[{INNER_CONTROLS}]")
# pyte raises on surplus parameters, so each handler is given as many as it takes: one, or these.
_ARITY = {"H": 2, "f": 2, "r": 2, "=u": 2, ">m": 2, "s": 0, "u": 0, "?u": 0, ">q": 0, "!p": 0}
_ARITY |= dict.fromkeys(("h", "l", "?h", "?l", "?s", "?r"), MAX_PARAMETERS)


class Sequences:
    """Carries out each parsed sequence on a screen."""

    def __init__(
        self, screen: Screen, queries: Queries, on_mark: Callable[[str], None], soft_reset: Action
    ) -> None:
        self._screen = screen
        self._queries = queries
        self._on_mark = on_mark
        self._fixed = self._fixed_sequences()
        self._csi = self._csi_handlers() | {"!p": soft_reset}

    def _fixed_sequences(self) -> dict[str, Action]:
        screen = self._screen
        return {
            **{code: getattr(screen, name) for code, name in pyte.Stream.basic.items()},
            **{f"\x1b{code}": getattr(screen, name) for code, name in pyte.Stream.escape.items()},
            "\r\n": screen.next_line,
            "\x07": self._queries.ring,
            "\x0e": partial(screen.use_charset, 1),
            "\x0f": partial(screen.use_charset, 0),
            "\x1bn": partial(screen.use_charset, 2),
            "\x1bo": partial(screen.use_charset, 3),
            "\x1bE": screen.next_line,
            "\x1bZ": partial(self._queries.attributes, ""),
            "\x1b=": partial(screen.switch_private_modes, 66, on=True),
            "\x1b>": partial(screen.switch_private_modes, 66, on=False),
            "\x1b#8": screen.alignment_display,
        }

    def _csi_handlers(self) -> dict[str, Callable[..., object]]:
        """By private marker, intermediates and final character."""
        screen, queries = self._screen, self._queries
        return {
            **{code: getattr(screen, name) for code, name in pyte.Stream.csi.items()},
            "I": screen.tab_forward,
            "J": screen.erase_display,
            "K": screen.erase_line,
            "S": screen.scroll_up,
            "T": screen.scroll_down,
            "Z": screen.tab_back,
            "`": screen.cursor_to_column,
            "b": screen.repeat,
            "c": partial(queries.attributes, ""),
            "e": screen.line_forward,
            "h": partial(screen.switch_modes, on=True),
            "j": screen.cursor_back,
            "k": screen.cursor_up,
            "l": partial(screen.switch_modes, on=False),
            "n": queries.status,
            "s": screen.save_cursor,
            "t": queries.window,
            "u": screen.restore_cursor,
            " @": screen.shift_left,
            " A": screen.shift_right,
            " q": lambda *shape: screen.requests.set_cursor_shape(*shape),
            "$p": queries.mode,
            "'}": screen.insert_columns,
            "'~": screen.delete_columns,
            "?$p": queries.private_mode,
            "?J": screen.erase_display,
            "?K": screen.erase_line,
            "?h": partial(screen.switch_private_modes, on=True),
            "?l": partial(screen.switch_private_modes, on=False),
            "?n": queries.private_status,
            "?r": screen.restore_modes,
            "?s": screen.save_modes,
            "?u": queries.keyboard,
            ">c": partial(queries.attributes, ">"),
            ">m": lambda *request: screen.requests.set_key_modifiers(*request),
            ">n": lambda *resource: screen.requests.set_key_modifiers(*resource),
            ">q": queries.version,
            ">u": screen.push_keyboard,
            "<u": screen.pop_keyboard,
            "=c": partial(queries.attributes, "="),
            "=u": screen.set_keyboard,
        }

    def interpret(self, token: str) -> Action:
        if csi := _CSI.fullmatch(token):
            return self._interpret_csi(csi[1] + csi[3], csi[2])
        if token in self._fixed:
            return self._fixed[token]
        if token.startswith("\x1b]"):
            return partial(self._obey_osc, token)
        if token.startswith("\x1bP$q"):
            return partial(self._queries.setting, token[4:])
        if charset := _CHARSET.fullmatch(token):
            return partial(self._screen.designate_charset, "()*+".index(charset[1]), charset[2])
        is_string = token[1:2] in ("", "P", "X", "^", "_")
        if not is_string and (controls := _INNER_CONTROL.findall(token)):
            actions = [self.interpret(part) for part in (*controls, _INNER_CONTROL.sub("", token))]
            return lambda: [action() for action in actions]
        return ignore

    def _interpret_csi(self, name: str, parameters: str) -> Action:
        if name == "m":
            return partial(self._screen.change_look, parameters)
        if name not in self._csi or ":" in parameters:
            return ignore
        wanted = parameters.split(";")[: _ARITY.get(name, 1)] if parameters else []
        return partial(self._csi[name], *[min(int(n or 0), MAX_PARAMETER) for n in wanted])

    def _obey_osc(self, token: str) -> None:
        terminator = "\x07" if token.endswith("\x07") else "\x1b\\"
        command, _, body = token[2:].removesuffix("\x07").partition(";")
        if command == "4":
            self._queries.palette(body.split(";", 512), terminator)
        elif command in ("10", "11", "12"):
            self._queries.dynamic_colours(int(command), body.split(";", 3), terminator)
        elif command == "8":
            link = open_link(body.partition(";")[2].encode())
            self._screen.look = look_of(self._screen.look.pen, link)
        elif command == "52":
            with suppress(binascii.Error):  # a request to read, "?", is not base64
                text = body.partition(";")[2].encode()
                self._queries.copy(base64.b64decode(text + b"=" * (-len(text) % 4), validate=True))
        elif command == "133":
            self._mark(body[:1], body.split(";"))

    def _mark(self, kind: str, options: list[str]) -> None:
        screen = self._screen
        self._on_mark(kind)
        if kind == "A" and screen.cursor.x:
            screen.next_line()
        if kind in ("A", "P") and {"k=c", "k=s"}.isdisjoint(options):
            screen.grid.lines[screen.cursor.y].prompt = True
