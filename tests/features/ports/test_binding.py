"""Whose server a forward is made for, where the login is not root."""

import pytest

from vaulterm.config.models import TunnelSpec
from vaulterm.features.ports.tunnels.host_ports import PortReport
from vaulterm.features.ports.tunnels.owner_check import (
    LOGIN,
    ROOT,
    ExpectedServer,
    bind_to_server,
)
from vaulterm.smart.events import ListeningSocket
from vaulterm.transport.probe.queries.port_table import OwnedSocket, PortTable
from vaulterm.workspace.errors import CommandError

ME, THEM, V4, V6 = 1000, 1001, "127.0.0.1", "::1"
SEEN = ExpectedServer([ListeningSocket(V6, 80)], (LOGIN, ROOT))
PRINTED = ExpectedServer((), (LOGIN, ROOT))
UNASKED = ExpectedServer((), (), pressed=False)


@pytest.mark.parametrize(
    ("listening", "before", "asked", "owner"),
    [
        ({V4: THEM, V6: ME}, None, SEEN, ME),
        ({V6: ME}, THEM, SEEN, ME),
        ({V6: THEM}, THEM, SEEN, "refused"),
        ({V6: ROOT}, None, SEEN, "refused"),
        ({V4: ROOT}, None, PRINTED, ROOT),
        ({V4: THEM}, None, PRINTED, "refused"),
        ({V4: THEM}, THEM, PRINTED, THEM),
        ({}, ROOT, PRINTED, ROOT),
        ({V4: THEM}, None, ExpectedServer(), THEM),
        ({V4: THEM, V6: ME}, None, ExpectedServer(), ME),
        ({V4: ROOT}, None, UNASKED, "refused"),
        ({V4: ME}, THEM, UNASKED, "refused"),
        ({V4: THEM, V6: ME}, THEM, UNASKED, THEM),
    ],
)
def test_the_owner(listening, before, asked, owner):
    sockets = tuple(OwnedSocket(address, 80, uid) for address, uid in listening.items())
    report = PortReport("me@web", PortTable("web", ME, sockets))
    spec = TunnelSpec("Port 80", "local", 8080, "localhost:80", follow=True, owner=before)
    if owner == "refused":
        with pytest.raises(CommandError):
            bind_to_server(spec, report, asked)
    else:
        assert bind_to_server(spec, report, asked).owner == owner
