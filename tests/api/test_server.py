"""The socket, and what becomes of bad requests."""

import asyncio
import json
import random
import socket
import stat

import pytest

from tests.support.control import request, routes, run, serving, vaulterm
from tests.support.programs import require
from tests.support.waiting import until
from vaulterm.api import http
from vaulterm.config.paths import Paths


def leave_stale_socket(name):
    folder = Paths.from_environment().runtime_dir
    folder.mkdir(mode=0o755, parents=True, exist_ok=True)
    with socket.socket(socket.AF_UNIX) as dead:
        dead.bind("dead")
    return (Paths.from_environment().home / "dead").rename(folder / name)


async def test_socket_is_private_and_leaves_with_the_app():
    stale = leave_stale_socket("dead.sock")
    async with serving() as app:
        assert stat.S_IMODE(app.socket.stat().st_mode) == 0o600
        assert stat.S_IMODE(stale.parent.stat().st_mode) == 0o700
        assert list(stale.parent.iterdir()) == [stale.parent / f"{app.workspace.instance}.sock"]
    assert not list(stale.parent.iterdir())


async def test_client_removes_a_stale_socket_and_reaches_the_live_one(app):
    stale = leave_stale_socket("dead.sock")
    assert (await vaulterm("panes", "--json")).json() == []
    assert not stale.exists()


async def test_folder_too_long_for_a_socket_works_with_curl_too(home, monkeypatch):
    monkeypatch.setenv("VAULTERM_HOME", str(home / ("deep" * 40)))
    async with serving() as app:
        [listed] = (await vaulterm("instances", "--json")).json()
        curl = (require("curl"), "-sS", "--unix-socket", listed["socket"])
        assert (await run(*curl, "http://localhost/api/panes")).json() == []
        assert stat.S_IMODE(app.socket.parent.stat().st_mode) == 0o700
    assert not app.socket.parent.exists()
    assert not list(app.server.path.parent.iterdir())


POST = b"POST /api/commands/tab.new HTTP/1.1\r\nHost: x\r\n"
BIG = http.MAX_BODY_BYTES + 1


def with_body(body):
    return POST + b"Content-Length: %d\r\n\r\n%s" % (len(body), body)


BAD_REQUESTS = {
    "not HTTP": (b"hello\r\n\r\n", 400, "not valid HTTP"),
    "TLS": (b"\x16\x03\x01\x02\x00", 400, "not valid HTTP"),
    "bad length": (POST + b"Content-Length: -1\r\n\r\n", 400, "not valid HTTP"),
    "gzip": (POST + b"Transfer-Encoding: gzip\r\n\r\n", 400, "not valid HTTP"),
    "long header": (POST + b"A: " + b"a" * 20_000 + b"\r\n\r\n", 431, "16 KB"),
    "promised too much": (POST + b"Content-Length: %d\r\n\r\n" % BIG, 413, "4 MB"),
    "sent too much": (with_body(b" " * BIG), 413, "4 MB"),
    "chunked too much": (
        POST + b"Transfer-Encoding: chunked\r\n\r\n%x\r\n%s" % (BIG, b" " * BIG),
        413,
        "4 MB",
    ),
    "not JSON": (with_body(b"{nope"), 400, "not JSON"),
    "not UTF-8": (with_body(b'{"a": "\xff"}'), 400, "not JSON"),
    "deep JSON": (with_body(b"[" * 200_000), 400, "not JSON"),
    "a list": (with_body(b"[]"), 400, "JSON object"),
    "wrong type": (with_body(b'{"args": "web"}'), 400, "list of strings"),
    "misspelt": (with_body(b'{"arg": []}'), 400, "Did you mean args?"),
    "no route": (request("GET /"), 404, "no route"),
    "no pane": (request("GET /api/panes/p9"), 404, "no pane"),
    "method": (request("DELETE /api/panes"), 405, "takes GET"),
    "no command": (request("POST /api/commands/tab.nwe"), 400, "tab.new"),
}


@pytest.mark.parametrize("case", BAD_REQUESTS)
async def test_bad_request_is_explained_and_harms_nothing(app, case):
    data, status, words = BAD_REQUESTS[case]
    answer = await app.raw(data)
    assert answer.status == status
    assert words in answer.value["error"]
    assert await app.ok("GET /api/panes") == []


async def test_head_request_gets_a_status_and_no_body(app):
    assert await app.ask("HEAD /api/panes") == (405, None)


async def test_slow_request_is_given_up(app, monkeypatch):
    monkeypatch.setattr(http, "REQUEST_SECONDS", 0.05)
    assert (await app.raw(POST)).status == 408


async def test_clients_past_the_limit_are_told_so(app, monkeypatch):
    monkeypatch.setattr("vaulterm.api.handler.MAX_CLIENTS", 1)
    async with app.events():
        assert (await app.ask("GET /api/panes")).status == 429


async def test_client_that_shuts_its_sending_half_is_still_answered(app):
    pane = await app.open()
    waiting = request(f"GET /api/panes/{pane.id}/wait?state=ended")
    async with app.connect(waiting) as (reader, writer):
        writer.write_eof()
        await app.ok(f"POST /api/panes/{pane.id}/send", text="exit 4\r")
        assert json.loads((await reader.read()).splitlines()[-1])["exit_code"] == 4


async def test_clients_that_leave_cost_nothing_afterwards(app):
    pane = await app.open()
    before = asyncio.all_tasks()
    waiting = request(f"GET /api/panes/{pane.id}/wait?state=ended")
    async with app.connect(waiting), app.connect(POST), app.events():
        assert asyncio.all_tasks() - before
    await until(lambda: not asyncio.all_tasks() - before, asyncio.all_tasks)


async def test_mangled_requests_never_get_a_5xx(app, caplog):
    chance = random.Random(7)
    good = request("GET /api/panes/p1/read?lines=5", lines=3).replace(b"1.0", b"1.1\r\nHost: x")
    for _ in range(300):
        data = bytearray(good)
        for _ in range(chance.randint(1, 4)):
            at = chance.randrange(len(data))
            data[at : at + chance.randint(0, 3)] = chance.randbytes(chance.randint(0, 3))
        async with app.connect(bytes(data)) as (reader, writer):
            writer.write_eof()
            assert (await reader.read())[9:10] in (b"2", b"4"), data
    assert not caplog.records


async def test_values_of_any_type_never_get_a_5xx(app, caplog):
    chance, pane = random.Random(3), await app.open()
    odd = [None, True, -1, 0, 1e999, 10**400, "", "nan", "\ud800", "\0", [], [[]], {}, "idle", " "]
    takes = {
        "read": "lines",
        "send": "text enter paste",
        "wait": "state reason",
        "forward": "host port",
        "agent-event": "state message notification_type",
    }
    for route in routes():
        if (name := route.rpartition("/")[2]) not in takes:
            continue
        line = route.replace("*", pane.id)
        line += "?timeout=0" if name == "wait" else ""
        for _ in range(60):
            values = {each: chance.choice(odd) for each in takes[name].split()}
            assert (await app.ask(line, **values)).status < 500, (line, values)
    assert not caplog.records
