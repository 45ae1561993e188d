from pathlib import Path

import pytest

from tests.agents import stand_in
from tests.support.app import save_host
from tests.support.headless import at_prompt, headless, text_of
from tests.support.proxy import FaultyProxy
from tests.support.waiting import until
from vaulterm.features.agents.conversations import conversation_of, remember_conversation
from vaulterm.workspace.errors import CommandError

OFFER = "Resume that conversation?"
RESUMED = f"Claude Code --resume {stand_in.SESSION}"


async def converse(pane, home):
    """One finished turn in a folder with an awkward name."""
    (home / "it's $here").mkdir()
    pane.write(b"cd it*; claude\r")
    await until(lambda: "❯" in text_of(pane) and pane.status.agent, lambda: text_of(pane))
    pane.write(b"hello\r")
    await until(lambda: conversation_of(pane), lambda: text_of(pane))


def install(home):
    stand_in.install(home)
    for name in (".bash_profile", ".bashrc"):
        (home / name).write_text(f"PATH={home}:$PATH\n")


async def test_after_a_lost_link_the_offer_resumes_that_conversation_in_its_folder(sshd):
    install(sshd.home)
    with FaultyProxy(sshd.port) as link:
        link_line = sshd.known_hosts_line.replace(str(sshd.port), str(link.port), 1)
        save_host(sshd, port=link.port, keep_session=False, trusted=False)
        (Path.home() / ".ssh").mkdir(exist_ok=True)
        (Path.home() / ".ssh/known_hosts").write_text(link_line)
        async with headless() as registry:
            pane = await at_prompt(registry, "web")
            await converse(pane, sshd.home)
            link.cut()
            (offer,) = await until(lambda: registry.window.said(OFFER), lambda: text_of(pane))
            pane.write(b"cd /\r")
            await until(lambda: pane.cwd == "/" and pane.status.state == "idle")
            pane.write(b"half a line")
            offer.action()
            await until(lambda: RESUMED in text_of(pane), lambda: text_of(pane))
            await until(lambda: pane.status.agent and pane.cwd.endswith("/it's $here"))
            assert not registry.window.said(OFFER)


async def test_it_is_offered_again_after_a_relaunch(home):
    install(home)
    async with headless() as registry:
        await converse(await at_prompt(registry), home)
    async with headless() as registry:
        await registry.app.layout.restore()
        await until(lambda: registry.window.said(OFFER))
        await registry.run("agent.resume")
        await until(lambda: RESUMED in text_of(registry.window.focused))


async def test_an_agent_that_was_told_to_quit_is_not_offered(registry, home):
    install(home)
    pane = await at_prompt(registry)
    await converse(pane, home)
    pane.write(b"/exit\r")
    await until(lambda: pane.status.kind == "shell")
    assert conversation_of(pane) is None and not registry.window.said(OFFER)


@pytest.mark.parametrize(
    "saved",
    [
        {"agent": "claude", "id": "x; touch ran", "cwd": "/"},
        {"agent": "claude", "id": "--dangerously-skip-permissions", "cwd": "/"},
        {"agent": "claude", "id": "abc", "cwd": "/tmp\rtouch ran"},
        {"agent": "touch ran", "id": "abc", "cwd": "/"},
    ],
)
async def test_what_a_server_said_is_never_typed_as_a_command(registry, saved):
    pane = await at_prompt(registry)
    remember_conversation(pane, saved | {"name": "Claude Code"})
    with pytest.raises(CommandError, match="cannot be resumed"):
        await registry.run("agent.resume")


@pytest.mark.parametrize(
    ("agent", "identifier", "arguments"),
    [
        ("codex", "", "resume"),
        ("codex", "guessed-by-folder-in-an-old-layout", "resume"),
        ("claude", "", "--resume"),
        ("qwen", "", "--resume"),
        ("gemini", "", ""),
    ],
)
async def test_a_conversation_that_is_not_certain_is_left_to_the_picker(
    registry, home, agent, identifier, arguments
):
    (home / ".bashrc").write_text(f'{agent}() {{ echo "<$*>"; }}\n')
    (home / ".bash_profile").write_text(". ~/.bashrc\n")
    pane = await at_prompt(registry)
    remember_conversation(pane, {"agent": agent, "name": agent, "id": identifier, "cwd": str(home)})
    await registry.run("agent.resume")
    await until(lambda: f"<{arguments}>" in text_of(pane), lambda: text_of(pane))
    assert bool(registry.window.said("Type /resume")) == (agent == "gemini")


async def test_nothing_is_typed_into_a_program_that_has_only_just_begun(registry, home):
    pane = await at_prompt(registry)
    remember_conversation(pane, {"agent": "codex", "name": "Codex", "id": "", "cwd": str(home)})
    pane.session.write(b"cat >typed\r")
    await until((home / "typed").exists)
    with pytest.raises(CommandError, match="not at its prompt"):
        await registry.run("agent.resume")
