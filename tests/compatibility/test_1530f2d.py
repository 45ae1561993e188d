"""What commit 1530f2d offered, and the files that it left, as every later build must take them.

That commit printed surface.json and fields.json, and wrote hosts.yaml, settings.yaml and state/.
keep.sh is its own. The three TOML files were written from its manual, and it loads them.
Never edit these to make a test pass.
"""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.compatibility import surface
from tests.support.app import config_file, trust
from tests.support.control import serving
from tests.support.headless import headless, text_of
from tests.support.programs import require
from tests.support.waiting import until
from vaulterm.ui.commands import ALL_SECTIONS
from vaulterm.ui.input.keymap import Keymap

RELEASE = Path(__file__).with_name("1530f2d")
OFFERED = json.loads((RELEASE / "surface.json").read_text())
FIELDS = json.loads((RELEASE / "fields.json").read_text())
RECORDED_PORT = "59567"
KEPT_ID = "vt-bda22c59c4f7af1c"


def test_every_command_and_flag_of_the_command_line():
    now = surface.command_line()
    for name, flags in OFFERED["command_line"].items():
        assert set(flags) <= set(now[name]), name


def test_every_named_command_with_its_key_and_its_arguments_in_order():
    now = surface.commands()
    for name, was in OFFERED["commands"].items():
        assert was["key"] in (None, now[name]["key"]), name
        arguments = now[name]["arguments"]
        for old, new in zip(was["arguments"], arguments[: len(was["arguments"])], strict=True):
            assert new["name"] == old["name"] and new["optional"] >= old["optional"], name
            assert not new["choices"] or set() < set(old["choices"]) <= set(new["choices"]), name
        assert all(each["optional"] for each in arguments[len(was["arguments"]) :]), name


def test_every_route():
    assert set(OFFERED["routes"]) <= set(surface.routes())


def test_every_mcp_tool():
    now = surface.mcp_tools()
    for name, was in OFFERED["mcp_tools"].items():
        assert set(was["takes"]) <= set(now[name]["takes"]), name
        assert set(now[name]["needs"]) <= set(was["needs"]), name


def test_every_function_and_class_of_the_client():
    now = surface.client_modules()
    for name, parameters in OFFERED["client_modules"].items():
        assert now[name][: len(parameters)] == parameters, name


@pytest.fixture
def old_files(sshd, home):
    shutil.copytree(RELEASE / "home", os.environ["VAULTERM_HOME"])
    hosts = config_file("hosts.yaml")
    hosts.write_text(hosts.read_text().replace(RECORDED_PORT, str(sshd.port)))
    trust(sshd)
    shutil.copy(sshd.key_file, home / ".ssh/id_web")


async def test_every_json_field(old_files):
    async with serving() as app:
        (await app.open()).write(b"sleep 600\r")
        for line, fields in FIELDS.items():
            answer = await app.ok(line)
            assert set(fields) <= set(answer[0] if isinstance(answer, list) else answer), line


async def test_its_hosts_settings_and_rules_open_whole(old_files, home):
    async with headless(ALL_SECTIONS) as registry:
        stores, settings = registry.hub.stores, registry.workspace.settings
        assert stores.problems == []
        db, web = [await stores.hosts.resolve(name) for name in ("db", "web")]
        assert (db.address, db.port, db.user, db.startup) == (
            "10.0.0.5",
            2200,
            "deploy",
            "cd ~/app",
        )
        assert (db.forward_agent, db.allow_mcp, db.tags) == (True, "none", ("eu", "sql"))
        assert [(hop.user, hop.address) for hop in db.jump] == [("gate", "bastion.example.org")]
        assert [(t.name, t.type, t.listen, t.to, t.autostart, t.follow) for t in db.tunnels] == [
            ("Postgres", "local", 15432, "localhost:5432", True, False),
            ("Webhook", "remote", 9000, "localhost:3000", False, False),
            ("Proxy", "dynamic", 1080, None, False, False),
        ]
        assert (web.shell_integration, web.keep_session, web.scheme) == (True, True, "Nord")
        assert (web.env, web.identity_files[0]) == ({"LC_TEAM": "web"}, f"{home}/.ssh/id_web")
        assert stores.hosts.snippets() == {"Disk usage": "df -h"}

        assert (settings.scheme, settings.agent_schemes) == ("Gruvbox", {"codex": "Dracula"})
        assert (settings.scrollback, settings.term_program) == (5000, "vaulterm")
        assert (settings.notifications.route, settings.local_mcp) == ("bell", "write")
        assert settings.pull_requests and not settings.clipboard_write
        assert not (settings.smart_panes.notify or settings.notifications.finished)
        keymap = Keymap(registry, settings)
        # `v` has since become a default key of another command.
        assert keymap.prefix == "ctrl+a"
        assert [keymap.command_for(key) for key in "vX"] == ["split.right", None]

        assert stores.catalog.agents["robo"] == "Robo" and "Paper" in stores.schemes
        assert stores.state.seen("tour offered") and stores.state.seen("offered keep_session db")


async def test_its_layout_opens_whole_and_its_kept_session_is_joined(old_files, sshd):
    program = "echo from before the upgrade; exec sleep 600"
    keep = ["sh", RELEASE / "keep.sh", KEPT_ID, "80", "21", "", program]
    variables = os.environ | {"TMUX_TMPDIR": str(sshd.tmux_folder), "SHELL": require("bash")}
    subprocess.run(keep, stdin=subprocess.DEVNULL, capture_output=True, env=variables, check=True)
    async with headless() as registry:
        assert await registry.hub.layout.restore()
        window, (pinned, build) = registry.window, registry.workspace.tabs
        assert (pinned.pinned, pinned.scheme, window.view_of(pinned).zoomed) == (
            True,
            "Monokai",
            True,
        )
        assert [pane.cwd for pane in pinned] == ["/"] * 3
        assert (pinned.root.axis, pinned.root.second.axis) == ("right", "down")
        assert round(pinned.root.share, 2) == 0.46
        assert list(pinned).index(window.view_of(pinned).focused) == 2
        assert (build.name, build.colour, build.island) == ("build", "blue", "work")
        assert window.active is build
        (pane,) = build
        await until(lambda: "from before the upgrade" in text_of(pane), lambda: pane.state)
        assert pane.state.resumed and pane.session.kept_id == KEPT_ID
