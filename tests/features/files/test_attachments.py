import os
import time
from pathlib import Path

import pytest

from tests.support.app import save_host
from tests.support.clipboard import fill_clipboard
from tests.support.headless import at_prompt, headless, text_of
from tests.support.waiting import until
from vaulterm.features.files import attachments
from vaulterm.features.files.pasting import dropped_paths, may_be_drop, paste_or_drop
from vaulterm.transport.files.local import LocalDisk
from vaulterm.transport.files.remote import RemoteDisk
from vaulterm.workspace.commands.context import PERSON, Context
from vaulterm.workspace.errors import CommandError


def uploads(home):
    return [path for path in (home / ".cache").rglob("*") if path.is_file()]


def pastes(*texts):
    return " ".join(f"\x1b[200~{text}\x1b[201~" for text in texts).encode()


@pytest.mark.parametrize("host", [["web"], []], ids=["remote", "local"])
async def test_an_image_is_pasted_as_a_private_path_before_keys_typed_after_it(
    registry, sshd, home, tmp_path, monkeypatch, host
):
    save_host(sshd)
    pane = await at_prompt(registry, *host)
    for name, value in fill_clipboard(tmp_path, {"image/png": b"pixels"}).items():
        monkeypatch.setenv(name, value)
    with pytest.raises(CommandError, match="Only a key press"):
        await registry.run("pane.paste")
    assert not (tmp_path / "clipboard" / "reads").exists()

    pane.write(b"cat ")
    pasting = registry.workspace.background.start(registry.run("pane.paste", [], registry.window))
    await until(lambda: (tmp_path / "clipboard" / "reads").exists())
    pane.write(b"\r")
    await pasting
    await until(lambda: "pixels" in text_of(pane), lambda: text_of(pane))
    (image,) = uploads(sshd.home) + uploads(home)
    assert image.is_relative_to(sshd.home if host else home) and image.suffix == ".png"
    assert image.parent.stat().st_mode & 0o777 == 0o700

    fill_clipboard(tmp_path, {"text/plain": b"some words"})
    await registry.run("pane.paste", [], registry.window)
    await until(lambda: "some words" in text_of(pane), lambda: text_of(pane))


@pytest.mark.parametrize(
    ("paste", "names"),
    [
        ("{0}/a b", ["a b"]),
        (r"{0}/a\ b {0}/it\'s ", ["a b", "it's"]),
        ("'{0}/a b' \"{0}/it's\"", ["a b", "it's"]),
        ("{0}/a b\n{0}/it's\n", ["a b", "it's"]),
        ("file://{0}/a%20b\r\nfile://box{0}/it's\r\n", ["a b", "it's"]),
        ("{0}/it's --help", []),
        ("{0}/missing", []),
        ("cat '{0}/a b'", []),
        ("/dev/null", []),
        ("/\0", []),
        ("'/" + "x" * 5000, []),
    ],
)
def test_a_drop_is_a_paste_of_nothing_but_paths_that_exist(tmp_path, paste, names):
    for name in ("a b", "it's"):
        (tmp_path / name).touch()
    data = paste.format(tmp_path).encode()
    found = dropped_paths(data) if may_be_drop(data) else []
    assert found == [f"{tmp_path}/{name}" for name in names]


async def test_a_drop_is_uploaded_only_if_missing_there_and_agreed(
    registry, sshd, home, monkeypatch
):
    save_host(sshd)
    pane, window = await at_prompt(registry, "web"), registry.window
    ctx, text = Context(registry.app, window, PERSON), f"{home}/one '{home}/t wo'"
    (home / "one").write_text("1"), (home / "t wo").write_text("2")
    await until(lambda: pane.emulator.modes.bracketed_paste)
    assert (await paste_or_drop(ctx, pane, text.encode()), window.asked) == (pastes(text), [])

    look = RemoteDisk.stat

    async def without_our_home(self, path, **options):  # both ends are one computer here
        return None if path.startswith(f"{home}/") else await look(self, path, **options)

    monkeypatch.setattr(RemoteDisk, "stat", without_our_home)
    window.answers = [False, None, True]
    assert await paste_or_drop(ctx, pane, text.encode()) == pastes(text)
    assert (await paste_or_drop(ctx, pane, text.encode()), uploads(sshd.home)) == (b"", [])
    typed = await paste_or_drop(ctx, pane, text.encode())
    one, two = sorted(uploads(sshd.home))
    assert typed == pastes(one, f"'{two}'") and two.read_text() == "2"


async def test_attachments_go_after_a_day_even_in_a_later_run(sshd, home, monkeypatch):
    save_host(sshd)
    (home / "note").write_text("n")
    async with headless() as first:
        await at_prompt(first, "web")
        old = Path(await first.run("file.attach", ["note"]))
        os.utime(old, (0, time.time() - attachments.KEPT_SECONDS - 60))
        fresh = Path(await first.run("file.attach", ["note"]))
        await until(lambda: not old.parent.exists())
        assert fresh.read_text() == "n"
    now = time.time
    os.utime(fresh, (0, now() - attachments.KEPT_SECONDS - 60))
    monkeypatch.setattr(time, "time", lambda: now() + attachments.KEPT_SECONDS + 60)
    async with headless() as second:
        await at_prompt(second, "web")
        await until(lambda: not fresh.parent.exists())


async def test_a_file_is_kept_for_a_day_on_a_host_whose_clock_is_behind(home, monkeypatch):
    disk, next_week = LocalDisk(), time.time() + 7 * attachments.KEPT_SECONDS
    folder = await attachments.new_folder(disk)
    monkeypatch.setattr(time, "time", lambda: next_week)
    expires = await attachments.remove_expired(disk)
    assert expires == pytest.approx(next_week + attachments.KEPT_SECONDS, abs=60)
    assert list(Path(folder).parent.iterdir()) == [Path(folder)]
