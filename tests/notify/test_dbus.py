"""The desktop route, on a private session bus with a small notification service."""

import asyncio
import contextlib
import subprocess

import pytest
from jeepney import DBusAddress, HeaderFields, message_bus, new_method_return, new_signal
from jeepney.io.asyncio import open_dbus_connection

from tests.support.programs import require
from tests.support.waiting import until

NAME = "org.freedesktop.Notifications"
BUS_CONFIG = """<busconfig><type>session</type><listen>{address}</listen><policy context="default">
<allow send_destination="*"/><allow receive_sender="*"/><allow own="*"/></policy></busconfig>"""


@pytest.fixture
def address(tmp_path_factory):
    return f"unix:path={tmp_path_factory.mktemp('d')}/bus"


@contextlib.contextmanager
def bus(address, folder):
    config = folder / "bus.conf"
    config.write_text(BUS_CONFIG.format(address=address))
    command = [require("dbus-daemon"), "--nofork", "--print-address", f"--config-file={config}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as daemon:
        try:
            assert daemon.stdout.readline()
            yield
        finally:
            daemon.terminate()


class Service:
    def __init__(self, address, capabilities):
        self.address = address
        self.capabilities = capabilities
        self.shown = []

    async def __aenter__(self):
        self.connection = await open_dbus_connection(self.address)
        await self.connection.send(message_bus.RequestName(NAME))
        while (await self.connection.receive()).body != (NAME,):
            pass
        self.task = asyncio.create_task(self.serve())
        return self

    async def __aexit__(self, *_):
        self.task.cancel()
        await self.connection.close()

    async def serve(self):
        while message := await self.connection.receive():
            member = message.header.fields.get(HeaderFields.member)
            if member == "GetCapabilities":
                await self.connection.send(new_method_return(message, "as", (self.capabilities,)))
            elif member == "Notify":
                self.shown.append(message.body[3:6])
                await self.connection.send(new_method_return(message, "u", (len(self.shown),)))

    async def click(self, number):
        emitter = DBusAddress("/org/freedesktop/Notifications", interface=NAME)
        await self.connection.send(new_signal(emitter, "ActionInvoked", "us", (number, "default")))


@pytest.mark.parametrize(
    ("capabilities", "body", "actions"),
    [
        (["body-markup", "actions"], "&lt;b&gt; &amp; é", ["default", "Show"]),
        (["body"], "<b> & é", []),
    ],
)
async def test_markup_stays_text(rig, address, tmp_path, capabilities, body, actions):
    with bus(address, tmp_path):
        async with Service(address, capabilities) as service:
            made = rig({"DBUS_SESSION_BUS_ADDRESS": address})
            made.post("p", "waiting", "Codex needs you", "<b> & é")
            assert await until(lambda: service.shown) == [("Codex needs you", body, actions)]
            assert made.written == []


async def test_a_click_goes_to_its_pane(rig, address, tmp_path):
    with bus(address, tmp_path):
        async with Service(address, ["actions"]) as service:
            made = rig({"DBUS_SESSION_BUS_ADDRESS": address})
            for count, pane in enumerate(("first", "second", "third"), 1):
                made.post(pane, "done", pane, "")
                await until(lambda count=count: len(service.shown) == count)
            await service.click(99)  # another program's
            await service.click(2)
            assert await until(lambda: made.clicked) == ["second"]


async def test_the_bell_stands_in_until_there_is_a_service(rig, address, tmp_path):
    made = rig({"DBUS_SESSION_BUS_ADDRESS": address})
    made.post("p", "done", "no bus", "")
    await until(lambda: made.written == [b"\a"])
    with bus(address, tmp_path):
        made.post("p", "done", "no service", "")
        await until(lambda: made.written == [b"\a", b"\a"])
        async with Service(address, []) as service:
            made.post("p", "done", "shown", "")
            assert await until(lambda: service.shown) == [("shown", "", [])]


async def test_a_restarted_bus_is_found_again(rig, address, tmp_path):
    made = rig({"DBUS_SESSION_BUS_ADDRESS": address})
    for title in ("before", "after"):
        with bus(address, tmp_path):
            async with Service(address, []) as service:
                made.post("p", "done", title, "")
                assert (await until(lambda: service.shown))[0][0] == title


async def test_it_follows_the_window_and_passes_over_a_bus_with_no_service(rig, address, tmp_path):
    made, other = rig(variables := {}), f"unix:path={tmp_path}/bus"
    with bus(address, tmp_path), bus(other, tmp_path):
        async with Service(other, []) as accounts:
            async with Service(address, []) as own:
                for chosen, service in ((other, accounts), (address, own)):
                    variables["DBUS_SESSION_BUS_ADDRESS"] = chosen
                    made.post("p", "done", "own", "")
                    await until(lambda service=service: service.shown)
            variables["XDG_RUNTIME_DIR"] = str(tmp_path)
            made.post("p", "done", "passed on", "")
            await until(lambda: accounts.shown[1:] == [("passed on", "", [])])
    assert made.written == []


async def test_a_mac_with_a_bus_but_no_service_uses_its_own(rig, address, tmp_path, monkeypatch):
    monkeypatch.setattr("vaulterm.notify.notifier.is_mac", lambda: True)
    (script := tmp_path / "osascript").write_text(f'#!/bin/sh\necho "$*" >{tmp_path}/shown')
    script.chmod(0o755)
    with bus(address, tmp_path):
        rig({"DBUS_SESSION_BUS_ADDRESS": address, "PATH": str(tmp_path)}).post(
            "p", "done", "T", "B"
        )
        shown = tmp_path / "shown"
        await until(lambda: shown.exists() and shown.read_text().endswith("-- T B\n"))
