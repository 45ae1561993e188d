import asyncio

from vaulterm.config.paths import Paths
from vaulterm.config.secrets import Secrets
from vaulterm.workspace.layout.saved import LayoutFile, SavedPane, SavedTab
from vaulterm.workspace.stores import Stores


async def test_hubs_that_save_at_once_keep_each_others_tabs():
    stores = [Stores.load(Paths.from_environment(), Secrets(use_keyring=False)) for _ in range(4)]
    files = [LayoutFile(each, f"hub{number}") for number, each in enumerate(stores)]
    for name in ("first", "second", "third"):
        tabs = [SavedTab(SavedPane(None), name=name)]
        await asyncio.gather(*(file.replace_own(tabs) for file in files))
        saved = sorted((tab["owner"], tab["name"]) for tab in stores[0].state.layout.read()["tabs"])
        assert saved == [(f"hub{number}", name) for number in range(4)]
    for file in files:
        file.release()
