"""Each scene as text, at three sizes. It must also survive sizes down to 1x1.

UPDATE_SNAPSHOTS=1 writes the snapshots afresh. Read their diff before you commit it.
`python -m scripts.gallery FOLDER` draws the same scenes as pictures.
"""

import importlib
import os
import pkgutil
from pathlib import Path

import pytest

import vaulterm.ui
from tests.support.crowd import crowded_ui
from tests.support.screens import SIZES, TINY_SIZES, open_ui
from tests.ui.snapshots.scenes import SCENES
from vaulterm.smart.status import ListeningSocket
from vaulterm.terminal.rows.cells import clip, plain
from vaulterm.ui.widgets.view import View

FOLDER = Path(__file__).parent
PAGE_COMMANDS = "page.hosts page.tunnels page.sessions page.overview page.peek agent.inbox"


def own_lines(ui):
    """Only the top view and its keys, so that a change of the chrome alters few snapshots."""
    overlays, lines = ui.window.overlays, ui.lines()
    if not overlays.dialogs:
        return lines[1:] if overlays.page else lines
    box = overlays.application.draw(ui.window.screen_area).dialogs[len(overlays.dialogs) - 1]
    rows = lines[box.y : box.y + len(box.rows)]
    inside = [plain(clip(row, box.x, box.x + box.width)) for row in rows]
    return [f"at {box.x},{box.y}", *inside, lines[-1]]


async def shoot(ui, sizes):
    top, shots = ui.window.overlays.top, []
    for size in (*sizes, *TINY_SIZES):
        await ui.resize(*size)
        if size in sizes:
            shots += ["=== {}x{}".format(*size), "\n".join(own_lines(ui))]
    assert ui.window.overlays.top is top
    return "".join(f"{line.rstrip()}\n" for shot in shots for line in shot.split("\n"))


def check(name, found):
    path = FOLDER / f"{name}.txt"
    if os.environ.get("UPDATE_SNAPSHOTS"):
        path.parent.mkdir(exist_ok=True)
        path.write_text(found)
    assert found == path.read_text(), "If this is meant, run it again with UPDATE_SNAPSHOTS=1."


@pytest.mark.parametrize("name", SCENES)
async def test_among_thirty_tabs(name, monkeypatch):
    monkeypatch.chdir("/")
    async with crowded_ui() as ui:
        await SCENES[name](ui)
        check(name, await shoot(ui, SIZES))


async def test_each_page_with_no_host_and_no_tab():
    shots = []
    async with open_ui() as ui:
        for command in PAGE_COMMANDS.split():
            await ui.run(command)
            shots.append(await shoot(ui, SIZES[2:]))
    check("pages/empty", "".join(shots))


async def test_the_tunnels_page_in_three_rows_with_no_tunnel_and_a_listening_port():
    async with open_ui(hosts="hosts: {web: {address: 192.0.2.1}}") as ui:
        pane = await ui.add_tab("web")
        pane.machine.inspector.answers["listeners"] = [ListeningSocket("127.0.0.1", 8080)]
        await ui.command("t")
        await ui.wait_text("8080")
        await ui.resize(40, 3)
        await ui.keys("down", "page_down", "up")
        assert ui.window.overlays.top and "Tunnels" in ui.text()


def test_every_page_has_a_snapshot_and_every_snapshot_a_scene():
    for module in pkgutil.walk_packages(vaulterm.ui.__path__, "vaulterm.ui."):
        importlib.import_module(module.name)
    written = "".join(path.read_text() for path in FOLDER.glob("pages/*.txt"))
    titles = {view.title for view in kinds_of(View) if view.place == "page"}
    assert not {title for title in titles if title not in written}
    stored = {f"{path.parent.name}/{path.stem}" for path in FOLDER.glob("*/*.txt")}
    assert stored ^ set(SCENES) == {"pages/empty"}


def kinds_of(base):
    return [each for kind in base.__subclasses__() for each in (kind, *kinds_of(kind))]
