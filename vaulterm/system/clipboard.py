"""This computer's clipboard and primary selection, through the desktop's own programs."""

from collections.abc import Sequence
from typing import NamedTuple

from vaulterm.system import environment
from vaulterm.system.desktop import launch_first
from vaulterm.system.environment import is_mac
from vaulterm.system.processes import programs
from vaulterm.system.processes.spawn import find_program

MAX_CLIPBOARD_BYTES = 64 * 1024 * 1024
READ_SECONDS = 5.0

_IMAGE_SUFFIXES = {
    "image/png": "png",
    "image/jpeg": "jpg",
    "image/gif": "gif",
    "image/webp": "webp",
}
_UTF8 = ["env", "LC_ALL=en_US.UTF-8"]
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
    selection = "primary" if primary else "clipboard"
    commands = []
    if is_mac() and not primary:
        commands.append([*_UTF8, "pbcopy"])
    if environment.variables().get("WAYLAND_DISPLAY"):
        commands.append(["wl-copy", "--primary"] if primary else ["wl-copy"])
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
        return ClipboardContent(await _output_of([*_UTF8, "pbpaste"]))
    if _is_usable("powershell.exe", "WSL_DISTRO_NAME"):
        powershell = ["powershell.exe", "-NoProfile", "-STA", "-Command"]
        if image := await _output_of([*powershell, _WINDOWS_IMAGE]):
            return ClipboardContent(image, "png")
        return ClipboardContent(await _output_of([*powershell, _WINDOWS_TEXT]))
    if _is_usable("wl-paste", "WAYLAND_DISPLAY"):
        return await _read_best_type(["wl-paste", "--no-newline"], ["--list-types"], "--type")
    if _is_usable("xclip"):
        xclip = ["xclip", "-selection", "clipboard", "-o"]
        return await _read_best_type(xclip, ["-t", "TARGETS"], "-t")
    if _is_usable("xsel"):
        return ClipboardContent(await _output_of(["xsel", "--clipboard", "--output"]))
    if package := clipboard_package():
        raise ClipboardError(f"Install {package} to paste from the clipboard.")
    raise ClipboardError("There is no desktop here, so use your terminal's own paste.")


async def read_primary() -> bytes | None:
    """The text that was last selected in any program. None if it cannot be read here."""
    if _is_usable("wl-paste", "WAYLAND_DISPLAY"):
        return await _output_of(["wl-paste", "--primary", "--no-newline", "--type", "text"])
    if _is_usable("xclip"):
        return await _output_of(["xclip", "-selection", "primary", "-o"])
    if _is_usable("xsel"):
        return await _output_of(["xsel", "--primary", "--output"])
    return None


async def _read_best_type(
    reader: list[str], list_types: list[str], type_option: str
) -> ClipboardContent:
    offered = (await _output_of([*reader, *list_types])).decode(errors="replace").split()
    # A spreadsheet offers a picture of its cells too; a browser offers an image's address.
    is_text = "text/plain" in "".join(offered) and any("rtf" in each for each in offered)
    for kind, suffix in _IMAGE_SUFFIXES.items():
        if kind in offered and not is_text:
            return ClipboardContent(await _output_of([*reader, type_option, kind]), suffix)
    if offered and all(each.startswith("image/") for each in offered if each != "TARGETS"):
        raise ClipboardError("The clipboard holds no text and no PNG, JPEG, GIF or WebP image.")
    return ClipboardContent(await _output_of(reader))


def _is_usable(program: str, desktop_variable: str = "DISPLAY") -> bool:
    variables = environment.variables()
    return bool(variables.get(desktop_variable) and find_program(program, variables))


async def _output_of(command: Sequence[str]) -> bytes:
    """What a clipboard program prints. It fails when the clipboard is empty, which gives b""."""
    try:
        result = await programs.run(
            command, environment.variables(), seconds=READ_SECONDS, max_bytes=MAX_CLIPBOARD_BYTES
        )
    except TimeoutError:
        raise ClipboardError("The program that owns the clipboard did not answer.") from None
    if len(result.stdout) > MAX_CLIPBOARD_BYTES:
        raise ClipboardError(f"The clipboard holds more than {MAX_CLIPBOARD_BYTES // 2**20} MB.")
    return b"" if result.returncode else result.stdout
