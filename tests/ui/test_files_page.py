import asyncio

from tests.support.screens import open_ui
from vaulterm.features.files.transfers import HostFiles
from vaulterm.transport.files.disk import FileInfo

FOLDER, LINK = FileInfo(0o40755), FileInfo(0o120777)


class SlowLinkDisk:
    """Each folder holds a link to a folder. Following one waits for `answer`."""

    def __init__(self):
        self.answer = asyncio.Event()

    def absolute(self, path, base=None):
        return path

    async def stat(self, path, follow=True):
        if path.endswith("/link"):
            await self.answer.wait()
        return FOLDER

    async def entries(self, folder, fingerprints=False):
        return {"link": LINK}


async def test_a_link_that_is_slow_to_follow_opens_though_the_folder_has_changed_meanwhile():
    async with open_ui(hosts="hosts: {web: {address: 192.0.2.1}}") as ui:
        disk = SlowLinkDisk()
        ui.patch.setattr(HostFiles, "disk", lambda _: asyncio.sleep(0, disk))
        await ui.add_tab("web", cwd="/srv/app")
        await ui.run("page.files")
        await ui.wait_text("link →")
        await ui.keys("down", "enter", "backspace")
        await ui.wait_text("web:/srv ")
        disk.answer.set()
        assert "web:/srv/app/link " in await ui.wait_text("/link ")
