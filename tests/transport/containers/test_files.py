import os
import random

import pytest

from vaulterm.features.files import attachments
from vaulterm.transport.files.copier import Copier
from vaulterm.transport.files.disk import TransferError
from vaulterm.transport.files.local import LocalDisk
from vaulterm.transport.files.plan import TransferPlan
from vaulterm.transport.files.removal import remove_tree

FILES = {
    "a 'b' $(c) *é.bin": random.Random(3).randbytes(700_000),
    "-n": b"",
    "..two\nlines|": b"\\c\0\1'\n",
    os.fsdecode(b"deep/caf\xe9"): b"latin",
}


async def plan(source, path, target, folder):
    return await TransferPlan.make(source, [str(path)], target, str(folder))


async def carry_out(made):
    """Gives its problems."""
    await Copier(made, lambda: None).run()
    return " ".join(made.problems).lower()


async def copy(*ends):
    return await carry_out(await plan(*ends))


@pytest.mark.parametrize("image", ["busybox", "tools"])
async def test_a_tree_goes_in_is_changed_and_comes_back(podman, machine_of, tmp_path, image):
    top, back, here = tmp_path / "top", tmp_path / "back", LocalDisk()
    (top / "deep").mkdir(parents=True)
    back.mkdir()
    for name, data in FILES.items():
        (top / name).write_bytes(data)
    (top / "link").symlink_to("-n")
    podman.start("box", image=image)
    async with machine_of("box", user="dev").open_disk() as disk:
        await copy(here, top, disk, disk.absolute("~"))
        podman.sh("box", "cd /home/dev/top; chmod 751 ./-n; ln deep/* /tmp/hard")

        (top / "-n").write_bytes(b"new")
        (latin := next((top / "deep").iterdir())).write_bytes(b"newer")
        await copy(here, top, disk, "/home/dev")
        kept = podman.sh("box", "stat -c '%a %u' /home/dev/top/-n; cat /tmp/hard")
        assert kept.split() == ["751", "1000", "newer"]

        seen = await plan(here, top / "-n", disk, "/home/dev/top")
        podman.sh("box", "printf own >/home/dev/top/-n")
        assert "changed" in await carry_out(seen)

        await copy(disk, "/home/dev/top", here, back)
        for name, data in (FILES | {"-n": b"own", f"deep/{latin.name}": b"newer"}).items():
            assert (back / "top" / name).read_bytes() == data
        assert os.readlink(back / "top/link") == "-n"

        assert "permission denied" in await copy(here, top / "-n", disk, "/etc")
        with pytest.raises(FileNotFoundError):
            await disk.entries("/home/gone")
        await remove_tree(disk, "/home/dev/top")
        assert await disk.entries("/home/dev") == {}
    assert podman.inside("box")() == []


async def test_what_stands_in_the_way_is_named(podman, machine_of, tmp_path, monkeypatch):
    monkeypatch.setattr("vaulterm.transport.containers.exec.RESTART_SECONDS", 0)
    podman.start("fixed", "--read-only")
    async with machine_of("fixed").open_disk() as disk:
        with pytest.raises(TransferError, match="read-only file system"):
            await attachments.new_folder(disk)
        (tmp_path / "note").write_text("note")
        assert "read-only file system" in await copy(LocalDisk(), tmp_path / "note", disk, "/root")
        podman("kill", "fixed")
        with pytest.raises(TransferError, match="fixed on this computer is stopped"):
            await disk.entries("/")
