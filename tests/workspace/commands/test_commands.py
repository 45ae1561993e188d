import pytest

from tests.support.headless import at_prompt, text_of
from tests.support.waiting import until
from vaulterm.workspace.commands.registry import CommandSection
from vaulterm.workspace.errors import CommandError, NotFound, UsageError
from vaulterm.workspace.layout.splits import Rect


async def open_tabs(registry, names):
    for name in names:
        await registry.run("tab.local")
        await registry.run("tab.rename", [name])
    return {tab.name: tab.id for tab in registry.workspace.tabs}


def order(registry):
    return "".join(tab.name for tab in registry.workspace.tabs)


@pytest.mark.parametrize(
    ("name", "words", "error", "message"),
    [
        ("tab.nwe", [], UsageError, "Did you mean tab.new"),
        ("tab.rename", [], UsageError, r"NAME is missing. Usage: tab.rename NAME \[TAB\]"),
        ("tab.local", ["x"], UsageError, "Too many arguments"),
        ("tab.color", ["mauve"], UsageError, "one of red, orange"),
        ("address.open", ["http"], UsageError, "must be a number"),
        ("address.open", ["70000"], UsageError, "from 1 to 65535"),
        ("address.open", [], CommandError, "no local address"),
        ("pane.close", ["p9"], NotFound, "no pane or tab 'p9'"),
        ("tab.scheme", ["Nerd"], NotFound, "no color scheme"),
    ],
)
async def test_bad_arguments_are_named(registry, name, words, error, message):
    await registry.run("tab.local")
    with pytest.raises(error, match=message):
        await registry.run(name, words)


def test_an_unsupported_argument_type_is_caught_at_registration():
    async def handler(ctx, size: float): ...

    with pytest.raises(TypeError, match="size"):
        CommandSection("Test")("test", "Test")(handler)


async def test_a_person_is_asked_for_a_missing_argument_and_may_cancel(registry):
    await open_tabs(registry, "a")
    registry.window.answers += [None, "b"]
    await registry.run("tab.rename", (), registry.window)
    assert order(registry) == "a"
    await registry.run("tab.rename", (), registry.window)
    assert order(registry) == "b"


async def test_pins_sort_first_join_no_island_and_outlast_close_others(registry):
    tab = await open_tabs(registry, "abcd")
    await registry.run("island.join", ["work", tab["c"]])
    await registry.run("tab.pin", [tab["c"]])
    assert order(registry) == "cabd"
    assert registry.workspace.tabs.islands == []
    with pytest.raises(CommandError, match="pinned"):
        await registry.run("island.join", ["work", tab["c"]])
    await registry.run("tab.close-right", [tab["b"]])
    assert order(registry) == "cab"
    await registry.run("tab.close-others", [tab["b"]])
    assert order(registry) == "cb"


async def test_an_island_stands_together_moves_whole_and_is_skipped_when_collapsed(registry):
    tab = await open_tabs(registry, "abcd")
    await registry.run("island.join", ["work", tab["a"]])
    await registry.run("island.join", ["work", tab["c"]])
    assert order(registry) == "acbd"
    await registry.run("tab.move-left", [tab["b"]])
    assert order(registry) == "bacd"
    await registry.run("tab.move-right", [tab["c"]])
    assert order(registry) == "bdac"
    await registry.run("island.toggle", [tab["a"]])
    await registry.run("tab.next")
    assert registry.window.active.name == "b"


async def test_a_window_too_small_refuses_a_split_and_shows_one_pane(registry):
    workspace = registry.workspace
    await registry.run("tab.local")
    second = await registry.run("split.right")
    registry.window.resize(Rect(0, 1, 12, 10))
    assert list(registry.window.view_of(registry.window.active).arrangement.panes) == [second]
    with pytest.raises(CommandError, match="no room"):
        await registry.run("split.right")
    assert len(list(workspace.panes())) == 2


async def test_closing_and_quitting_ask_only_while_a_program_runs(registry):
    window, pane = registry.window, await at_prompt(registry)
    pane.write(b"sleep 600\r")
    await until(lambda: pane.busy)
    window.answers += [False, False]
    await registry.run("pane.close", (), registry.window)
    await registry.run("app.quit", (), registry.window)
    assert not pane.closed and not registry.app.ending.is_set()
    pane.write(b"\x03")
    await until(lambda: not pane.busy)
    await registry.run("app.quit", (), registry.window)
    assert registry.app.ending.is_set() and len(window.asked) == 2


async def test_a_new_agent_tab_starts_in_its_folder_and_takes_the_branchs_name(
    registry, home, monkeypatch
):
    (home / "bin").mkdir()
    (home / "bin/codex").write_text("#!/bin/sh\nread x\n")
    (home / "bin/codex").chmod(0o755)
    monkeypatch.setenv("PATH", str(home / "bin"), prepend=":")
    shell = await at_prompt(registry)
    shell.write(b"git init -q -b fix-login repo\r")
    await until(lambda: (home / "repo/.git/HEAD").exists() and shell.status.settled)

    workspace = registry.workspace
    pane = workspace.find_pane(await registry.run("agent.new", ["codex", "local", "~/repo"]))

    await until(lambda: workspace.tab_of(pane).name == "fix-login", lambda: text_of(pane))
    await until(lambda: pane.status.agent == "codex", lambda: f"{pane.report}\n{text_of(pane)}")
    assert pane.status.cwd == f"{home}/repo"
