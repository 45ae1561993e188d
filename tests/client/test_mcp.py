"""`vaulterm mcp`, through the official SDK's client."""

import asyncio
import contextlib
import os
import shlex
import sys

from mcp import Client, StdioServerParameters

from tests.support.control import REPOSITORY, VAULTERM, save_hosts, serving
from tests.support.repositories import new_repository, write_files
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
            assert "no pane" in await refusal(client, "read_diff", pane=vault.id)
            write_files(repository := new_repository(sshd.home / "app"), {"\udcff": "new\n"})
            prod.write(b"cd app\r")
            await until(lambda: prod.cwd == str(repository))
            (file,) = (await call(client, "read_diff", pane=prod.id))["files"]
            assert file["path"] == "\\xff" and file["patch"].endswith("+new\n")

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
        (request,) = (task for task in asyncio.all_tasks() if "_run_route" in repr(task.get_coro()))
        sending.cancel()
        await until(lambda: request.done())
        answer.set()
        await call(client, "send_input", pane=pane.id, text="typed")
    await until(lambda: "typed" in "".join(pane.emulator.screen_text()))
    assert "dropped" not in "".join(pane.emulator.screen_text())


SPARE_CLIENT = """
import asyncio, sys
from mcp import Client, StdioServerParameters

async def main():
    env = {"PYTHONPATH": sys.argv[1]}  # the SDK adds only its short list
    server = StdioServerParameters(command=sys.argv[2], args=sys.argv[3:], env=env)
    async with Client(server) as mcp:
        panes = (await mcp.call_tool("list_panes", {})).structured_content["panes"]
        print("callers:", [pane["id"] for pane in panes if pane["is_caller"]])

asyncio.run(main())
"""


async def test_with_almost_no_variables_it_finds_its_hub_and_its_pane(tmp_path):
    (client := tmp_path / "client.py").write_text(SPARE_CLIENT)
    line = shlex.join([sys.executable, str(client), str(REPOSITORY), *VAULTERM, "mcp"])
    async with serving() as app:
        await app.open()
        pane = await app.open()
        pane.write(f"{line} >{tmp_path}/out 2>&1; touch {tmp_path}/over\r".encode())
        await until((tmp_path / "over").exists, timeout=60)
    assert (tmp_path / "out").read_text() == f"callers: ['{pane.id}']\n"
