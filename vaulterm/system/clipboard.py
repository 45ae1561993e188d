"""This computer's clipboard and primary selection, through the desktop's own programs."""

import shutil
from collections.abc import Sequence
from typing import NamedTuple

from vaulterm.system import environment
from vaulterm.system.desktop import launch_first
from vaulterm.system.environment import is_mac
from vaulterm.system.processes import programs

MAX_CLIPBOARD_BYTES = 64 * 1024 * 1024
CLIPBOARD_SECONDS = 5.0

_IMAGES = {"image/png": "png", "image/jpeg": "jpg", "image/gif": "gif", "image/webp": "webp"}
_NEEDED_VARIABLE = {  # without it, the program has no desktop to talk to
    "powershell.exe": "WSL_DISTRO_NAME",
    "wl-paste": "WAYLAND_DISPLAY",
    "xclip": "DISPLAY",
    "xsel": "DISPLAY",
}
_PRIMARY_READERS = (
    ["wl-paste", "--primary", "--no-newline", "--type", "text"],
    ["xclip", "-selection", "primary", "-o"],
    ["xsel", "--primary", "--output"],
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


class ClipboardError(Exception):
    """The clipboard cannot be read. The message is one plain sentence."""


class ClipboardContent(NamedTuple):
    data: bytes
    image_suffix: str | None = None  # None for text


async def copy_to_clipboard(text: str, *, primary: bool = False) -> bool:
    commands, selection = [], "primary" if primary else "clipboard"
    if is_mac() and not primary:
        commands.append(["env", "LC_ALL=en_US.UTF-8", "pbcopy"])
    if environment.variables().get("WAYLAND_DISPLAY"):
        commands.append(["wl-copy", *["--primary"] * primary])
    if environment.variables().get("DISPLAY"):
        commands += [["xclip", "-selection", selection], ["xsel", f"--{selection}", "--input"]]
    return await launch_first(commands, text.encode(errors="replace"))


def clipboard_package() -> str | None:
    """What to install to reach this desktop's clipboard. None if there is no display."""
    if environment.variables().get("WAYLAND_DISPLAY"):
        return "wl-clipboard"
    return "xclip" if environment.variables().get("DISPLAY") else None


async def read_clipboard() -> ClipboardContent:
    if is_mac():
        if digits := (await _output_of(_MAC_IMAGE)).partition(b"PNGf")[2]:
            return ClipboardContent(bytes.fromhex(digits.decode().strip("»\n")), "png")
        return ClipboardContent(await _output_of(["env", "LC_ALL=en_US.UTF-8", "pbpaste"]))
    if _is_usable("powershell.exe"):
        powershell = ["powershell.exe", "-NoProfile", "-STA", "-Command"]
        if image := await _output_of([*powershell, _WINDOWS_IMAGE]):
            return ClipboardContent(image, "png")
        return ClipboardContent(await _output_of([*powershell, _WINDOWS_TEXT]))
    if _is_usable("wl-paste"):
        return await _read_best_type(["wl-paste", "--no-newline"], ["--list-types"], "--type")
    if _is_usable("xclip"):
        return await _read_best_type(
            ["xclip", "-selection", "clipboard", "-o"], ["-t", "TARGETS"], "-t"
        )
    if _is_usable("xsel"):
        return ClipboardContent(await _output_of(["xsel", "--clipboard", "--output"]))
    if package := clipboard_package():
        raise ClipboardError(f"Install {package} to paste from the clipboard.")
    raise ClipboardError("There is no desktop here, so use your terminal's own paste.")


async def read_primary() -> bytes | None:
    """The text that was last selected in any program. None if it cannot be read here."""
    for command in _PRIMARY_READERS:
        if _is_usable(command[0]):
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


def _is_usable(program: str) -> bool:
    variables = environment.variables()
    has_desktop = bool(variables.get(_NEEDED_VARIABLE[program]))
    return has_desktop and shutil.which(program, path=variables.get("PATH")) is not None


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
