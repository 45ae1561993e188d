import pytest

from tests.support.crowd import FLEET, HOSTS
from tests.support.screens import open_ui
from vaulterm.features.ports.addresses.opener import AddressOpener
from vaulterm.smart.status import ListeningSocket, Progress

SERVER = {"program": "npm run dev", "kind": "server", "state": "running", "cwd": "/srv/shop/web"}
LONG_LINE = "make clean && make -j8 && make check && make install"


@pytest.mark.parametrize(
    ("host", "status", "words"),
    [
        ("web", SERVER, "▌web ❯ npm run dev · Running · …/web"),
        ("web", SERVER | {"program": LONG_LINE}, "▌web ❯ make clean && make -j… · Running"),
        (FLEET[0], {"user": "root", "cwd": None}, "▌paym…eu-alpha ❯ bash · Idle · root"),
        ("web", SERVER | {"progress": Progress("value", 40)}, "▌web ❯ npm run dev · Running 40%"),
        (
            "web",
            SERVER | {"listeners": (ListeningSocket("127.0.0.1", 5173),)},
            "▌web ❯ npm run dev · Running → 5174",
        ),
    ],
)
async def test_a_narrow_header_keeps_the_state_the_user_and_a_forward(host, status, words):
    async with open_ui((40, 12), hosts=HOSTS) as ui:
        ui.patch.setattr(ui.app[AddressOpener], "local_port", lambda pane, port: port + 1)
        await ui.add_tab(host, **status)
        assert ui.lines()[1].split() == words.split()
