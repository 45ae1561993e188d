"""Tell a dev server's ports from the others that a process tree listens on."""

from collections.abc import Iterable

from vaulterm.smart.events import Listener

FIRST_EPHEMERAL_PORT = 32768

_DATABASE_PORTS = frozenset(
    {1433, 1521, 2379, 2380, 3306, 5432, 5433, 5672, 6379, 7687, 9042, 9200, 9300, 11211, 27017}
)
# Debuggers, device bridges and reload channels: adb, JDWP, debugpy, Chrome, Node, Vite.
_TOOLING_PORTS = frozenset({5005, 5037, 5554, 5555, 5678, 9222, 9229, 9230, 24678})
_OTHER_PROGRAMS = frozenset(
    {"adb", "dlv", "emulator", "gopls", "mariadbd", "memcached", "mongod", "mysqld", "postgres"}
    | {"redis-server", "valkey-server"}
)


def dev_server_ports(listeners: Iterable[Listener], program: str | None) -> tuple[int, ...]:
    """The ports worth opening in a browser, lowest first."""
    if program and program.partition(" ")[0] in _OTHER_PROGRAMS:
        return ()
    ports = {listener.port for listener in listeners} - _DATABASE_PORTS - _TOOLING_PORTS
    return tuple(sorted(port for port in ports if port < FIRST_EPHEMERAL_PORT))
