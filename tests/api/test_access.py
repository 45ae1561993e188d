"""What an MCP client may see and do."""

import asyncio
import json

import pytest

from tests.support.control import save_hosts, serving, write_config
from tests.support.sshd import free_port
from tests.support.waiting import until
from vaulterm.workspace.commands import context


def typing(app, pane, text="x"):
    return app.ask(f"POST /api/panes/{pane.id}/send", text=text, mcp=True)


async def test_hidden_host_is_nowhere_to_be_found(sshd):
    tunnel = {"name": "DB", "type": "local", "listen": free_port(), "to": "localhost:1"}
    vault = {"group": "secret", "tunnels": [tunnel]}
    save_hosts(sshd, groups={"secret": {"allow_mcp": "none"}}, vault=vault, web={})
    async with serving() as app, app.events(mcp=True) as told, app.events() as all_told:
        hidden, shown = await app.open("vault"), await app.open("web")
        await app.registry.run("tunnel.start", ["vault", "DB"])
        for route in ("panes", "processes", "hosts", "tunnels"):
            assert "vault" in json.dumps(await app.ok(f"GET /api/{route}")).split('"')
            assert "vault" not in json.dumps(await app.ok(f"GET /api/{route}", mcp=True)).split('"')
        asks = [
            *(f"GET /api/panes/p1{end}" for end in ("", "/read", "/explain", "/wait?state=idle")),
            "POST /api/panes/p1/send?text=x",
        ]
        while_there = [await app.ask(line, mcp=True) for line in asks]
        assert (await app.ask("POST /api/forward", host="vault", port=80, mcp=True)).status == 404
        await app.registry.run("tunnel.stop", ["vault", "DB"])
        for pane in (hidden, shown):
            app.workspace.close_pane(pane)
        assert while_there == [await app.ask(line, mcp=True) for line in asks]
        last = {"event": "pane_closed", "id": shown.id}
        await until(lambda: last in told and last in all_told)
    states = [each["tunnel"]["state"] for each in all_told if each["event"] == "tunnel"]
    assert states == ["starting", "listening", "stopped"]
    assert not {"vault", "p1"} & set(json.dumps(told).split('"'))
    assert not app.window.asked


async def test_deleting_a_hidden_host_does_not_reveal_its_pane(sshd):
    save_hosts(sshd, vault={"allow_mcp": "none"})
    async with serving() as app:
        await app.open("vault")
        await app.workspace.stores.hosts.delete_host("vault")
        assert await app.ok("GET /api/panes", mcp=True) == []


async def test_yes_grants_one_host_until_it_is_hidden(sshd):
    save_hosts(sshd, web={}, other={}, open={"allow_mcp": "write"})
    async with serving() as app:
        web, other, allowed = [await app.open(name) for name in ("web", "other", "open")]
        assert (await typing(app, allowed)).status == 200
        assert (allowed.typing_client, app.window.asked) == ("MCP", [])
        app.window.answers = [True, False]
        answers = await asyncio.gather(*(typing(app, web) for _ in range(3)))
        assert [each.status for each in answers] == [200] * 3
        assert (await typing(app, other)).status == 403
        assert (await app.ask("POST /api/forward", host="other", port=80, mcp=True)).status == 403
        assert app.window.asked == ["Let MCP write to web?", "Let MCP write to other?"]
        assert (other.last_writer, await app.ok("GET /api/tunnels")) == ("user", [])
        await app.workspace.stores.hosts.save_host("web", {"allow_mcp": "none"})
        assert (await typing(app, web)).status == 404


async def test_silence_refuses_and_the_question_returns_later(app, monkeypatch):
    pane, asked = await app.open(), []

    async def never_answer(title, text, *, unprompted):
        asked.append((text, unprompted))
        await asyncio.Event().wait()

    monkeypatch.setattr(app.window, "confirm", never_answer)
    monkeypatch.setattr(context, "ANSWER_SECONDS", 0.05)
    for _ in range(2):
        status, value = await typing(app, pane, "make\x1b[2J")
        assert status == 403
        assert "local_mcp: write" in value["error"]
    [(text, unprompted)] = asked
    assert unprompted
    assert 'type "make[2J"' in text
    monkeypatch.setattr(context, "REFUSAL_SECONDS", 0)
    await typing(app, pane)
    assert len(asked) == 2


@pytest.mark.parametrize(("level", "status"), [("none", 404), ("write", 200)])
async def test_local_shells_and_quick_connections_follow_the_setting(sshd, home, level, status):
    save_hosts(sshd)
    (home / ".ssh" / "config").write_text(f"IdentityFile {sshd.key_file}\n")
    write_config("settings.yaml", {"local_mcp": level})
    async with serving() as app:
        for place in ("local", f"{sshd.user}@127.0.0.1:{sshd.port}"):
            assert (await typing(app, await app.open(place))).status == status


async def test_mcp_runs_no_commands_even_with_leave_to_write():
    write_config("settings.yaml", {"local_mcp": "write"})
    async with serving() as app:
        await app.open()
        for line in ("POST /api/commands/app.quit", "POST /api/panes/p1/agent-event?state=done"):
            assert (await app.ask(line, mcp=True)).status == 403
        assert not app.registry.app.ending.is_set()
