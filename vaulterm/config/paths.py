"""Where Vaulterm keeps its files."""

import os
import warnings
from pathlib import Path
from typing import NamedTuple


class Paths(NamedTuple):
    """Not a dataclass: every launch would wait for that module to load."""

    config_dir: Path
    state_dir: Path
    runtime_dir: Path
    home: Path  # what `~` means in hosts.yaml and in the ssh config
    ssh_config: Path

    @classmethod
    def under(cls, folder: Path | str) -> "Paths":
        """Everything inside one folder, which also stands for `~`: no user's file is touched."""
        root = Path(folder).absolute()
        return cls(root, root / "state", root / "run", root, root / "ssh_config")

    @classmethod
    def from_environment(cls) -> "Paths":
        home = Path.home()
        ssh_config = home / ".ssh" / "config"
        if folder := os.environ.get("VAULTERM_HOME"):
            return cls.under(os.path.expanduser(folder))._replace(home=home, ssh_config=ssh_config)
        import platformdirs

        folders = platformdirs.PlatformDirs("vaulterm", appauthor=False)
        with warnings.catch_warnings(action="ignore"):  # it warns when it falls back to /tmp
            runtime = folders.user_runtime_path
        return cls(folders.user_config_path, folders.user_state_path, runtime, home, ssh_config)

    @property
    def hosts_file(self) -> Path:
        return self.config_dir / "hosts.yaml"

    @property
    def settings_file(self) -> Path:
        return self.config_dir / "settings.yaml"

    @property
    def programs_file(self) -> Path:
        return self.config_dir / "programs.toml"

    @property
    def agents_file(self) -> Path:
        return self.config_dir / "agents.toml"

    @property
    def schemes_file(self) -> Path:
        return self.config_dir / "schemes.toml"

    @property
    def layout_file(self) -> Path:
        return self.state_dir / "layout.json"

    @property
    def seen_file(self) -> Path:
        return self.state_dir / "seen.json"

    @property
    def closed_sessions_file(self) -> Path:
        return self.state_dir / "closed-sessions.json"

    @property
    def ports_file(self) -> Path:
        return self.state_dir / "ports.json"

    @property
    def servers_file(self) -> Path:
        return self.state_dir / "servers.json"

    @property
    def reviews_file(self) -> Path:
        return self.state_dir / "reviews.json"

    @property
    def log_file(self) -> Path:
        return self.state_dir / "vaulterm.log"

    def expand_home(self, path: str) -> str:
        if path == "~" or path.startswith("~/"):
            return f"{self.home}{path[1:]}"
        return os.path.expanduser(path)
