"""`vaulterm mcp`, through the official SDK's client."""

import asyncio
import contextlib
import os

from mcp import Client, StdioServerParameters

from tests.support.control import REPOSITORY, VAULTERM, save_hosts, serving
from tests.support.waiting import until


@contextlib.asynccontextmanager
async def mcp_client(**how):
    env = {**os.environ, "PYTHONPATH": str(REPOSITORY)}
    server = StdioServerParameters(command=VAULTERM[0], args=[*VAULTERM[1:], "mcp"], env=env)
    async with Client(server, **how) as client:
        yield client


async def call(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result.content
    return result.structured_content


async def refusal(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert result.is_error
    return result.content[0].text


async def test_an_agent_builds_watches_another_and_forwards_a_port(sshd):
    save_hosts(
        sshd,
        web={"allow_mcp": "write", "shell_integration": True},
        prod={},
        vault={"allow_mcp": "none"},
    )
    async with mcp_client() as client:
        assert "not running" in await refusal(client, "list_panes")
        tools = {tool.name: tool.annotations for tool in (await client.list_tools()).tools}
        writers = {name for name, hints in tools.items() if not hints.read_only_hint}
        assert writers == {"send_input", "forward_port"}
        async with serving() as app:
            web, prod, vault = [await app.open(name) for name in ("web", "prod", "vault")]
            panes = (await call(client, "list_panes"))["panes"]
            assert [pane["host"] for pane in panes] == ["web", "prod"]
            assert "no pane" in await refusal(client, "read_pane", pane=vault.id)

            await call(client, "send_input", pane=web.id, text="echo $((6*7)); false", enter=True)
            assert (await call(client, "wait_for_pane", pane=web.id))["pane"]["exit_code"] == 1
            assert "\n42\n" in (await call(client, "read_pane", pane=web.id, lines=3))["text"]
            late = await call(client, "wait_for_pane", pane=web.id, state="ended", timeout=0)
            assert (late["reached"], late["pane"]["state"]) == (False, "idle")

            app.window.answers = [False]
            assert "not allowed" in await refusal(client, "send_input", pane=prod.id, text="x")

            # A stand-in for an agent: it works, and finishes once it gets a line.
            report = r"printf '\033]7501;state=%s\007'"
            (sshd.home / "claude").write_text(
                f"#!/bin/sh\n{report} working; read a; {report} done; read a"
            )
            (sshd.home / "claude").chmod(0o755)
            await call(client, "send_input", pane=web.id, text="./claude", enter=True)
            await until(
                lambda: web.status.agent and web.status.state == "running", lambda: web.status
            )
            [session] = (await call(client, "agent_sessions"))["sessions"]
            assert (session["id"], session["agent"], session["state"]) == (
                web.id,
                "claude",
                "running",
            )
            await call(client, "send_input", pane=web.id, text="go", enter=True)
            assert (await call(client, "wait_for_pane", pane=web.id, reason="finished"))["reached"]

            tunnel = await call(client, "forward_port", host="web", port=sshd.port)
            reader, writer = await asyncio.open_connection("127.0.0.1", tunnel["listen"])
            assert (await reader.readline()).startswith(b"SSH-2.0")
            writer.close()


async def test_cancelled_call_types_nothing_when_leave_comes_later(app, monkeypatch):
    pane, asked, answer = await app.open(), asyncio.Event(), asyncio.Event()

    async def slow_yes(*_, **__):
        asked.set()
        return await answer.wait()

    monkeypatch.setattr(app.window, "confirm", slow_yes)
    monkeypatch.setenv("LC_VAULTERM_PANE", pane.marker)
    async with mcp_client(mode="legacy") as client:
        assert (await call(client, "list_panes"))["panes"][0]["is_caller"]
        sending = asyncio.create_task(call(client, "send_input", pane=pane.id, text="dropped"))
        await asked.wait()
        sending.cancel()
        await until(lambda: not any("_carry_out" in repr(task) for task in asyncio.all_tasks()))
        answer.set()
        await call(client, "send_input", pane=pane.id, text="typed")
    await until(lambda: "typed" in "".join(pane.emulator.screen_text()))
    assert "dropped" not in "".join(pane.emulator.screen_text())
