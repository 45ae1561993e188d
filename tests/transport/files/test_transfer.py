import asyncio
import os
import random

import pytest

from tests.support import linking
from vaulterm.transport.files.transfer import AlreadyExists, TransferError, fetch_file, send_file

client, start_sshd, sshd, proxy = linking.client, linking.start_sshd, linking.sshd, linking.proxy

DATA = random.Random(7).randbytes(3_000_000)


def quietly(done, total):
    pass


@pytest.fixture(params=["send", "fetch"])
def copy(request, client, sshd):
    """Copies a file into a folder, in either direction: both ends are on this machine."""

    async def transfer(source, folder, host=None, progress=quietly, **options):
        link = client.links.link(host or sshd.host())
        if request.param == "send":
            return await send_file(link, source, str(folder), progress=progress, **options)
        return await fetch_file(link, str(source), folder, progress=progress, **options)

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


@pytest.mark.parametrize("data", [DATA, b""], ids=["large", "empty"])
async def test_a_file_arrives_whole_with_progress(copy, source, folder, data):
    source.write_bytes(data)
    source.chmod(0o4700)
    seen = []
    path = await copy(source, folder, progress=lambda *step: seen.append(step))
    assert str(path) == str(folder / source.name)
    assert os.listdir(folder) == [source.name]
    assert (folder / source.name).read_bytes() == data
    assert (folder / source.name).stat().st_mode & 0o7777 == 0o700
    assert seen == sorted(seen)
    assert (seen[0], seen[-1]) == ((0, len(data)), (len(data), len(data)))


async def test_it_overwrites_only_when_told(copy, source, folder):
    old = folder / source.name
    old.write_text("old")
    with pytest.raises(AlreadyExists):
        await copy(source, folder)
    assert old.read_text() == "old"
    await copy(source, folder, overwrite=True)
    assert old.read_bytes() == DATA


async def test_a_file_that_appears_meanwhile_is_not_overwritten(copy, source, folder):
    with pytest.raises(AlreadyExists):
        await copy(source, folder, progress=lambda *_: (folder / source.name).write_text("new"))
    assert [file.read_text() for file in folder.iterdir()] == ["new"]


async def test_a_link_in_the_folder_is_replaced_not_followed(copy, source, folder, tmp_path):
    (folder / source.name).symlink_to(tmp_path / "elsewhere")
    with pytest.raises(AlreadyExists):
        await copy(source, folder)
    await copy(source, folder, overwrite=True)
    assert not (tmp_path / "elsewhere").exists()


async def test_cancelling_leaves_the_old_file_and_nothing_else(copy, source, folder):
    (folder / source.name).write_text("old")
    task = asyncio.create_task(
        copy(source, folder, overwrite=True, progress=lambda done, _: done and task.cancel())
    )
    with pytest.raises(asyncio.CancelledError):
        await task
    assert [file.read_text() for file in folder.iterdir()] == ["old"]


async def test_a_lost_connection_is_said(copy, source, folder, sshd, proxy):
    host = sshd.host(port=proxy.port)
    with pytest.raises(TransferError, match="the connection was lost"):
        await copy(source, folder, host, progress=lambda done, _: done and proxy.cut())
    assert os.listdir(folder) == []


async def test_it_works_when_the_session_limit_is_used_up(copy, client, start_sshd, source, folder):
    server = start_sshd(options={"MaxSessions": 1})
    await (await client.held(server.host()).connection()).create_process("cat")
    await copy(source, folder, server.host())
    assert (folder / source.name).read_bytes() == DATA
    assert server.logins() == 2


async def test_each_failure_names_its_cause(copy, start_sshd, source, folder, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    without_sftp = start_sshd(options={"Subsystem": None}).host(name="plain")
    for arguments, cause in [
        ((tmp_path / "missing", folder), "no such file"),
        ((folder, tmp_path), "is a folder"),
        ((tmp_path / "pipe", folder), "not an ordinary file"),
        ((source, tmp_path / "nowhere"), "nowhere"),
        ((source, folder, without_sftp), "plain does not offer SFTP"),
    ]:
        with pytest.raises(TransferError, match=cause):
            await copy(*arguments)
    assert os.listdir(folder) == []


@pytest.mark.parametrize("path", ["/srv/..", "/srv/", ".", "", "/srv/a\nb", "/srv/\x1b[2J", "a\0"])
async def test_a_name_that_is_not_a_plain_file_name_is_refused(client, sshd, folder, path):
    with pytest.raises(TransferError, match="does not name a file"):
        await fetch_file(client.links.link(sshd.host()), path, folder, progress=quietly)


async def test_the_copy_is_named_as_asked_whatever_the_server_resolves(
    client, sshd, source, folder
):
    (sshd.home / "alias").symlink_to(source)
    link = client.links.link(sshd.host())
    assert await fetch_file(link, "~/../home/alias", folder, progress=quietly) == folder / "alias"
    assert await send_file(link, source, "~", progress=quietly) == str(sshd.home / source.name)
