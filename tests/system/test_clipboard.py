import os
import socket

import pytest

from tests.support.clipboard import fill_clipboard
from vaulterm.system import clipboard
from vaulterm.system.clipboard import ClipboardContent, ClipboardError, read_clipboard
from vaulterm.system.environment import Environment, use_environment
from vaulterm.system.tcp import port_owner


async def read_with(variables):
    with use_environment(lambda: Environment(variables, "/")):
        return await read_clipboard()


@pytest.mark.parametrize("program", ["xclip", "wl-paste"])
@pytest.mark.parametrize(
    ("contents", "clip"),
    [
        ({"text/plain": b"a\n\xff"}, ClipboardContent(b"a\n\xff")),
        (
            {"image/jpeg": b"j", "image/png": b"p", "text/plain": b"address"},
            ClipboardContent(b"p", "png"),
        ),
        (
            {"image/png": b"cells", "text/plain": b"1\t2", "text/rtf": b""},
            ClipboardContent(b"1\t2"),
        ),
        ({}, ClipboardContent(b"")),
    ],
)
async def test_an_image_wins_unless_it_is_a_picture_of_text(tmp_path, program, contents, clip):
    assert await read_with(fill_clipboard(tmp_path, contents, program)) == clip


async def test_each_failure_says_what_to_do(tmp_path, monkeypatch):
    monkeypatch.setattr(clipboard, "MAX_CLIPBOARD_BYTES", 10)
    for variables, cause in [
        (lambda: {"PATH": ""}, "terminal's own paste"),
        (lambda: {"PATH": str(tmp_path), "DISPLAY": "x"}, "Install xclip"),
        (lambda: fill_clipboard(tmp_path, {"image/png": bytes(11)}), "holds more than"),
        (lambda: fill_clipboard(tmp_path, {"image/bmp": b"b"}), "no PNG"),
    ]:
        with pytest.raises(ClipboardError, match=cause):
            await read_with(variables())


def test_the_owner_of_a_port_is_named():
    with socket.create_server(("127.0.0.1", 0)) as server:
        assert port_owner(server.getsockname()[1]).endswith(f"(pid {os.getpid()})")
