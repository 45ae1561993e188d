import asyncio
import contextlib
import os
import random
import stat

import pytest

from tests.support import linking
from tests.support.accounts import throwaway_account
from vaulterm.transport.files import plan as planning
from vaulterm.transport.files.copier import Copier
from vaulterm.transport.files.disk import FileInfo, TransferError
from vaulterm.transport.files.local import LocalDisk
from vaulterm.transport.files.lookup import complete_path, expand
from vaulterm.transport.files.plan import TransferPlan
from vaulterm.transport.files.remote import RemoteDisk
from vaulterm.transport.files.removal import remove_tree
from vaulterm.transport.ssh.adapter import asyncssh

client, start_sshd, sshd, proxy = linking.client, linking.start_sshd, linking.sshd, linking.proxy

DATA = random.Random(7).randbytes(3_000_000)
LATIN_1 = os.fsdecode(b"caf\xe9")


async def connect(client, host):
    return await RemoteDisk.connect(client.machines.remote(host))


@pytest.fixture(params=["send", "fetch"])
def copy(request, client, sshd):
    """Copies into a folder, in either direction: both ends are on this machine."""

    async def transfer(path, folder, host=None, progress=lambda copier: None):
        with contextlib.closing(await connect(client, host or sshd.host())) as remote:
            source, target = (LocalDisk(), remote)[:: 1 if request.param == "send" else -1]
            plan = await TransferPlan.make(source, [str(path)], target, str(folder))
            copier = Copier(plan, lambda: progress(copier))
            await copier.run()
            return plan

    transfer.fetches = request.param == "fetch"
    return transfer


@pytest.fixture
def source(tmp_path):
    file = tmp_path / "a 'b' $(c) *é.bin"
    file.write_bytes(DATA)
    return file


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "target").mkdir()
    return tmp_path / "target"


def grow(top, tree):
    """Text is a file's contents, or with `->` before it a link's target."""
    for name, text in tree.items():
        path = top / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if text is None:
            path.mkdir()
        elif text.startswith("->"):
            path.symlink_to(text[2:])
        else:
            path.write_text(text)
    return top


def tree_of(top):
    def shape(path):
        if path.is_symlink():
            return f"->{os.readlink(path)}"
        return None if path.is_dir() else path.read_text()

    leaves = (p for p in top.rglob("*") if p.is_symlink() or not p.is_dir() or not os.listdir(p))
    return {str(path.relative_to(top)): shape(path) for path in leaves}


@pytest.mark.parametrize("data", [DATA, b""], ids=["large", "empty"])
async def test_a_file_arrives_whole_with_progress(copy, source, folder, data):
    source.write_bytes(data)
    source.chmod(0o4700)
    seen = []
    plan = await copy(source, folder, progress=lambda copier: seen.append(copier.progress))
    assert (plan.results, plan.clashes) == ([str(folder / source.name)], [])
    assert os.listdir(folder) == [source.name]
    assert (folder / source.name).read_bytes() == data
    assert (folder / source.name).stat().st_mode & 0o7777 == 0o700
    assert seen == sorted(seen) and seen[-1] == 1


async def test_a_folder_arrives_with_its_odd_names_and_inner_links(copy, tmp_path, folder):
    tree = {f"many/{n}": str(n) for n in range(150)}
    tree |= {".hidden": "h", "empty": None, f"{LATIN_1}/a\nb": "x", "-rf": "", "a/b/c": "c"}
    tree |= {"a/up": "->../.hidden", "a/loop": "->..", "dangling": "->a/nothing"}
    plan = await copy(f"{grow(tmp_path / 'project', tree)}/", folder)
    assert (tree_of(folder / "project"), plan.problems) == (tree, [])
    again = await copy(tmp_path / "project", folder)
    assert len(again.clashes) == 154 and tree_of(folder / "project") == tree


async def test_no_link_that_leads_out_is_made_and_the_rest_arrives(copy, tmp_path, folder):
    grow(tmp_path, {"secret": "s"})
    links = {"abs": f"->{tmp_path}", "up": "->..", "self": "->.", "sly": "->self/.."}
    project = grow(tmp_path / "p", {**links, "file": "->../secret", "ok": "ok"})
    os.mkfifo(project / "pipe")
    plan = await copy(project, folder)
    assert tree_of(folder / "p") == {"self": "->.", "file": "s", "ok": "ok"}
    named = {problem.partition(":")[0].rpartition("/")[2] for problem in plan.problems}
    assert named == {"abs", "up", "sly", "pipe"}


async def test_a_fetched_folder_is_not_written_through_links_that_lead_out(copy, tmp_path, folder):
    outside = grow(tmp_path / "outside", {"f": "mine", "g": "mine"})
    project = grow(tmp_path / "p", {"d/g": "new", "f": "new", "inner": "new"})
    grow(folder / "p", {"d": f"->{outside}", "f": f"->{outside}/f", "inner": "->real", "real": ""})
    plan = await copy(project, folder)
    assert (folder / "p/real").read_text() == "new" and (folder / "p/inner").is_symlink()
    assert tree_of(outside) == dict.fromkeys("fg", "mine" if copy.fetches else "new")
    assert len(plan.problems) == 2 * copy.fetches


async def test_names_that_a_server_makes_up_cannot_climb_out(client, sshd, tmp_path, folder):
    project = grow(tmp_path / "deep" / "p", {"ok": "ok", "../evil": "evil"})
    remote = await connect(client, sshd.host())
    honest = remote.entries

    async def lying(path):
        names = ("../evil", str(tmp_path / "deep/evil"), "..", ".", "", "a\0b")
        return await honest(path) | dict.fromkeys(names, FileInfo(stat.S_IFREG | 0o644, 4))

    remote.entries = lying
    plan = await TransferPlan.make(remote, [str(project)], LocalDisk(), str(folder))
    await Copier(plan).run()
    assert tree_of(folder) == {"p/ok": "ok"} and len(plan.problems) == 6
    assert await expand(remote, f"{project}/*") == [f"{project}/ok"]


@pytest.mark.parametrize("server_copies", [True, False])
@pytest.mark.parametrize("old_size", [3, 4_000_000])
async def test_overwriting_keeps_mode_owner_and_links(
    copy, source, folder, tmp_path, monkeypatch, server_copies, old_size
):
    if not server_copies:  # as before OpenSSH 9.0
        monkeypatch.setattr(asyncssh.SFTPClient, "supports_remote_copy", False)
    real, owner = (
        tmp_path / "real",
        (4321, 4322) if os.getuid() == 0 else (os.getuid(), os.getgid()),
    )
    real.write_bytes(bytes(old_size))
    os.chown(real, *owner)
    real.chmod(0o640)
    (folder / source.name).symlink_to(real)
    os.link(real, tmp_path / "twin")
    plan = await copy(source, folder)
    assert plan.clashes == [str(real)] and (folder / source.name).is_symlink()
    after = real.stat()
    assert (after.st_uid, after.st_gid, after.st_mode & 0o7777) == (*owner, 0o640)
    assert real.read_bytes() == DATA and after.st_nlink == 2
    assert not list(tmp_path.rglob(".vaulterm-*"))


async def test_an_ordinary_user_can_replace_what_scp_could_and_no_more(
    client, start_sshd, tmp_path
):
    with throwaway_account() as account:
        shared = grow(account.home / "p", {"open": "old", "closed": "old"})  # all of it root's
        (shared / "open").chmod(0o666)
        remote = await connect(client, start_sshd(account=account).host())
        project = grow(tmp_path / "p", {"open": "new", "closed": "new", "extra": "new"})
        plan = await TransferPlan.make(LocalDisk(), [str(project)], remote, remote.home)
        await Copier(plan).run()
        assert tree_of(shared) == {"open": "new", "closed": "old"}
        assert sorted(plan.problems) == [
            f"{shared}/{n}: permission denied" for n in ("closed", "extra")
        ]
        assert not list(account.home.rglob("*.part"))
        await client.links.close()


async def test_a_file_that_appears_meanwhile_is_not_overwritten(copy, source, folder):
    plan = await copy(source, folder, progress=lambda _: (folder / source.name).write_text("new"))
    assert [file.read_text() for file in folder.iterdir()] == ["new"]
    assert plan.problems[0].endswith("file exists")


async def test_a_file_that_shrinks_meanwhile_is_copied_again(copy, source, folder):
    plan = await copy(source, folder, progress=lambda _: os.truncate(source, 10))
    assert (folder / source.name).read_bytes() == DATA[:10] and not plan.problems


async def test_a_file_that_states_no_size_is_read_to_its_end(copy, folder):
    await copy("/proc/version", folder)
    assert (folder / "version").read_text().startswith("Linux")


@pytest.mark.parametrize("how", ["cancel", "cut"])
async def test_stopping_leaves_each_file_old_or_new_and_nothing_else(
    copy, tmp_path, folder, sshd, proxy, how
):
    names, copiers = [f"d{n % 3}/{n}" for n in range(200)], []
    project = grow(tmp_path / "p", dict.fromkeys(names, "new" * 9000))
    grow(folder / "p", dict.fromkeys(names, "old"))

    def stop(copier):
        if copier.files_done >= 5 and not copiers:
            copiers.append(copier)
            task.cancel() if how == "cancel" else proxy.cut()

    task = asyncio.create_task(copy(project, folder, sshd.host(port=proxy.port), stop))
    with pytest.raises(asyncio.CancelledError if how == "cancel" else TransferError):
        await task
    left = tree_of(folder / "p")
    assert sorted(left) == sorted(names) and set(left.values()) == {"old", "new" * 9000}
    arrived = sum(text != "old" for text in left.values())
    assert copiers[0].files_done == arrived or (how == "cut" and copiers[0].files_done < arrived)


async def test_it_works_when_the_session_limit_is_used_up(copy, client, start_sshd, source, folder):
    server = start_sshd(options={"MaxSessions": 1})
    await (await client.held(server.host()).connection()).create_process("cat")
    await copy(source, folder, server.host())
    assert (folder / source.name).read_bytes() == DATA
    assert server.logins() == 2


async def test_each_failure_names_its_cause(
    copy, start_sshd, source, folder, tmp_path, monkeypatch
):
    without_sftp = start_sshd(options={"Subsystem": None}).host(name="plain")
    monkeypatch.setattr(planning, "MAX_ENTRIES", 2)
    monkeypatch.setattr("vaulterm.transport.files.disk.MAX_DEPTH", 1)
    for arguments, cause in [
        ((source, tmp_path / "nowhere"), "nowhere is not a folder"),
        (("/", folder), "does not name a file"),
        ((grow(tmp_path / "wide", dict.fromkeys("abc", "")), folder), "more than 2 files"),
        ((grow(tmp_path / "deep", {"a/b": ""}), folder), "more than 1 deep"),
        ((source, folder, without_sftp), "plain does not offer SFTP"),
    ]:
        with pytest.raises(TransferError, match=cause):
            await copy(*arguments)
    assert os.listdir(folder) == []
    (folder / source.name).mkdir()
    assert "exists and is not a file" in (await copy(source, folder)).problems[0]


async def test_patterns_and_completion_work_alike_on_both_sides(client, sshd):
    names = ["a.log", "b.log", ".c.log", "[x].txt", "x.txt", "src/m.py", f"{LATIN_1}/n.py"]
    top = str(grow(sshd.home / "p", dict.fromkeys(names, "")))
    for disk in (LocalDisk(), await connect(client, sshd.host())):
        for typed, found in [
            ("*.log", ["a.log", "b.log"]),
            (".*", [".c.log"]),
            ("[x].txt", ["[x].txt"]),
            ("[xy].txt", ["x.txt"]),
            ("*/?.py", [f"{LATIN_1}/n.py", "src/m.py"]),
            ("caf\ufffd/n.py", [f"{LATIN_1}/n.py"]),
            ("a.log/*", []),
            ("no\0such", []),
        ]:
            assert [os.path.relpath(p, top) for p in await expand(disk, typed, top)] == found
        assert await complete_path(disk, "[", top) == ["[x].txt"]
        assert await complete_path(disk, "", top, folders_only=True) == ["caf\ufffd/", "src/"]
        assert await complete_path(disk, "caf\ufffd/", top) == ["caf\ufffd/n.py"]
        assert await complete_path(disk, "nowhere/", top) == []


async def test_a_link_completes_as_a_folder_only_if_it_leads_to_one(client, sshd, tmp_path):
    (top := tmp_path / "links").mkdir()
    (top / "file").touch()
    for name, target in {"up": "..", "to-file": "file", "broken": "none", "loop": "loop"}.items():
        (top / name).symlink_to(target)
    for machine in (client.machines.local, client.machines.of(sshd.host())):
        async with machine.open_disk() as disk:
            assert await complete_path(disk, "", str(top), folders_only=True) == ["up/"]


async def test_deleting_a_folder_follows_no_link(client, sshd, tmp_path):
    outside = grow(tmp_path / "outside", {"f": "mine"})
    top = grow(tmp_path / "top", {"p/a/b": "", "p/out": f"->{outside}", "link": f"->{outside}"})
    remote = await connect(client, sshd.host())
    await remove_tree(remote, f"{top}/p")
    await remove_tree(remote, f"{top}/link")
    assert os.listdir(top) == [] and tree_of(outside) == {"f": "mine"}
