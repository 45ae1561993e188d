"""`vaulterm inbox` and `vaulterm answer`, and that MCP has neither."""

import asyncio
import sys

import pytest

from tests.agents import stand_in
from tests.support.control import save_hosts, serving, vaulterm, write_config
from tests.support.headless import text_of
from tests.support.programs import require
from tests.support.proxy import FaultyProxy
from tests.support.waiting import PATIENCE, until

ASKS_FOR_EVER = """\
while True:
    line = input("users\\norders\\nDrop them? [y/N] ")
    print(line, file=open("said", "a"))
"""


def asker(home):
    (home / "ask.py").write_text(ASKS_FOR_EVER)
    return f"cd {home}; {sys.executable} -S ask.py\r".encode()


def said(home):
    return (home / "said").read_text().splitlines() if (home / "said").exists() else []


async def question(app, *, after=None):
    async with asyncio.timeout(PATIENCE):
        while True:
            for each in await app.ok("GET /api/inbox"):
                if each["choices"] and each["id"] != (after and after["id"]):
                    return each
            await asyncio.sleep(0.05)


def answer(app, asked, **values):
    return app.ask(f"POST /api/inbox/{asked['id']}/answer", **values)


async def test_each_asking_takes_one_answer(app, home):
    pane = await app.open()
    assert (await vaulterm("inbox", "--json")).json() == []
    pane.write(asker(home))
    first = await question(app)
    assert (await vaulterm("inbox", "--json")).json() == [first]
    assert (first["pane"], first["question"]) == (pane.id, "Drop them? [y/N]")
    assert first["subject"].endswith("users\norders") and first["choices"] == ["Yes", "No"]
    assert "│ orders\n  Drop them? [y/N]\n  1  Yes" in (await vaulterm("inbox")).out

    wrong = [{}, {"choice": 1, "text": "y"}, {"choice": 0}, {"choice": 3}, {"text": "a\rb"}]
    assert [(await answer(app, first, **each)).status for each in wrong] == [400] * 3 + [409] * 2
    assert (await vaulterm("answer", first["id"])).status == 2
    assert await vaulterm("answer", first["id"], "--choice", "2") == (0, "", "")

    second = await question(app, after=first)
    late = await vaulterm("answer", first["id"], "--choice", "1")
    assert late.status == 1 and "Nothing was sent" in late.err
    both = await asyncio.gather(*(answer(app, second, text="never") for _ in range(2)))
    assert [each.status for each in both].count(200) == 1
    await question(app, after=second)
    assert said(home) == ["n", "never"]


async def test_an_id_does_not_approve_a_command_that_changed(app, home):
    pane = await app.open()
    pane.write(f"{stand_in.install(home)}\r".encode())
    await until(lambda: "❯" in text_of(pane) and pane.status.agent)
    pane.write(b"long command\r")
    first = await question(app)
    assert "rm -rf build" in first["subject"]
    pane.session.write(b"!")  # the stand-in swaps a line far above the question
    second = await question(app, after=first)
    assert "rm -rf /srv" in second["subject"]
    assert (await answer(app, first, choice=1)).status == 404
    assert (await answer(app, second, choice=2)).status == 200
    await until(lambda: said(home) == ["long command", "No"])


async def test_far_in_the_users_tmux_and_over_a_cut(sshd, tmp_path):
    """The shell is kept, so the same prompt is still there after the cut."""
    tmux = f"{require('tmux')} -S {tmp_path / 't'} -f /dev/null"
    with FaultyProxy(sshd.port) as proxy:
        save_hosts(sshd, web={"port": proxy.port, "keep_session": True}, trusted=False)
        async with serving() as app:
            app.window.answers = [True]  # the host key, at the proxy's port
            pane = await app.open("web")
            line = asker(sshd.home).decode().strip()
            pane.write(f"TMUX= {tmux} new '{line}' \\; new-window sh\r".encode())
            try:
                first = await question(app)
                proxy.delay = 0.15
                pane.write(b"true\r")  # in the window on view, which asks nothing
                assert (await answer(app, first, choice=2)).status == 200
                assert (await answer(app, first, choice=1)).status == 404
                proxy.delay = 0
                second = await question(app, after=first)

                proxy.stall()
                sending = asyncio.ensure_future(answer(app, second, choice=1))
                await asyncio.wait([sending], timeout=0.3)
                proxy.cut()
                proxy.restore()
                assert (await sending).status in (404, 409)
                await until(lambda: pane.connected and pane.state.resumed)
                third = await question(app, after=second)
                assert (await answer(app, second, choice=1)).status == 404
                assert (await answer(app, third, text="last")).status == 200
                await until(lambda: said(sshd.home) == ["n", "last"], lambda: said(sshd.home))
            finally:
                await (await asyncio.create_subprocess_shell(f"{tmux} kill-server")).wait()
                await app.registry.run("pane.close", [pane.id])


@pytest.mark.parametrize("access", ["write", "read"])
async def test_mcp_cannot_answer(home, access):
    write_config("settings.yaml", {"local_mcp": access})
    async with serving() as app:
        pane = await app.open()
        pane.write(asker(home))
        asked, send = await question(app), f"POST /api/panes/{pane.id}/send"
        tries = [
            app.ask("GET /api/inbox", mcp=True),
            answer(app, asked, choice=1, mcp=True),
            app.ask(send, text="y", mcp=True),
            app.ask(send, text="", enter=True, mcp=True),
            app.ask(send, text="\x03", enter=True, mcp=True),
        ]
        assert {each.status for each in await asyncio.gather(*tries)} == {403}
        assert not app.window.asked and await question(app) == asked
        app.window.answers = [True]
        await app.ok(send, text="\x03", mcp=True)
        await until(lambda: "KeyboardInterrupt" in text_of(pane))
        assert said(home) == []
