"""Colour schemes: those that ship, and the user's own."""

import tomllib
import unicodedata
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from vaulterm.base.patterns import regex
from vaulterm.base.text import clean
from vaulterm.terminal.emulator import Colours, Rgb

MAX_FILE_BYTES = 1024 * 1024
MAX_NAME_LENGTH = 60

_BUILT_IN = Path(__file__).with_name("schemes.toml")
_HEX_COLOUR = regex(r"#?([0-9a-fA-F]{6}|[0-9a-fA-F]{3})")


class Scheme(msgspec.Struct, frozen=True):
    name: str
    colours: Colours | None  # None leaves the outer terminal's own
    origin: str


class _SchemeTable(msgspec.Struct, forbid_unknown_fields=True):
    """A scheme as a file gives it."""

    foreground: str
    background: str
    ansi: str | list[str]
    origin: Any = "Your own"


def load_schemes(user_file: Path | None) -> dict[str, Scheme]:
    """Every scheme by name, Default first. A user's scheme replaces ours of the same name."""
    schemes = _read_schemes(_BUILT_IN) + (_read_schemes(user_file) if user_file else [])
    by_key = {_fold_name(scheme.name): scheme for scheme in schemes}
    default = Scheme("Default", None, "The outer terminal's own colours")
    return {scheme.name: scheme for scheme in (default, *(by_key[key] for key in sorted(by_key)))}


def find_scheme(schemes: Mapping[str, Scheme], name: str) -> Scheme | None:
    """Find a scheme by name, ignoring case, accents and punctuation."""
    if name in schemes:
        return schemes[name]
    wanted = _fold_name(name)
    return next((scheme for scheme in schemes.values() if _fold_name(scheme.name) == wanted), None)


def _fold_name(name: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", name).casefold()))


def _read_schemes(path: Path) -> list[Scheme]:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise ValueError(f"it is larger than {MAX_FILE_BYTES // 1024} KB")
        tables = tomllib.loads(content.decode("utf-8-sig"))
        return [_parse_scheme(name, table) for name, table in tables.items()]
    except FileNotFoundError:
        return []
    except OSError as error:
        raise ValueError(f"{path}: {error.strerror}") from error
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path}: {error}") from error


def _parse_scheme(name: str, table: object) -> Scheme:
    if not _fold_name(name) or not name.isprintable() or len(name) > MAX_NAME_LENGTH:
        raise ValueError(f"{name[:MAX_NAME_LENGTH]!r} cannot be a scheme's name")
    if _fold_name(name) == "default":
        raise ValueError("Default means the terminal's own colours; choose another name")
    if not isinstance(table, dict):
        raise ValueError(f'{name} must be under a heading such as ["My Scheme"]')
    try:
        given = msgspec.convert(table, _SchemeTable)
    except msgspec.ValidationError as error:
        keys = ", ".join(_SchemeTable.__struct_fields__)
        raise ValueError(f"{name}: {error}; the keys are {keys}") from None
    ansi = given.ansi.split() if isinstance(given.ansi, str) else given.ansi
    if len(ansi) not in (8, 16):
        raise ValueError(f"{name}: ansi must list 16 colours, or 8 that serve as bright ones too")
    colours = Colours(
        _parse_colour(given.foreground, f"{name}: foreground"),
        _parse_colour(given.background, f"{name}: background"),
        tuple(_parse_colour(value, f"{name}: each ansi colour") for value in (ansi * 2)[:16]),
    )
    return Scheme(name, colours, clean(str(given.origin)))


def _parse_colour(value: str, place: str) -> Rgb:
    if not (match := _HEX_COLOUR.fullmatch(value)):
        raise ValueError(f'{place} must be a colour such as "#1a2b3c"; found {value!r:.40}')
    digits = match[1] if len(match[1]) == 6 else "".join(digit * 2 for digit in match[1])
    red, green, blue = bytes.fromhex(digits)
    return red, green, blue


# xterm's colours, for a terminal that does not report its own.
_XTERM_ANSI = """000000 cd0000 00cd00 cdcd00 0000ee cd00cd 00cdcd e5e5e5
7f7f7f ff0000 00ff00 ffff00 5c5cff ff00ff 00ffff ffffff"""
DEFAULT_COLOURS = Colours(
    (229, 229, 229), (0, 0, 0), tuple(_parse_colour(rgb, "xterm") for rgb in _XTERM_ANSI.split())
)
