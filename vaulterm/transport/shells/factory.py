"""Makes the session of each new pane."""

import asyncio
from weakref import WeakSet

from vaulterm.config.state import StateStore
from vaulterm.transport.machines.local import LocalMachine
from vaulterm.transport.machines.machine import Machine
from vaulterm.transport.machines.registry import Machines
from vaulterm.transport.machines.ssh import SshMachine
from vaulterm.transport.session import Session, SessionListener, SessionRequest
from vaulterm.transport.shells.kept.sessions import SessionsToEnd, list_unattached
from vaulterm.transport.shells.local import LocalSession
from vaulterm.transport.shells.remote import RemoteSession


class SessionFactory:
    """The workspace's one way to get a session, local or remote."""

    def __init__(self, machines: Machines, state: StateStore | None = None) -> None:
        self._state = state
        self._machines = machines
        self._to_end: dict[Machine, SessionsToEnd] = {}
        self._sessions: WeakSet[Session] = WeakSet()

    def create(
        self, machine: Machine, request: SessionRequest, listener: SessionListener
    ) -> Session:
        """A session of the machine's kind. Sessions import machines, so a Machine cannot do it."""
        if isinstance(machine, LocalMachine):
            session: Session = LocalSession(machine, request, listener)
        elif isinstance(machine, SshMachine):
            session = RemoteSession(machine, self._sessions_to_end(machine), request, listener)
        else:
            from vaulterm.transport.containers import sessions
            from vaulterm.transport.containers.machine import ContainerMachine

            assert isinstance(machine, ContainerMachine)
            if isinstance(via := machine.outside, SshMachine):
                to_end = self._sessions_to_end(via)
                session = sessions.RemoteContainerSession(machine, via, to_end, request, listener)
            else:
                session = sessions.LocalContainerSession(machine, request, listener)
        self._sessions.add(session)
        return session

    def _sessions_to_end(self, machine: SshMachine) -> SessionsToEnd:
        if machine not in self._to_end:
            self._to_end[machine] = SessionsToEnd(machine, self._state)
        return self._to_end[machine]

    async def unattached(self, session: Session) -> list[str]:
        """The kept sessions on its machine that nobody is attached to or has closed."""
        to_end = self._to_end.get(session.machine, ())
        before = set(to_end)  # these may be ended, and forgotten, while the answer is on its way
        names = await list_unattached(session.machine, runs_commands=bool(session.kept_id))
        return [name for name in names if name not in before and name not in to_end]

    async def close(self) -> None:
        """End every shell but the kept ones, and every probe."""
        await asyncio.gather(*(session.close(keep=True) for session in self._sessions))
        await asyncio.gather(*(each.close() for each in self._to_end.values()))
        await self._machines.close()
