"""The desktop's browser and file manager."""

import os
import re
import shlex
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

from vaulterm.base.patterns import regex
from vaulterm.system import environment
from vaulterm.system.environment import is_mac
from vaulterm.system.processes import programs

_TEXT_BROWSERS = frozenset(
    ("browsh", "carbonyl", "cha", "edbrowse", "elinks", "links", "links2", "lynx", "w3m")
)
_GRAPHICAL_BROWSERS = ("x-www-browser", "firefox", "chromium", "google-chrome")
_WEB_ADDRESS = regex(r"https?://[^\s\x00-\x1f\x7f]+", re.IGNORECASE)


async def open_url(url: str) -> bool:
    """Open a web address with $BROWSER, else a graphical browser. False if there is none."""
    if not _WEB_ADDRESS.fullmatch(url):
        return False
    return await launch_first(_browser_commands(url))


async def reveal_folder(path: Path | str) -> bool:
    return await launch_first(_file_managers(path))


async def launch_first(commands: Iterable[list[str]], stdin: bytes = b"") -> bool:
    """Try each command until one works. False if none does."""
    # Without BROWSER, because xdg-open would retry the browser that was just skipped.
    environ = {name: value for name, value in environment.variables().items() if name != "BROWSER"}
    for command in commands:
        if await programs.launch(command, environ, stdin):
            return True
    return False


def has_desktop() -> bool:
    return bool(_opener_commands())


def _has_display() -> bool:
    return any(map(environment.variables().get, ("DISPLAY", "WAYLAND_DISPLAY")))


def _opener_commands() -> list[list[str]]:
    """The programs that open a file or address. With no display, xdg-open picks a text browser."""
    if is_mac():
        return [["open"]]
    windows = [["wslview"]] if environment.variables().get("WSL_DISTRO_NAME") else []
    return windows + ([["xdg-open"], ["gio", "open"]] if _has_display() else [])


def _file_managers(path: Path | str) -> Iterator[list[str]]:
    # The folder's name comes from a program, and opening anything else could run it.
    if os.path.isdir(path):
        reveal_only = ["-R"] if is_mac() else []  # an application is a folder too
        yield from ([*opener, *reveal_only, os.path.abspath(path)] for opener in _opener_commands())


def _browser_commands(url: str) -> Iterator[list[str]]:
    for entry in environment.variables().get("BROWSER", "").split(os.pathsep):
        try:
            words = [entry] if shutil.which(entry) else shlex.split(entry)
        except ValueError:
            continue
        if words and not _is_text_browser(words[0]):
            filled = [_insert_url(word, url) for word in words]
            yield filled if filled != words else [*words, url]
    yield from ([*opener, url] for opener in _opener_commands())
    if _has_display():
        yield from ([name, url] for name in _GRAPHICAL_BROWSERS if not _is_text_browser(name))


def _insert_url(word: str, url: str) -> str:
    if " " not in word:
        return word.replace("%s", url)
    # A script, as for `sh -c`: however it quotes the address, that must not become code.
    inert = re.sub(r"""['"`$\\]""", lambda found: f"%{ord(found[0]):02X}", url)
    return re.sub(r"""(['"]?)%s\1""", lambda _found: shlex.quote(inert), word)


def _is_text_browser(program: str) -> bool:
    names = {Path(program).name, Path(os.path.realpath(shutil.which(program) or program)).name}
    falls_back_on_text = not _has_display() and names & {"sensible-browser", "www-browser"}
    return bool(names & _TEXT_BROWSERS or falls_back_on_text)
