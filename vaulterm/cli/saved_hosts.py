"""The saved hosts, for commands that need no hub."""

from typing import TYPE_CHECKING

from vaulterm.config.paths import Paths

if TYPE_CHECKING:
    from vaulterm.config.hosts.store import HostStore


def load_hosts() -> "HostStore":
    from vaulterm.config.hosts.store import HostStore

    store = HostStore(Paths.from_environment())
    store.load()
    if store.error:
        raise store.error
    return store
