"""Reading a terminal's cursor and modes in one call."""

import ctypes
from typing import Any

from vaulterm.terminal.engines.ghostty import library as lib

_ANSI = 1 << 15


class State:
    """C variables that `read` fills. Each type must be the one that the library writes."""

    def __init__(self) -> None:
        self._wanted: list[tuple[lib.Data, Any]] = []
        self.x = self._want(lib.Data.CURSOR_X, ctypes.c_uint16())
        self.y = self._want(lib.Data.CURSOR_Y, ctypes.c_uint16())
        self.alternate_screen = self._want(lib.Data.ACTIVE_SCREEN, ctypes.c_int())
        self.kitty_flags = self._want(lib.Data.KITTY_KEYBOARD_FLAGS, ctypes.c_uint8())
        self.history_size = self._want(lib.Data.SCROLLBACK_ROWS, ctypes.c_size_t())
        self.application_cursor = self._mode(1)
        self.cursor_visible = self._mode(25)
        self.application_keypad = self._mode(66)
        self.focus_reports = self._mode(1004)
        self.alternate_scroll = self._mode(1007)
        self.bracketed_paste = self._mode(2004)
        self.synchronizing = self._mode(2026)
        self.newline = self._mode(20 | _ANSI)
        keys, variables = zip(*self._wanted, strict=True)
        self._keys = (ctypes.c_int * len(keys))(*keys)
        self._addresses = (ctypes.c_void_p * len(keys))(*map(ctypes.addressof, variables))

    def read(self, terminal: Any) -> None:
        count = len(self._wanted)
        lib.check(lib.terminal_get_multi(terminal, count, self._keys, self._addresses, None))

    def _want(self, key: lib.Data, variable: Any) -> Any:
        self._wanted.append((key, variable))
        return variable

    def _mode(self, number: int) -> Any:
        return self._want(lib.Data.MODE, lib.TerminalModeConfig(number))
