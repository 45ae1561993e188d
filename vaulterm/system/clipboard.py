"""Reading this computer's clipboard: an image if it holds one, else its text."""

import asyncio
import contextlib
import shutil
import sys
from collections.abc import Sequence
from typing import NamedTuple

from vaulterm.system import environment

MAX_BYTES = 64 * 1024 * 1024
READ_SECONDS = 5.0
_IMAGES = {"image/png": "png", "image/jpeg": "jpg", "image/gif": "gif", "image/webp": "webp"}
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
    """The message is one plain sentence."""


class Clip(NamedTuple):
    data: bytes
    image_suffix: str | None = None  # None for text


async def read_clipboard() -> Clip:
    variables = environment.variables()
    if sys.platform == "darwin":
        if digits := (await _output(_MAC_IMAGE)).partition(b"PNGf")[2]:
            return Clip(bytes.fromhex(digits.decode().strip("»\n")), "png")
        return Clip(await _output(["env", "LC_ALL=en_US.UTF-8", "pbpaste"]))
    if variables.get("WSL_DISTRO_NAME") and _has("powershell.exe"):
        powershell = ["powershell.exe", "-NoProfile", "-STA", "-Command"]
        if image := await _output([*powershell, _WINDOWS_IMAGE]):
            return Clip(image, "png")
        return Clip(await _output([*powershell, _WINDOWS_TEXT]))
    if variables.get("WAYLAND_DISPLAY") and _has("wl-paste"):
        return await _by_type(["wl-paste", "--no-newline"], ["--list-types"], "--type")
    if variables.get("DISPLAY") and _has("xclip"):
        return await _by_type(["xclip", "-selection", "clipboard", "-o"], ["-t", "TARGETS"], "-t")
    if variables.get("DISPLAY") and _has("xsel"):
        return Clip(await _output(["xsel", "--clipboard", "--output"]))
    if variables.get("WAYLAND_DISPLAY") or variables.get("DISPLAY"):
        package = "wl-clipboard" if variables.get("WAYLAND_DISPLAY") else "xclip"
        raise ClipboardError(f"Install {package} to paste from the clipboard.")
    raise ClipboardError("There is no desktop here, so use your terminal's own paste.")


async def _by_type(reader: list[str], list_types: list[str], type_option: str) -> Clip:
    offered = (await _output([*reader, *list_types])).decode(errors="replace").split()
    # A spreadsheet offers a picture of its cells too; a browser offers an image's address.
    is_text = "text/plain" in "".join(offered) and any("rtf" in each for each in offered)
    for kind, suffix in _IMAGES.items():
        if kind in offered and not is_text:
            return Clip(await _output([*reader, type_option, kind]), suffix)
    if offered and all(each.startswith("image/") for each in offered if each != "TARGETS"):
        raise ClipboardError("The clipboard holds no text and no PNG, JPEG, GIF or WebP image.")
    return Clip(await _output(reader))


def _has(program: str) -> bool:
    return shutil.which(program, path=environment.variables().get("PATH")) is not None


async def _output(command: Sequence[str]) -> bytes:
    """Nothing if it fails, which is how these programs say that the clipboard is empty."""
    process = await asyncio.create_subprocess_exec(
        *command,
        stdin=asyncio.subprocess.DEVNULL,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.DEVNULL,
        env=environment.variables(),
        start_new_session=True,
    )
    assert process.stdout
    try:
        async with asyncio.timeout(READ_SECONDS):
            try:
                await process.stdout.readexactly(MAX_BYTES + 1)
            except asyncio.IncompleteReadError as whole:
                return whole.partial if await process.wait() == 0 else b""
        raise ClipboardError(f"The clipboard holds more than {MAX_BYTES // 2**20} MB.")
    except TimeoutError:
        raise ClipboardError("The program that owns the clipboard did not answer.") from None
    finally:
        with contextlib.suppress(ProcessLookupError):
            process.kill()
