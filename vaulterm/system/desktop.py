"""The desktop's browser, clipboard and file manager."""

import os
import re
import shlex
import shutil
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from vaulterm.base.patterns import regex
from vaulterm.system import environment, programs

_TEXT_BROWSERS = frozenset(
    ("browsh", "carbonyl", "cha", "edbrowse", "elinks", "links", "links2", "lynx", "w3m")
)
_GRAPHICAL_BROWSERS = ("x-www-browser", "firefox", "chromium", "google-chrome")
_WEB_ADDRESS = regex(r"https?://[^\s\x00-\x1f\x7f]+", re.IGNORECASE)
MAX_CLIPBOARD_BYTES = 64 * 1024 * 1024
CLIPBOARD_SECONDS = 5.0
_IMAGES = {"image/png": "png", "image/jpeg": "jpg", "image/gif": "gif", "image/webp": "webp"}
_PRIMARY_READERS = (
    ("WAYLAND_DISPLAY", ["wl-paste", "--primary", "--no-newline", "--type", "text"]),
    ("DISPLAY", ["xclip", "-selection", "primary", "-o"]),
    ("DISPLAY", ["xsel", "--primary", "--output"]),
)
_MAC_IMAGE = ["osascript", "-e", "the clipboard as «class PNGf»"]  # prints «data PNGf89504E…»
_WINDOWS_IMAGE = (
    "Add-Type -AssemblyName System.Windows.Forms; $i = [Windows.Forms.Clipboard]::GetImage();"
    "if ($i) { $m = New-Object IO.MemoryStream; $i.Save($m, [Drawing.Imaging.ImageFormat]::Png);"
    "$m.WriteTo([Console]::OpenStandardOutput()) }"
)
_WINDOWS_TEXT = (
    "[Console]::OutputEncoding = New-Object Text.UTF8Encoding $false;"
    "[Console]::Out.Write((Get-Clipboard -Raw))"
)


async def open_url(url: str) -> bool:
    """Open a web address with $BROWSER, else a graphical browser. False if there is none."""
    if not _WEB_ADDRESS.fullmatch(url):
        return False
    return await _first_that_works(_browsers(url))


async def copy_to_clipboard(text: str, *, primary: bool = False) -> bool:
    commands, selection = [], "primary" if primary else "clipboard"
    if is_mac() and not primary:
        commands.append(["env", "LC_ALL=en_US.UTF-8", "pbcopy"])
    if environment.variables().get("WAYLAND_DISPLAY"):
        commands.append(["wl-copy", *["--primary"] * primary])
    if environment.variables().get("DISPLAY"):
        commands += [["xclip", "-selection", selection], ["xsel", f"--{selection}", "--input"]]
    return await _first_that_works(commands, text.encode(errors="replace"))


def clipboard_package() -> str | None:
    """What to install to reach this desktop's clipboard. None if there is no display."""
    if environment.variables().get("WAYLAND_DISPLAY"):
        return "wl-clipboard"
    return "xclip" if _has_display() else None


async def reveal_folder(path: Path | str) -> bool:
    return await _first_that_works(_file_managers(path))


async def _first_that_works(commands: Iterable[list[str]], stdin: bytes = b"") -> bool:
    # Without BROWSER, because xdg-open would go back to the one that was just passed over.
    environ = {name: value for name, value in environment.variables().items() if name != "BROWSER"}
    for command in commands:
        if await programs.launch(command, environ, stdin):
            return True
    return False


def is_mac() -> bool:
    return sys.platform == "darwin"


def has_desktop() -> bool:
    return bool(_openers())


def _has_display() -> bool:
    return bool(
        environment.variables().get("DISPLAY") or environment.variables().get("WAYLAND_DISPLAY")
    )


def _openers() -> list[list[str]]:
    """The programs that open a file or address. With no display, xdg-open picks a text browser."""
    if is_mac():
        return [["open"]]
    windows = [["wslview"]] if environment.variables().get("WSL_DISTRO_NAME") else []
    return windows + ([["xdg-open"], ["gio", "open"]] if _has_display() else [])


def _file_managers(path: Path | str) -> Iterator[list[str]]:
    # The folder's name comes from a program, and opening anything else could run it.
    if os.path.isdir(path):
        reveal_only = ["-R"] if is_mac() else []  # an application is a folder too
        yield from ([*opener, *reveal_only, os.path.abspath(path)] for opener in _openers())


def _browsers(url: str) -> Iterator[list[str]]:
    for entry in environment.variables().get("BROWSER", "").split(os.pathsep):
        try:
            words = [entry] if shutil.which(entry) else shlex.split(entry)
        except ValueError:
            continue
        if words and not _is_text_browser(words[0]):
            filled = [_with_address(word, url) for word in words]
            yield filled if filled != words else [*words, url]
    yield from ([*opener, url] for opener in _openers())
    if _has_display():
        yield from ([name, url] for name in _GRAPHICAL_BROWSERS if not _is_text_browser(name))


def _with_address(word: str, url: str) -> str:
    if " " not in word:
        return word.replace("%s", url)
    # A script, as for `sh -c`: however it quotes the address, that must not become code.
    inert = re.sub(r"""['"`$\\]""", lambda found: f"%{ord(found[0]):02X}", url)
    return re.sub(r"""(['"]?)%s\1""", lambda _found: shlex.quote(inert), word)


def _is_text_browser(program: str) -> bool:
    names = {Path(program).name, Path(os.path.realpath(shutil.which(program) or program)).name}
    falls_back_on_text = not _has_display() and names & {"sensible-browser", "www-browser"}
    return bool(names & _TEXT_BROWSERS or falls_back_on_text)


class ClipboardError(Exception):
    """The clipboard cannot be read. The message is one plain sentence."""


class ClipboardContent(NamedTuple):
    data: bytes
    image_suffix: str | None = None  # None for text


async def read_clipboard() -> ClipboardContent:
    variables = environment.variables()
    if is_mac():
        if digits := (await _output_of(_MAC_IMAGE)).partition(b"PNGf")[2]:
            return ClipboardContent(bytes.fromhex(digits.decode().strip("»\n")), "png")
        return ClipboardContent(await _output_of(["env", "LC_ALL=en_US.UTF-8", "pbpaste"]))
    if variables.get("WSL_DISTRO_NAME") and _is_installed("powershell.exe"):
        powershell = ["powershell.exe", "-NoProfile", "-STA", "-Command"]
        if image := await _output_of([*powershell, _WINDOWS_IMAGE]):
            return ClipboardContent(image, "png")
        return ClipboardContent(await _output_of([*powershell, _WINDOWS_TEXT]))
    if variables.get("WAYLAND_DISPLAY") and _is_installed("wl-paste"):
        return await _read_best_type(["wl-paste", "--no-newline"], ["--list-types"], "--type")
    if variables.get("DISPLAY") and _is_installed("xclip"):
        return await _read_best_type(
            ["xclip", "-selection", "clipboard", "-o"], ["-t", "TARGETS"], "-t"
        )
    if variables.get("DISPLAY") and _is_installed("xsel"):
        return ClipboardContent(await _output_of(["xsel", "--clipboard", "--output"]))
    if package := clipboard_package():
        raise ClipboardError(f"Install {package} to paste from the clipboard.")
    raise ClipboardError("There is no desktop here, so use your terminal's own paste.")


async def read_primary() -> bytes | None:
    """The text that was last selected in any program. None if it cannot be read here."""
    for display, command in _PRIMARY_READERS:
        if environment.variables().get(display) and _is_installed(command[0]):
            return await _output_of(command)
    return None


async def _read_best_type(
    reader: list[str], list_types: list[str], type_option: str
) -> ClipboardContent:
    offered = (await _output_of([*reader, *list_types])).decode(errors="replace").split()
    # A spreadsheet offers a picture of its cells too; a browser offers an image's address.
    is_text = "text/plain" in "".join(offered) and any("rtf" in each for each in offered)
    for kind, suffix in _IMAGES.items():
        if kind in offered and not is_text:
            return ClipboardContent(await _output_of([*reader, type_option, kind]), suffix)
    if offered and all(each.startswith("image/") for each in offered if each != "TARGETS"):
        raise ClipboardError("The clipboard holds no text and no PNG, JPEG, GIF or WebP image.")
    return ClipboardContent(await _output_of(reader))


def _is_installed(program: str) -> bool:
    return shutil.which(program, path=environment.variables().get("PATH")) is not None


async def _output_of(command: Sequence[str]) -> bytes:
    """What a clipboard program prints. It fails when the clipboard is empty, which gives b""."""
    try:
        result = await programs.run(
            command,
            environment.variables(),
            seconds=CLIPBOARD_SECONDS,
            max_bytes=MAX_CLIPBOARD_BYTES,
        )
    except TimeoutError:
        raise ClipboardError("The program that owns the clipboard did not answer.") from None
    if len(result.stdout) > MAX_CLIPBOARD_BYTES:
        raise ClipboardError(f"The clipboard holds more than {MAX_CLIPBOARD_BYTES // 2**20} MB.")
    return b"" if result.returncode else result.stdout
