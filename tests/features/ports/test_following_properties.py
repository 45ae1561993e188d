"""Whatever happens in whatever order, a local port reaches only the server it was made for.

The hub, both sshds and the servers are real. Only the polls are driven by hand.
"""

import asyncio
import contextlib
import shutil

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from tests.features.ports.owned_servers import OTHER, OWN, OwnedServer, needs_root, reached
from tests.support.app import save_host
from tests.support.headless import headless
from tests.support.proxy import FaultyProxy
from tests.support.sshd import Sshd, free_port
from tests.support.waiting import until
from vaulterm.features.ports.endpoints import plain_address
from vaulterm.features.ports.tunnels import follower
from vaulterm.features.ports.tunnels.host_ports import HostPorts
from vaulterm.features.ports.tunnels.manager import TunnelManager

ADDRESSES = {"staging": "127.0.0.2", "production": "127.0.0.3"}
UIDS = {"own": OWN, "other": OTHER}
hosts, accounts = st.sampled_from(list(ADDRESSES)), st.sampled_from(list(UIDS))


class Forwards(RuleBasedStateMachine):
    def __init__(self, sshds, proxies, gates, folder):
        super().__init__()
        self.sshds, self.proxies, self.gates = sshds, proxies, gates
        self.runner, self.port = asyncio.Runner(), free_port()
        self.servers = {}
        self.pressed_for = {}  # by host: the server that was there at its latest press
        self.last_had = {}  # by local port: the host
        self.relaunches = self.cuts = 0
        shutil.rmtree(folder, ignore_errors=True)
        for name in ADDRESSES:
            save_host(sshds[name], name, port=proxies[name].port)
        self.runner.run(self.launch())

    async def launch(self):
        self.running = contextlib.AsyncExitStack()
        self.registry = await self.running.enter_async_context(headless())
        self.app = self.registry.app
        for name in ADDRESSES:
            await self.registry.run("tab.new", [name])
        await self.connected()

    async def connected(self):
        await until(lambda: all(self.app.workspace.connected_panes(name) for name in ADDRESSES))

    async def quit(self):
        for poll in self.gates:
            poll.cancel()
        await asyncio.gather(*self.gates, return_exceptions=True)
        self.gates.clear()
        await self.running.aclose()

    def teardown(self):
        with self.runner:
            self.runner.run(self.quit())
        for server in self.servers.values():
            server.close()

    @initialize(pressed=st.permutations(list(ADDRESSES)), account=accounts)
    def begin(self, pressed, account):
        for host in pressed:
            self.start_server(host, account)
            self.press(host)

    @rule(host=hosts, account=accounts)
    def start_server(self, host, account):
        self.stop_server(host)
        name = f"{account} on {host}"
        self.servers[host] = OwnedServer(name, ADDRESSES[host], self.port, UIDS[account])

    @rule(host=hosts)
    def stop_server(self, host):
        if server := self.servers.pop(host, None):
            server.close()

    @rule(host=hosts)
    def press(self, host):
        if host in self.servers:
            address = plain_address(ADDRESSES[host], self.port)
            tunnel = self.runner.run(self.app[TunnelManager].forward(host, address))
            self.pressed_for[host] = self.servers[host].name
            self.last_had[tunnel.spec.listen] = host

    @rule(order=st.permutations(list(ADDRESSES)))
    def poll(self, order):
        for host in order:
            self.runner.run(self.app[TunnelManager].follower_of(host)._poll())

    @rule(host=hosts)
    def poll_with_a_late_report(self, host):
        async def ask():
            poll = asyncio.create_task(self.app[TunnelManager].follower_of(host)._poll())
            self.gates[poll] = read, _ = asyncio.Event(), asyncio.Event()
            await until(lambda: read.is_set() or poll.done())

        self.runner.run(ask())

    @precondition(lambda self: self.gates)
    @rule()
    def deliver_late_reports(self):
        async def deliver():
            while self.gates:
                poll, (_, delivered) = self.gates.popitem()
                delivered.set()
                await poll

        self.runner.run(deliver())

    @precondition(lambda self: not self.cuts)
    @rule(host=hosts)
    def cut(self, host):
        async def cut_and_return():
            link = self.app.workspace.links.find(host)
            (pane,), before = self.app.workspace.connected_panes(host), link.login
            self.proxies[host].cut()
            await until(lambda: link.login not in (None, before) and pane.connected)

        self.cuts += 1
        self.runner.run(cut_and_return())

    @precondition(lambda self: not self.relaunches)
    @rule()
    def relaunch(self):
        self.relaunches += 1
        self.runner.run(self.quit())
        self.runner.run(self.launch())

    @invariant()
    def a_local_port_reaches_only_the_server_that_it_was_made_for(self):
        for entry in self.app[TunnelManager].entries():
            if entry.running:
                made_for = self.pressed_for[self.last_had.setdefault(entry.listen, entry.host)]
                serving = [each.name for each in self.servers.values() if each.name == made_for]
                answer = self.runner.run(reached(entry.listen))
                assert answer == "".join(serving), f"a port made for {made_for} reached {answer!r}"
                self.runner.run(until(lambda: not entry.tunnel.connections))  # noqa: B023


@needs_root
def test_a_local_port_reaches_only_its_own_server(tmp_path, home, monkeypatch):
    gates, read = {}, HostPorts.read

    async def read_late(*arguments):
        report = await read(*arguments)
        if gate := gates.get(asyncio.current_task()):
            gate[0].set()
            await gate[1].wait()
        return report

    monkeypatch.setattr(HostPorts, "read", read_late)
    monkeypatch.setattr(follower.PortFollower, "start_polling", lambda _: None)
    monkeypatch.setattr(follower, "GRACE_SECONDS", 0)
    with contextlib.ExitStack() as stack:
        sshds = {name: stack.enter_context(Sshd(tmp_path)) for name in ADDRESSES}
        proxies = {name: stack.enter_context(FaultyProxy(sshds[name].port)) for name in ADDRESSES}
        run_state_machine_as_test(
            lambda: Forwards(sshds, proxies, gates, home / "vt"),
            settings=settings(max_examples=4, stateful_step_count=25),
        )
