"""Loads the user's configuration files, and reloads those that change."""

from msgspec import Struct

from vaulterm.config.hosts.store import HostStore
from vaulterm.config.paths import Paths
from vaulterm.config.secrets import Secrets
from vaulterm.config.settings import SettingsStore
from vaulterm.config.state import StateStore
from vaulterm.smart.programs.catalog import Catalog
from vaulterm.smart.programs.rules import KINDS
from vaulterm.terminal.input.events import parse_chord
from vaulterm.terminal.schemes.catalog import Scheme, load_schemes


class Stores(Struct):
    """Hosts, settings, saved state, secrets, rules and schemes, as the hub reads them."""

    paths: Paths
    hosts: HostStore
    settings: SettingsStore
    state: StateStore
    secrets: Secrets
    catalog: Catalog
    schemes: dict[str, Scheme]
    extension_errors: list[str]  # in the user's programs, agents or schemes

    @classmethod
    def load(cls, paths: Paths, secrets: Secrets, hosts: HostStore | None = None) -> "Stores":
        """Read every file (blocking). A broken one keeps its defaults, and is in `problems`.

        A launch has loaded the hosts already, and passes them in.
        """
        hosts = hosts or HostStore(paths)
        settings = SettingsStore(paths, parse_chord, KINDS)
        settings.load()
        state = StateStore(paths)
        state.load()
        errors = []
        try:
            catalog = Catalog(paths.programs_file, paths.agents_file)
        except ValueError as error:
            catalog = Catalog()
            errors.append(str(error))
        try:
            schemes = load_schemes(paths.schemes_file)
        except ValueError as error:
            schemes = load_schemes(None)
            errors.append(str(error))
        return cls(paths, hosts, settings, state, secrets, catalog, schemes, errors)

    @property
    def problems(self) -> list[str]:
        errors = (self.hosts.error, self.settings.error)
        broken = [str(error) for error in errors if error]
        return broken + self.settings.mistakes + self.extension_errors

    def reload_changed(self) -> None:
        """Read the files that were edited by hand or by another instance (blocking)."""
        for store in (self.hosts, self.settings):
            if store.changed_on_disk():
                store.load()
