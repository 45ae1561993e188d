"""The command line, as a script uses it."""

import asyncio
import re
import signal
import sys
import typing

import pytest

from tests.compatibility import surface
from tests.support.control import (
    REPOSITORY,
    VAULTERM,
    put_on_path,
    routes,
    run,
    save_hosts,
    serving,
    vaulterm,
    write_config,
)
from tests.support.programs import require
from tests.support.repositories import new_repository
from tests.support.waiting import until
from vaulterm import __version__, cli
from vaulterm.cli import parser
from vaulterm.client.remote_commands import BY_SUBCOMMAND
from vaulterm.smart.status import PaneState, WaitReason

MANUAL = (REPOSITORY / "docs/reference/api.md").read_text()
GUIDE = (REPOSITORY / "docs/guides/scripting.md").read_text()
HOSTS = """\
hosts:
  web:
    address: 10.0.0.5
    user: deploy
    tunnels: [{name: Postgres, type: local, listen: 15432, to: "localhost:5432"}]
"""


@pytest.mark.parametrize(
    ("words", "opened"),
    [
        ("", ("restore", None, None)),
        ("local", ("local", None, None)),
        ("start", ("start", None, None)),
        ("connect me@[::1]:22", ("connect", "me@[::1]:22", None)),
        ("connect -- web", ("connect", "web", None)),
        ("connect -p 2222 -l me web", ("connect", "me@web:2222", None)),
        ("connect -tA -i /a -i/b -J gate web", ("connect", "web -J gate -i /a -i /b -A", None)),
        ("connect web ls -l -p", ("connect", "web", "ls -l -p")),
        ("connect web -p 2222", ("connect", "web:2222", None)),
        ("connect -l me web -p2222 ls -A", ("connect", "me@web:2222", "ls -A")),
        ("connect web -t -- ls -l", ("connect", "web", "ls -l")),
        ("connect web -- -l", ("connect", "web", "-l")),
        ("connect web git log -- file", ("connect", "web", "git log -- file")),
    ],
)
def test_what_the_app_is_opened_on(words, opened, monkeypatch):
    calls = []

    def attach(opening, target=None, command=None):
        calls.append((opening, target, command))
        return 5

    monkeypatch.setattr("vaulterm.cli.launch.attach", attach)
    monkeypatch.setattr("vaulterm.client.attach.attach", attach)
    monkeypatch.setattr(sys, "argv", ["vaulterm", *words.split()])
    assert (cli.main(), calls) == (5, [opened])


@pytest.mark.parametrize(
    ("line", "status", "said"),
    [
        ("--version", 0, f"vaulterm {__version__}"),
        ("--help", 0, "agent-event"),
        *((f"{command.name} --help", 0, "usage: vaulterm") for command in parser.COMMANDS),
        ("pane", 2, "Did you mean panes?"),
        ("myhost", 2, "vaulterm connect myhost"),
        ("help connect", 0, "usage: vaulterm connect"),
        ("connect", 2, "required: HOST\n"),
        ("connect -v web", 2, "no flag -v"),
        ("connect web -F file", 2, "no flag -F"),
        ("wait p1", 2, "--state"),
        ("tunnels start web", 2, "HOST NAME"),
        ("tunnels start web DB", 1, "no saved host 'web'"),
        ("panes", 1, "not running"),
        ("--instance ab hosts", 1, "No instance 'ab'"),
        ("hosts", 0, "no saved hosts"),
    ],
)
def test_status_and_message(line, status, said, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["vaulterm", *line.split()])
    assert cli.main() == status
    printed = capsys.readouterr()
    assert said in (printed.err if status else printed.out)


def test_offered_states_are_the_real_ones():
    assert (typing.get_args(PaneState), typing.get_args(WaitReason)) == (
        tuple(BY_SUBCOMMAND["wait"].argument("state").choices),
        tuple(BY_SUBCOMMAND["wait"].argument("reason").choices),
    )


async def test_hosts_and_tunnels_are_the_same_with_and_without_the_app():
    write_config("hosts.yaml", HOSTS)

    async def listed():
        return [(await vaulterm(what, "--json")).json() for what in ("hosts", "tunnels")]

    [host], [tunnel] = alone = await listed()
    assert [host[key] for key in ("name", "port", "user", "group")] == ["web", 22, "deploy", None]
    assert (tunnel["listen"], tunnel["state"]) == (15432, "stopped")
    async with serving():
        assert await listed() == alone
        write_config("hosts.yaml", HOSTS.replace("user:", "usr:"))
        broken = await vaulterm("hosts")
    assert broken.status == 1
    assert re.search(r"hosts\.yaml.*4.*usr", broken.err)
    assert await vaulterm("hosts") == broken


async def test_build_script_of_the_manual(sshd, home, monkeypatch):
    put_on_path(home, monkeypatch)
    save_hosts(sshd, web={"shell_integration": True})
    script = re.search(r"```sh\n(#!/bin/sh\n.*?)```", GUIDE, re.DOTALL)[1]
    async with serving() as app:
        for code, work in [(0, ":"), (3, "sleep 0.8")]:
            built = await run("sh", "-c", script, "build", f"{work}; echo $((6*7)); (exit {code})")
            assert (built.status, built.err) == (code, "")
            assert "\n42\n" in built.out
        assert not list(app.workspace.panes())


async def test_manual_shows_every_command_and_a_working_curl_for_every_route(sshd):
    assert all(f"`vaulterm {command.name}" in MANUAL for command in parser.COMMANDS)
    examples = re.findall(r"^curl --unix-socket .*", MANUAL, re.MULTILINE)
    assert surface.routes() == routes()
    require("curl")
    save_hosts(sshd, web={})
    repository = new_repository(sshd.home / "app")
    async with serving() as app:
        (first := await app.open()).write(f"cd {repository}\r".encode())
        await until(lambda: first.cwd == str(repository))
        (await app.open()).write(b"sh -c 'printf \"Go on? [y/N] \"; read line'\r")
        await until(lambda: app.workspace.find_pane("p2").status.questions)
        (asked,) = await app.ok("GET /api/inbox")
        env = {"sock": str(app.socket), "id": asked["id"]}
        for example in (each for each in examples if "/events" not in each):
            ran = await run("sh", "-c", f"{example} -sSf", env=env)
            assert (ran.status, ran.err) == (0, ""), example


async def test_driving_a_pane(app):
    assert "tab.new [HOST]" in (await vaulterm("do")).out
    assert await vaulterm("do", "tab.new", "local") == (0, "p1\n", "")
    await app.open()
    assert await vaulterm("do", "tab.rename", "--pane", "p1", "built") == (0, "", "")
    assert await vaulterm("send", "p1", "printf '%s\\n' ") == (0, "", "")
    assert await vaulterm("send", "--enter", "p1", "--", "-n\u202eé") == (0, "", "")
    pane = (await vaulterm("wait", "t1", "--state", "idle", "--timeout", "20")).json()
    assert (pane["id"], pane["tab_name"], pane["exit_code"]) == ("p1", "built", 0)
    assert "\n-né\n" in (await vaulterm("read", "p1", "--lines", "3")).out
    assert re.search(r"^p1 +t1 +- +bash +idle ", (await vaulterm("panes")).out, re.MULTILINE)
    assert "p1 on this computer: bash (shell), idle" in (await vaulterm("explain", "p1")).out
    failures = {
        "do nothing": 2,
        "do tab.new a b": 2,
        "read p1 --lines x": 2,
        "wait p1 --state asleep": 2,
        "read p9": 1,
        "wait p1 --state ended --timeout 0": 1,
    }
    runs = await asyncio.gather(*(vaulterm(*line.split()) for line in failures))
    for (line, status), ran in zip(failures.items(), runs, strict=True):
        assert (ran.status, ran.out, ran.err.count("\n")) == (status, "", 1), line


async def test_which_instance_answers(app):
    marker = (await app.open()).marker
    name = app.workspace.instance

    async def panes(*words, **env):
        return len((await vaulterm(*words, "panes", "--json", env=env)).json())

    async with serving() as newest:
        assert await panes() == await panes(LC_VAULTERM_PANE="abcd-p1") == 0
        assert await panes(LC_VAULTERM_PANE=marker) == await panes(VAULTERM_INSTANCE=name) == 1
        assert await panes("--instance", newest.workspace.instance, LC_VAULTERM_PANE=marker) == 0
        assert (await vaulterm("read", marker)).status == 0
        listed = (await vaulterm("instances", "--json")).json()
        assert [each["instance"] for each in listed] == [newest.workspace.instance, name]


@pytest.mark.parametrize("line", ["agent-event done", "panes", "read p1", "hosts", "do"])
async def test_light_commands_stay_light(app, line):
    await app.open()
    ran = await run(sys.executable, "-X", "importtime", *VAULTERM[1:], *line.split())
    loaded = set(re.findall(r"\| +([\w.]+)$", ran.err, re.MULTILINE))
    assert (ran.status, "vaulterm.client.control" in loaded) == (0, True)
    assert not loaded & {"asyncssh", "prompt_toolkit", "asyncio", "mcp", "vaulterm.workspace"}


@pytest.mark.parametrize(("ending", "status"), [("interrupt", 130), ("pipe", 141), ("quit", 0)])
async def test_a_stream_ends_without_a_traceback(app, ending, status):
    reader = "| head -1; exit ${PIPESTATUS[0]}" if ending == "pipe" else ""
    process = await asyncio.create_subprocess_exec(
        *("bash", "-c", f'exec "$0" -m vaulterm events {reader}', sys.executable),
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.PIPE,
        cwd=REPOSITORY,
    )
    assert b"ready" in await process.stdout.readline()
    if ending == "interrupt":
        process.send_signal(signal.SIGINT)
    elif ending == "quit":
        await app.server.close()
    else:
        pane = await app.open()

        def stir():
            app.workspace.tab_of(pane).name = f"{app.workspace.tab_of(pane).name}."
            app.workspace.pane_events.status_changed.emit(pane)
            return process.returncode is not None

        await until(stir)
    assert ((await process.communicate())[1], process.returncode) == (b"", status)
