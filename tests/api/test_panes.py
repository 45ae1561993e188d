"""Sending, waiting, reading and watching, on real shells."""

import asyncio
import itertools

import pytest

from tests.support.control import request, save_hosts, serving, write_config
from tests.support.proxy import FaultyProxy
from tests.support.sshd import free_port
from tests.support.waiting import until
from vaulterm.features.automation import events, pane_control


async def run_in(app, pane_id, command):
    await app.ok(f"POST /api/panes/{pane_id}/send", text=command, enter=True)
    return await app.ok(f"GET /api/panes/{pane_id}/wait?state=idle&timeout=30")


@pytest.mark.parametrize("host", ["local", "web"])
async def test_wait_never_answers_for_the_command_before(sshd, host):
    save_hosts(sshd, web={"shell_integration": True, "startup": "cd /"})
    async with serving() as app:
        pane_id = (await app.ok("POST /api/commands/tab.new", args=[host]))["result"]
        for code in range(1, 42):
            pause = {1: "sleep 0.3; ", 20: "sleep 1.2; ", 40: "sleep 0.05; "}.get(code, "")
            pane = await run_in(app, pane_id, f"{pause}echo out-$(({code} + 0)); (exit {code})")
            assert pane["exit_code"] == code
            text = (await app.ok(f"GET /api/panes/{pane_id}/read?lines=2"))["text"]
            assert f"out-{code}" in text.splitlines()


async def test_without_shell_integration_wait_outlasts_the_command(sshd):
    save_hosts(sshd, web={})
    async with serving() as app:
        pane_id = (await app.ok("POST /api/commands/tab.new", args=["web"]))["result"]
        pane = await run_in(app, pane_id, "sleep 1; touch built")
        assert (sshd.home / "built").exists()
        assert pane["exit_code"] is None


async def test_wait_fails_as_soon_as_it_cannot_succeed(app):
    ending, closing = await app.open(), await app.open()
    await app.registry.run("tab.pin", [ending.id])
    waits = [
        asyncio.create_task(app.ask(f"GET /api/panes/{pane.id}/wait?state=needs_you"))
        for pane in (ending, closing)
    ]
    await app.ok(f"POST /api/panes/{ending.id}/send", text="exit 3\r")
    assert await waits[0] == (409, {"error": "Pane p1 has ended with exit code 3."})
    app.workspace.close_pane(closing)
    assert await waits[1] == (409, {"error": "Pane p2 was closed."})
    assert (await app.ask(f"POST /api/panes/{ending.id}/send", text="x")).status == 409
    assert (await app.ok(f"GET /api/panes/{ending.id}/wait?state=ended"))["exit_code"] == 3


async def test_wait_tells_reasons_apart_and_says_what_it_saw(app):
    pane = await app.open()
    wait = f"GET /api/panes/{pane.id}/wait"
    await app.ok(
        f"POST /api/panes/{pane.id}/send", text="sh -c 'printf \"Go on? [y/N] \"; read a'\r"
    )
    asked = await app.ok(wait, state="ended,needs_you", reason="prompt", timeout=20)
    assert asked["reason"] == "prompt"
    status, value = await app.ask(wait, state="needs_you", reason="finished", timeout=0)
    assert status == 408
    assert "needs_you (prompt)" in value["error"]


async def test_with_smart_panes_off_only_the_end_can_be_awaited():
    write_config("settings.yaml", {"smart_panes": {"detect": False}})
    async with serving() as app:
        await app.ok("POST /api/commands/tab.local")
        await app.ok("POST /api/commands/tab.pin")
        for route in ("wait?state=idle", "explain"):
            assert (
                "Smart panes are off"
                in (await app.ask(f"GET /api/panes/p1/{route}")).value["error"]
            )
        await app.ok("POST /api/panes/p1/send", text="exit 2\r")
        assert (await app.ok("GET /api/panes/p1/wait?state=ended"))["exit_code"] == 2


async def test_send_refuses_a_pane_that_cannot_take_it(sshd, monkeypatch):
    with FaultyProxy(sshd.port) as proxy:
        save_hosts(sshd, web={"port": proxy.port}, other={"port": proxy.port})
        async with serving() as app:
            pane = await app.open("web")
            proxy.stall()
            await app.ok("POST /api/commands/tab.new", args=["other"])
            monkeypatch.setattr(pane_control, "READY_SECONDS", 0.05)
            assert (
                "still connecting"
                in (await app.ask("POST /api/panes/p2/send", text="x")).value["error"]
            )
            proxy.refuse()
            proxy.cut()
            await until(lambda: pane.state.connection == "reconnecting")
            assert (
                "reconnecting"
                in (await app.ask("POST /api/panes/p1/send", text="x")).value["error"]
            )


async def test_pane_shows_its_driver_for_a_while(app, monkeypatch):
    monkeypatch.setattr("vaulterm.workspace.pane.pane.TYPING_CLIENT_SECONDS", 0.05)
    pane, shown = await app.open(), []
    app.workspace.pane_events.writer_changed.connect(lambda _: shown.append(pane.typing_client))
    await app.ok(f"POST /api/panes/{pane.id}/send", text="x")
    await until(lambda: "API" in shown and shown[-1] is None)
    assert pane.last_writer == "client"


async def test_pasted_lines_run_only_on_enter(app, home):
    pane = await app.open()
    await until(lambda: pane.emulator.modes.bracketed_paste)
    await app.ok(f"POST /api/panes/{pane.id}/send", text="touch one\necho two", paste=True)
    await until(lambda: "echo two" in "".join(pane.emulator.screen_text()))
    assert not (home / "one").exists()
    await run_in(app, pane.id, "")
    assert (home / "one").exists()


async def test_processes_and_explain_name_what_is_in_front(app):
    pane = await app.open()
    await app.ok(f"POST /api/panes/{pane.id}/send", text="sleep 100\r")
    await until(lambda: pane.report and pane.report.foreground and pane.status.pid)
    [record] = await app.ok("GET /api/processes")
    assert (record["program"], record["agent"], record["state"]) == ("sleep", None, "running")
    assert [(each["pid"], each["command"]) for each in record["foreground"]] == [
        (record["pid"], "sleep 100")
    ]
    evidence = (await app.ok(f"GET /api/panes/{pane.id}/explain"))["evidence"]
    assert any(each["decisive"] and "sleep" in each["detail"] for each in evidence)


async def test_events_give_the_present_and_then_each_change_once(app):
    first, _ = await app.open(), await app.open()
    async with app.events() as seen:
        assert [each["event"] for each in seen[:3]] == ["pane", "pane", "ready"]
        await run_in(app, first.id, "(exit 7)")
        app.workspace.pane_events.status_changed.emit(first)
        await app.ok(f"POST /api/panes/{first.id}/send", text="printf '\\e]9;Look\\a'; sleep 99\r")
        await until(lambda: any(each.get("note") == "Look" for each in seen), lambda: seen)
        app.workspace.close_pane(first)
        await until(lambda: {"event": "pane_closed", "id": first.id} in seen)
    records = [each["pane"] for each in seen if each.get("pane", {}).get("id") == first.id]
    assert any(each["exit_code"] == 7 for each in records)
    assert all(one != other for one, other in itertools.pairwise(records))


async def test_a_quiet_panes_new_tab_name_and_scheme_are_events(app):
    pane = await app.open()
    pane.write(b"exit 1\r")
    await until(lambda: pane.ended)
    async with app.events() as seen:
        await app.registry.run("tab.rename", ["build"])
        await until(lambda: seen[-1].get("pane", {}).get("tab_name") == "build", lambda: seen)
        await app.registry.run("tab.scheme", ["Nord"])
        await until(lambda: seen[-1]["pane"]["scheme"] == "Nord", lambda: seen)


async def test_each_change_of_a_tunnel_is_one_event_also_across_a_rename(sshd):
    tunnel = {"name": "DB", "type": "local", "listen": free_port(), "to": "localhost:1"}
    save_hosts(sshd, web={"tunnels": [tunnel]})
    async with serving() as app, app.events() as seen:
        await app.registry.run("tunnel.start", ["web", "DB"])
        # As when a quick connection is saved under its own address.
        await app.registry.app.configuration.transfer_to_saved_host("web", "web")
        await app.workspace.stores.hosts.save_host("www", {}, rename_from="web")
        await app.registry.app.configuration.transfer_to_saved_host("web", "www")
        await app.registry.run("tunnel.stop", ["www", "DB"])
        await until(lambda: len(seen) == 6, lambda: seen)
    assert [(each["tunnel"]["host"], each["tunnel"]["state"]) for each in seen[1:]] == [
        ("web", "starting"),
        ("web", "listening"),
        ("www", "listening"),
        ("web", "stopped"),
        ("www", "stopped"),
    ]


async def test_reader_that_falls_behind_is_cut_off_and_told(app):
    pane = await app.open()
    async with app.connect(request("GET /api/events")) as (reader, _):
        await reader.readuntil(b'"ready"')
        for number in range(events.MAX_QUEUED_EVENTS * 2):
            app.workspace.tab_of(pane).name = str(number)
            app.workspace.pane_events.status_changed.emit(pane)
        lines = (await reader.read()).splitlines()[1:]
    assert len(lines) == events.MAX_QUEUED_EVENTS + 1
    assert lines[-1] == b'{"event": "overflow"}'
