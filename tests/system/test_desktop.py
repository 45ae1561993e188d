import os
import signal
import sys

import pytest

from tests.support.waiting import wait_for
from vaulterm.system.clipboard import copy_to_clipboard
from vaulterm.system.desktop import open_url, reveal_folder

URL = "https://localhost:8443/lab?token=a%2Fb&x=$(id);#top"


@pytest.fixture(autouse=True)
def linux(monkeypatch, programs):
    monkeypatch.setattr(sys, "platform", "linux")
    monkeypatch.setattr("vaulterm.system.processes.programs.LAUNCH_GRACE", 30.0)
    monkeypatch.delenv("WSL_DISTRO_NAME", raising=False)


@pytest.mark.parametrize(
    ("setting", "arguments"),
    [
        ("browse", [URL]),
        ("browse --tab '%s' x", ["--tab", URL, "x"]),
        ("missing:broken:lynx:'unclosed:browse", [URL]),
    ],
)
async def test_the_browser_variable_is_followed(programs, monkeypatch, setting, arguments):
    browse, lynx = programs("browse"), programs("lynx")
    programs("broken", "exit 1")
    monkeypatch.setenv("BROWSER", setting)
    assert await open_url(URL)
    assert (browse(), lynx()) == (arguments, None)


@pytest.mark.parametrize("placeholder", ["%s", '"%s"'])
async def test_an_address_inside_a_script_stays_text(programs, monkeypatch, placeholder):
    browse = programs("browse")
    monkeypatch.setenv("BROWSER", f"/bin/sh -c 'browse {placeholder}'")
    assert await open_url(URL)
    assert browse() == [URL.replace("$", "%24")]


async def test_without_a_display_no_text_browser_starts(programs, monkeypatch, tmp_path):
    w3m, opener = programs("w3m"), programs("xdg-open")
    (tmp_path / "bin/default-browser").symlink_to("w3m")
    monkeypatch.setenv("BROWSER", "default-browser")
    assert not await open_url(URL)
    assert (w3m(), opener()) == (None, None)
    monkeypatch.setenv("DISPLAY", ":99")
    assert await open_url(URL)
    assert (w3m(), opener()) == (None, [URL])


@pytest.mark.parametrize("url", ["--help", "file:///etc/passwd", "http://a b", "http://a\n"])
async def test_only_web_addresses_are_opened(programs, monkeypatch, url):
    browse = programs("browse")
    monkeypatch.setenv("BROWSER", "browse")
    assert not await open_url(url)
    assert browse() is None


async def test_a_browser_that_stays_is_detached(programs, monkeypatch, tmp_path, capfd):
    pid_file = tmp_path / "pid"
    programs("browse", f"echo noise; echo noise >&2; echo $$ >{pid_file}; exec sleep 60")
    monkeypatch.setenv("BROWSER", "browse")
    monkeypatch.setattr("vaulterm.system.processes.programs.LAUNCH_GRACE", 0.05)
    assert await open_url(URL)
    pid = int(wait_for(lambda: pid_file.exists() and pid_file.read_text()))
    session = os.getsid(pid)
    os.kill(pid, signal.SIGTERM)
    assert (session, capfd.readouterr()) == (pid, ("", ""))


async def test_the_clipboard_needs_a_display_and_a_tool(programs, monkeypatch):
    xsel = programs("xsel")
    assert not await copy_to_clipboard("é")
    monkeypatch.setenv("DISPLAY", ":99")
    assert await copy_to_clipboard("é")
    assert xsel() == ["--clipboard", "--input", "é"]


async def test_only_a_folder_is_revealed(programs, monkeypatch, tmp_path):
    opener = programs("xdg-open")
    monkeypatch.setenv("DISPLAY", ":99")
    assert not await reveal_folder(tmp_path / "bin/xdg-open")
    assert await reveal_folder(tmp_path)
    assert opener() == [str(tmp_path)]
