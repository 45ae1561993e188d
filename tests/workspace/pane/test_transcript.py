"""Work on a whole scrollback holds up no other pane, and unpacks little of it at a time."""

import asyncio

import psutil
import pytest

from tests.support.control import serving, vaulterm, write_config
from tests.support.engines import require_engine
from tests.support.headless import text_of
from tests.support.waiting import until
from vaulterm.workspace.errors import CommandError
from vaulterm.workspace.pane import transcript
from vaulterm.workspace.pane.transcript import read_lines

LINES = [f'{number} "é"' for number in range(100_000)]
TEXT = "\n".join(LINES)
UNPACKED_BYTES = len(LINES) * 200 * 8


@pytest.fixture
async def app():
    require_engine("ghostty")
    write_config("settings.yaml", {"scrollback": 1_000_000})
    async with serving() as running:
        running.pane = pane = await running.open()
        pane.write(b"exec sleep 600\r")
        await until(lambda: pane.status.program == "sleep")
        pane.display.resize(200, 24)
        pane.emulator.feed(b"\x1bc\x1b[3J\x1b]133;C\x07")
        for start in range(0, len(LINES), 1000):
            pane.emulator.feed("\r\n".join([*LINES[start : start + 1000], ""]).encode())
        pane.emulator.compact()
        yield running


async def read(app, home):
    return (await vaulterm("read", "p1", "--lines", "1000000")).out.removesuffix("\n")


async def save(app, home):
    await app.registry.run("pane.save", [str(home / "saved")])
    return (home / "saved").read_text().removesuffix("\n")


async def copy(app, home):
    return await app.registry.run("pane.copy-output")


@pytest.mark.parametrize("work", [read, save, copy])
async def test_it_is_read_whole_over_many_turns_in_little_memory(app, home, work):
    process, resident = psutil.Process(), []
    before = process.memory_info().rss
    working = asyncio.create_task(work(app, home))
    while not working.done():
        await asyncio.sleep(0.001)
        if app.pane.output_queue._holds:
            resident.append(process.memory_info().rss)
    assert working.result() == TEXT
    assert len(resident) > 3 and max(resident) - before < UNPACKED_BYTES / 2


async def test_output_and_a_resize_meanwhile_change_nothing_and_are_not_lost(app):
    reading = asyncio.create_task(read_lines(app.pane, 60_000))
    await asyncio.sleep(0)
    app.pane.output_received(b"later")
    app.pane.display.resize(190, 30)
    text = "".join(await reading)
    assert text in ("\n".join(LINES[-60_000:]), "\n".join([*LINES[-59_999:], "later"]))
    await until(lambda: "later" in text_of(app.pane))


async def test_a_pane_that_closes_meanwhile_is_an_error(app):
    reading = asyncio.create_task(read_lines(app.pane))
    await asyncio.sleep(0)
    await app.registry.run("tab.close")
    with pytest.raises(CommandError, match="closed"):
        await reading


async def test_too_much_for_a_clipboard_is_refused(app, monkeypatch):
    monkeypatch.setattr(transcript, "MAX_COPY_CHARACTERS", 1000)
    with pytest.raises(CommandError, match="Nothing was copied"):
        await app.registry.run("pane.copy-output")
    assert app.window.copied == []
