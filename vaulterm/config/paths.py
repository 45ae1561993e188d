"""Where Vaulterm keeps its files."""

import os
import warnings
from pathlib import Path


class Paths:
    """The folders of configuration, state and sockets, and the files in them."""

    def __init__(
        self, config_dir: Path, state_dir: Path, runtime_dir: Path, home: Path, ssh_config: Path
    ) -> None:
        self.config_dir = config_dir
        self.state_dir = state_dir
        self.runtime_dir = runtime_dir
        self.home = home  # what `~` means in hosts.yaml and in the ssh config
        self.ssh_config = ssh_config

        self.hosts_file = config_dir / "hosts.yaml"
        self.settings_file = config_dir / "settings.yaml"
        self.programs_file = config_dir / "programs.toml"
        self.agents_file = config_dir / "agents.toml"
        self.schemes_file = config_dir / "schemes.toml"

        self.layout_file = state_dir / "layout.json"
        self.seen_file = state_dir / "seen.json"
        self.closed_sessions_file = state_dir / "closed-sessions.json"
        self.ports_file = state_dir / "ports.json"
        self.servers_file = state_dir / "servers.json"
        self.reviews_file = state_dir / "reviews.json"
        self.log_file = state_dir / "vaulterm.log"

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
            root = Path(os.path.expanduser(folder)).absolute()
            return cls(root, root / "state", root / "run", home, ssh_config)
        import platformdirs

        folders = platformdirs.PlatformDirs("vaulterm", appauthor=False)
        with warnings.catch_warnings(action="ignore"):  # it warns when it falls back to /tmp
            runtime = folders.user_runtime_path
        return cls(folders.user_config_path, folders.user_state_path, runtime, home, ssh_config)

    def expand_home(self, path: str) -> str:
        if path == "~" or path.startswith("~/"):
            return f"{self.home}{path[1:]}"
        return os.path.expanduser(path)
