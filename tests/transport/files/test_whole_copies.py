"""Full disks, changing sources and targets, and servers that refuse some requests."""

import asyncio
import contextlib
import errno
import itertools
import os
import subprocess
import time

import pytest

from tests.support import linking
from tests.support.disks import RoundTrips, small_disk
from tests.support.programs import require
from tests.transport.files import test_transfer
from tests.transport.files.test_transfer import DATA, connect, grow, tree_of
from vaulterm.base.tasks import run_for_each
from vaulterm.transport.files.copier import Copier
from vaulterm.transport.files.disk import FileChanged, TransferError
from vaulterm.transport.files.local import LocalDisk
from vaulterm.transport.files.plan import TransferPlan
from vaulterm.transport.files.removal import remove_if_unchanged
from vaulterm.transport.ssh.adapter import asyncssh

client, start_sshd, sshd, proxy = linking.client, linking.start_sshd, linking.sshd, linking.proxy
copy, source, folder = test_transfer.copy, test_transfer.source, test_transfer.folder


@pytest.fixture
def trips(monkeypatch):
    return RoundTrips(monkeypatch)


def append(file, text):
    with file.open("a") as opened:
        opened.write(text)


@pytest.mark.parametrize("linked", [False, True])
async def test_six_megabytes_over_a_sparse_file_on_a_disk_of_eight(copy, source, folder, linked):
    source.write_bytes(DATA * 2)
    with small_disk(folder, "8m"):
        (old := folder / source.name).write_bytes(b"old")
        os.truncate(old, 6_000_000)
        if linked:
            os.link(old, folder / "twin")
        plan = await copy(source, folder)
        assert old.read_bytes() == (b"old".ljust(6_000_000, b"\0") if linked else DATA * 2)
        assert plan.problems == [f"{old}: no space left on device"] * linked
        assert len(os.listdir(folder)) == 1 + linked


@pytest.mark.parametrize("how", ["in place", "by renaming", "keeping its date"])
async def test_a_source_that_is_rewritten_is_copied_again(copy, source, folder, how):
    new, before = DATA[::-1], source.stat()

    def rewrite(copier):
        if copier.bytes_done > 500_000 and not done:
            done.append(file := source.with_name("new") if how == "by renaming" else source)
            with file.open("ab"), file.open("r+b") as opened:
                opened.write(new)
            file.replace(source)
            if how == "keeping its date":
                os.utime(source, ns=(before.st_atime_ns, before.st_mtime_ns))

    done = []
    plan = await copy(source, folder, progress=rewrite)
    assert not plan.problems and (folder / source.name).read_bytes() == new


async def test_a_source_that_never_rests_fails_and_a_growing_log_does_not(copy, source, folder):
    def scribble(_):
        with source.open("r+b") as file:
            file.write(os.urandom(8))

    plan = await copy(source, folder, progress=scribble)
    assert plan.problems == [f"{source}: it changed while it was copied"] and not os.listdir(folder)
    lines = iter(["more\n"] * 5)
    plan = await copy(source, folder, progress=lambda _: append(source, next(lines, "")))
    assert not plan.problems and (folder / source.name).read_bytes() == source.read_bytes()


@pytest.mark.parametrize("change", ["append", "rewrite", "folder", "link"])
async def test_a_target_that_changes_after_the_question_is_left(copy, source, folder, change):
    (old := folder / source.name).write_text("old")

    def interfere(_):
        if not left:
            if change in ("folder", "link"):
                old.unlink()
            texts = {"append": "old, and more", "rewrite": "odd", "folder": None, "link": "->x"}
            left[source.name] = texts[change]
            grow(folder, left)

    left = {}
    plan = await copy(source, folder, progress=interfere)
    assert tree_of(folder) == left and plan.problems == [f"{old}: someone changed it meanwhile"]


@pytest.mark.parametrize("server_copies", [True, False])
async def test_no_moment_of_a_replacement_loses_an_appended_line(
    client, sshd, tmp_path, folder, trips, monkeypatch, server_copies
):
    monkeypatch.setattr(asyncssh.SFTPClient, "supports_remote_copy", server_copies)
    new, old = grow(tmp_path, {"f": "new text\n"}) / "f", folder / "f"
    remote, outcomes = await connect(client, sshd.host()), set()
    for trip in itertools.count():
        old.write_text("old\n")
        os.utime(old, (0, time.time() - 60))
        plan = await TransferPlan.make(LocalDisk(), [str(new)], remote, str(folder))
        happened = trips.at_trip(trip, lambda: append(old, "theirs\n"))
        await Copier(plan).run()
        if not happened:
            break
        outcomes.add((old.read_text(), bool(plan.problems), *os.listdir(folder)))
    assert outcomes == {("old\ntheirs\n", True, "f"), ("new text\ntheirs\n", False, "f")}


@pytest.mark.parametrize(
    "refused",
    ["rename,posix-rename", "rename,posix-rename,copy-data,hardlink", "posix-rename,copy-data"],
)
async def test_files_arrive_on_a_server_that_refuses_renames(
    client, start_sshd, tmp_path, folder, refused
):
    server = start_sshd(options={"Subsystem": f"sftp {require('sftp-server')} -P {refused}"})
    tree = {"p/new": "new" * 9000, "p/old": "newer", "p/empty": ""}
    grow(tmp_path, tree)
    (grow(folder, {"p/old": "a longer old text"}) / "p/old").chmod(0o640)
    remote = await connect(client, server.host())
    plan = await TransferPlan.make(LocalDisk(), [str(tmp_path / "p")], remote, str(folder))
    await (copier := Copier(plan)).run()
    assert (tree_of(folder), plan.problems, copier.files_done) == (tree, [], 3)
    assert (folder / "p/old").stat().st_mode & 0o777 == 0o640
    await remove_if_unchanged(remote, f"{folder}/p/new", await remote.stat(f"{folder}/p/new"))
    assert not (folder / "p/new").exists()


async def test_no_moment_of_a_deletion_takes_what_was_not_seen(client, sshd, folder, trips):
    remote, file = await connect(client, sshd.host()), folder / "f"

    def become_folder():
        file.unlink(missing_ok=True)
        grow(folder, {"f/theirs": "theirs"})

    for change in (become_folder, lambda: append(file, "theirs")):
        for trip in range(4):
            file.write_text("seen")
            seen = await remote.stat(str(file))
            happened = trips.at_trip(trip, change)
            with contextlib.suppress(FileChanged):
                await remove_if_unchanged(remote, str(file), seen)
            assert happened and len(left := tree_of(folder)) == 1
            assert "theirs" in (left.get("f") or left["f/theirs"])
            if file.is_dir():
                (file / "theirs").unlink()
                file.rmdir()


@pytest.mark.parametrize("link", [os.link, os.symlink])
@pytest.mark.parametrize("second", ["one", "another"])
async def test_two_targets_that_are_one_file(copy, tmp_path, folder, link, second):
    (top := tmp_path / "pair").mkdir()
    (top / "a").write_text("one")
    (top / "b").write_text(second)
    (there := folder / "pair").mkdir()
    (there / "a").write_text("the old text")
    link(there / "a", there / "b")
    plan = await copy(top, folder)
    assert sorted(os.listdir(there)) == ["a", "b"] and (there / "a").samefile(there / "b")
    text = (there / "a").read_text()
    if second == "one":
        assert (text, plan.problems) == ("one", [])
    elif link is os.link and not plan.target.trusted:
        assert text in ("one", "another") and plan.problems
    else:
        assert text == "the old text" and "which differ" in plan.problems[0]


async def test_a_folder_that_is_only_partly_deleted_says_so(folder, monkeypatch):
    (folder / "file").touch()
    disk, remove_folder = LocalDisk(), os.rmdir

    def add_a_file_first(path):
        (folder / "late").touch()
        remove_folder(path)

    with monkeypatch.context() as patch, pytest.raises(TransferError, match="Part of it may be"):
        patch.setattr(os, "rmdir", add_a_file_first)
        await remove_if_unchanged(disk, str(folder), await disk.stat(str(folder)))
    assert os.listdir(folder) == ["late"]


async def test_a_cleanup_that_times_out_after_a_failure_is_not_a_cancellation():
    async def fail(_):
        raise TransferError

    async def clean_up():
        with pytest.raises(TimeoutError):
            async with asyncio.timeout(0.2):
                with contextlib.suppress(TransferError):
                    await run_for_each(fail, [1])
                await asyncio.Event().wait()

    await asyncio.wait([task := asyncio.create_task(clean_up())])
    assert not task.cancelled() and task.result() is None


async def test_a_cancellation_at_the_moment_of_a_failure_is_not_lost():
    async def fail(_):
        task.cancel()
        raise OSError

    async def go_on_after_a_failure():
        with contextlib.suppress(OSError):
            await run_for_each(fail, [1])

    await asyncio.wait([task := asyncio.create_task(go_on_after_a_failure())])
    assert task.cancelled()


def swap_keeping_size_and_date(file, how):
    before = file.stat()
    (new := file.with_name("new") if how == "rename" else file).write_text("theirs")
    os.utime(new, ns=(before.st_atime_ns, before.st_mtime_ns))
    new.replace(file)


@pytest.fixture(params=["commands", "only SFTP", "no free session"])
async def remote(request, client, start_sshd):
    options = {
        "only SFTP": {"ForceCommand": "internal-sftp"},
        "no free session": {"MaxSessions": 1},
    }
    server = start_sshd(options=options.get(request.param, {}))
    with contextlib.closing(await connect(client, server.host())) as disk:
        yield disk


async def test_a_swap_of_the_same_size_and_date_during_the_question_is_left(
    remote, tmp_path, folder
):
    names = ["rename", "in place", "same", "-a|'b'\n\\ é", test_transfer.LATIN_1]
    grow(tmp_path / "p", dict.fromkeys(names, "mine"))
    for file in grow(folder / "p", dict.fromkeys(names, "before")).iterdir():
        os.utime(file, (0, 1e9))
    plan = await TransferPlan.make(LocalDisk(), [str(tmp_path / "p")], remote, str(folder))
    swapped = [name for name in names if name != "same"]
    for name in swapped:
        swap_keeping_size_and_date(folder / "p" / name, name)
    await (copier := Copier(plan)).run()
    assert tree_of(folder / "p") == dict.fromkeys(swapped, "theirs") | {"same": "mine"}
    assert sorted(copier.conflicts) == sorted(f"{folder}/p/{name}" for name in swapped)


async def test_a_change_within_the_listed_second_is_not_deleted(remote, tmp_path, folder):
    names = ["rename", "in place", "same"]
    for file in grow(folder, dict.fromkeys(names, "before")).iterdir():
        os.utime(file, (0, time.time() + 600))  # so that it stays recent under any load
    (link := tmp_path / "link").symlink_to(folder)
    listed = await remote.entries(str(link), fingerprints=True)
    for name in names[:2]:
        swap_keeping_size_and_date(folder / name, name)
        with pytest.raises(FileChanged):
            await remove_if_unchanged(remote, f"{link}/{name}", listed[name])
    await remove_if_unchanged(remote, f"{link}/same", listed["same"])
    assert tree_of(folder) == dict.fromkeys(names[:2], "theirs")


async def test_a_same_size_change_in_the_last_round_trip_is_not_deleted(
    client, sshd, folder, trips
):
    remote, file = await connect(client, sshd.host()), grow(folder, {"f": "before"}) / "f"
    os.utime(file, (0, 1e9))
    seen = (await remote.entries(str(folder), fingerprints=True))["f"]
    happened = trips.at_trip(1, lambda: (file.write_text("theirs"), os.utime(file, (0, 1e9 + 0.5))))
    with pytest.raises(FileChanged):
        await remove_if_unchanged(remote, str(file), seen)
    assert happened and tree_of(folder) == {"f": "theirs"}


async def test_a_read_only_file_system_is_named(copy, client, sshd, tmp_path, folder):
    project = grow(tmp_path / "p", {"new": "new", "old": "new", "folder": None, "link": "->new"})
    with small_disk(folder, "1m"):
        grow(folder, {"p/old": "old"})
        subprocess.run(["mount", "-o", "remount,ro", folder], check=True)
        problems = (await copy(project, folder)).problems
        assert [each.rpartition(": ")[2] for each in problems] == ["read-only file system"] * 4
        remote, old = await connect(client, sshd.host()), f"{folder}/p/old"
        for action in (remote.remove(old), remote.rename(old, f"{old}er")):
            with pytest.raises(OSError) as caught:
                await action
            assert caught.value.errno == errno.EROFS


async def test_other_bare_failures_of_the_server_get_their_cause(client, sshd, source, folder):
    remote = await connect(client, sshd.host())
    with small_disk(folder, "1m"):
        grow(folder, {"d/f": ""})
        for action, number in [
            (remote.make_folder(f"{folder}/d", 0o700), errno.EEXIST),
            (remote.remove_folder(f"{folder}/d"), errno.ENOTEMPTY),
            (remote.make_folder(f"{folder}/{'x' * 300}", 0o700), errno.ENAMETOOLONG),
        ]:
            with pytest.raises(OSError) as caught:
                await action
            assert caught.value.errno == number
        plan = await TransferPlan.make(LocalDisk(), [str(source)], remote, str(folder))
        await Copier(plan).run()
        assert plan.problems == [f"{folder}/{source.name}: no space left on device"]
