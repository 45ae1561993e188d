import asyncio

import pytest

from tests.support.app import config_file, save_host
from tests.support.headless import at_prompt, headless, text_of
from tests.support.waiting import until
from vaulterm.ui.input.keymap import Keymap

COMMANDS = """\
commands:
  where: {run: 'echo "$VAULTERM_HOST:${PWD##*/}:$VAULTERM_CWD" > ~/$VAULTERM_PANE', in: background}
  fails: {run: 'echo out of disk >&2; exit 4', in: background}
  beside: {run: [printf, '%s!\\n', '$(touch planted)'], in: split, key: G}
  here: {run: 'echo "for $VAULTERM_HOST in $PWD"', in: tab, local: true}
  logs: {do: [tab.new, web]}
  typo: {run: ls, in: window}
  both: {run: ls, do: [tab.new]}
  gone: {do: tab.nwe}
  badkey: {run: ls, key: ctrl+nothing}
  again: {do: user.again}
"""


async def test_commands_run_where_they_say_and_mistaken_ones_are_left_out(sshd, home):
    save_host(sshd, keep_session=False)
    config_file("settings.yaml").write_text(COMMANDS)
    (folder := sshd.home / "`touch planted`; x").mkdir()
    async with headless() as registry:
        workspace, settings = registry.workspace, registry.workspace.stores.settings
        pane = await at_prompt(registry, "web")
        pane.write(b"cd *x\r")
        await registry.run("user.where")
        await until(lambda: registry.window.said("where finished"))
        assert (sshd.home / pane.id).read_text() == f"web:{folder.name}:{folder}\n"
        await registry.run("user.fails")
        await until(lambda: registry.window.said("fails failed with exit code 4: out of disk"))
        beside = workspace.find_pane(await registry.run("user.beside"))
        here = workspace.find_pane(await registry.run("user.here"))
        await until(lambda: "$(touch planted)!" in text_of(beside) and beside.cwd == str(folder))
        await until(lambda: f"for web in {home}" in text_of(here).replace("\n", ""))
        assert beside in workspace.tab_of(pane) and here.host is None
        assert workspace.find_pane(await registry.run("user.logs")).host.name == "web"
        assert not list(sshd.home.rglob("planted"))

        keymap = Keymap(registry, workspace.settings)
        told = "\n".join(settings.mistakes + settings.locate(keymap.mistakes))
        for line, cause in enumerate(("popup, split", "either", "tab.new?", "nothing", "own"), 7):
            assert cause in told.partition(f"settings.yaml, line {line}: ")[2].partition("\n")[0]
        assert keymap.after_prefix["G"].command == "user.beside"
        assert "user.badkey" in registry and "user.typo" not in registry

        config_file("settings.yaml").write_text("commands: {new: ls}\n")
        await registry.app.configuration.apply_file_changes()
        assert [each.name for each in registry if each.name.startswith("user.")] == ["user.new"]


async def test_a_popup_is_never_kept_or_run_again_after_a_lost_link(sshd):
    save_host(sshd, keep_session=True)
    async with headless() as registry:
        await at_prompt(registry, "web")
        line = "echo once >> ~/runs; echo up; sleep 600"
        popup = registry.workspace.find_pane(await registry.run("pane.popup", [line]))
        await until(lambda: "up" in text_of(popup))
        assert popup.session.kept_id is None
        await asyncio.to_thread(sshd.restart)
        await until(lambda: popup.ended)
        assert not popup.closed and (sshd.home / "runs").read_text() == "once\n"


@pytest.mark.parametrize("step", ["pane.close", "pane.move"])
async def test_a_popup_leaves_the_tab_as_it_was_and_can_become_a_pane(registry, step):
    window, workspace = registry.window, registry.workspace
    first = await at_prompt(registry)
    second = workspace.find_pane(await registry.run("split.right", [], window))
    await registry.run("tab.broadcast", [], window)
    await registry.run("pane.zoom", [], window)
    size, tab = second.emulator.size, window.active
    popup = workspace.find_pane(await registry.run("pane.popup", ["cat"], window))
    assert (window.focused, second.emulator.size) == (popup, size)
    assert (tab.input_targets(popup), tab.input_targets(first)) == ([popup], [first, second])
    if step == "pane.move":
        await registry.run(step, ["new"], window)
    else:
        workspace.close_pane(first), workspace.close_pane(second)
    assert window.focused is popup and window.active.tiled == [popup] and not tab.popups
