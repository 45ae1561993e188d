"""What each release offered, and the files that it left, seen only as a user or script sees them.

Each folder is named after a commit. That commit printed surface.json and fields.json, and wrote
hosts.yaml, settings.yaml and state/. keep.sh is its own. The three TOML files were written from
its manual, and it loads them. Never edit these to make a test pass.
"""

import asyncio
import pkgutil

import pytest

from tests.compatibility import surface
from tests.support.app import config_file
from tests.support.control import request, serving, vaulterm
from tests.support.releases import start_kept_session
from tests.support.waiting import PATIENCE


@pytest.fixture
def offered(release):
    return release.recorded("surface.json")


def test_every_command_and_flag_of_the_command_line(offered):
    now = surface.command_line()
    for name, flags in offered["command_line"].items():
        assert set(flags) <= set(now[name]), name


def test_every_named_command_with_its_key_and_its_arguments_in_order(offered):
    now = surface.commands()
    for name, was in offered["commands"].items():
        assert was["key"] in (None, now[name]["key"]), name
        arguments = now[name]["arguments"]
        for old, new in zip(was["arguments"], arguments[: len(was["arguments"])], strict=True):
            assert new["name"] == old["name"] and new["optional"] >= old["optional"], name
            assert all(word in now[name]["does"] for word in old.get("choices", ())), name
        assert all(each["optional"] for each in arguments[len(was["arguments"]) :]), name


def test_the_two_python_names():
    assert callable(pkgutil.resolve_name("vaulterm.cli:main"))
    assert isinstance(pkgutil.resolve_name("vaulterm:__version__"), str)


async def test_every_route(offered, app):
    await app.open()
    for route in offered["routes"]:
        async with app.connect(request(route.replace("*", "p1"))) as (reader, _):
            assert int((await reader.readline()).split()[1]) in (200, 400), route


def test_every_mcp_tool(offered):
    now = surface.mcp_tools()
    for name, was in offered["mcp_tools"].items():
        assert set(was["takes"]) <= set(now[name]["takes"]), name
        assert set(now[name]["needs"]) <= set(was["needs"]), name


async def test_every_json_field(release, old_files):
    async with serving() as app:
        (await app.open()).write(b"sleep 600\r")
        for line, fields in release.recorded("fields.json").items():
            answer = await app.ok(line)
            assert set(fields) <= set(answer[0] if isinstance(answer, list) else answer), line


async def test_its_hosts_tabs_and_kept_session_open(release, old_files, sshd):
    start_kept_session(release, sshd)
    settings = config_file("settings.yaml")  # `start` needs a background hub
    settings.write_text(settings.read_text().replace("background: false", "background: true"))
    assert (await vaulterm("start")).status == 0
    hosts = {host["name"]: host for host in (await vaulterm("hosts", "--json")).json()}
    assert (hosts["db"]["port"], hosts["web"]["group"]) == (2200, "staging")
    panes = (await vaulterm("panes", "--json")).json()
    assert [(pane["host"], pane["scheme"]) for pane in panes[:3]] == [(None, "Monokai")] * 3
    assert (panes[3]["host"], panes[3]["tab_name"]) == ("web", "build")
    await vaulterm("do", "pane.focus", panes[3]["id"])
    async with asyncio.timeout(PATIENCE):
        while "from before the upgrade" not in (await vaulterm("read", panes[3]["id"])).out:
            pass
