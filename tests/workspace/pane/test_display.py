from tests.support.waiting import until
from vaulterm.terminal.engines.loading import create_emulator
from vaulterm.terminal.rows.cells import plain
from vaulterm.workspace.pane import display as module
from vaulterm.workspace.pane.display import BEGIN_UPDATE, END_UPDATE, Display


def shown(display):
    return plain(display.frame()[0][0])


def visible_display():
    display = Display(create_emulator("auto", 20, 3, 10), print, lambda _: None)
    display.visible = True
    return display


async def test_only_finished_frames_show_even_when_reads_end_inside_one():
    display = visible_display()
    display.feed(BEGIN_UPDATE + b"one" + END_UPDATE + BEGIN_UPDATE + b"\rt")
    assert shown(display) == "one"
    display.feed(b"wo" + END_UPDATE + BEGIN_UPDATE + b"\r\x1b[K")
    assert shown(display) == "two"
    display.close()


async def test_an_update_that_never_ends_does_not_freeze_the_pane(monkeypatch):
    monkeypatch.setattr(module, "MAX_UPDATE_SECONDS", 0.01)
    display = visible_display()
    display.feed(BEGIN_UPDATE + b"stuck")
    await until(lambda: shown(display) == "stuck")
    display.close()
