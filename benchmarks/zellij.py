"""`ssh` inside zellij as a further peer, if zellij is on the PATH."""

import itertools
import json
import shutil
import subprocess

from benchmarks.clients import Client, ssh_command
from benchmarks.stage import Stage
from benchmarks.workloads import SCROLLBACK

CONFIG = f"""\
scroll_buffer_size {SCROLLBACK}
pane_frames false
show_startup_tips false
show_release_notes false
session_serialization false
on_force_close "quit"
"""
LAYOUT = """\
layout {{
    pane command={command} {{ args {arguments}; }}
    pane size=1 borderless=true {{ plugin location="compact-bar"; }}
}}
"""


class Zellij(Client):
    """One pane and a one-line bar, as tmux has."""

    NAME = "ssh in zellij"
    _sessions = itertools.count()

    def __init__(self, stage: Stage) -> None:
        command, *arguments = map(json.dumps, [*ssh_command(stage), "web"])
        config, layout = stage.home / "zellij.kdl", stage.home / "zellij-layout.kdl"
        config.write_text(CONFIG)
        layout.write_text(LAYOUT.format(command=command, arguments=" ".join(arguments)))
        self._session = f"bench{next(self._sessions)}"
        self._folders = {"ZELLIJ_SOCKET_DIR": str(stage.home / "z"), "TMPDIR": str(stage.home)}
        options = ["--config", str(config), "--new-session-with-layout", str(layout)]
        super().__init__(stage, ["zellij", *options, "--session", self._session], **self._folders)

    def __exit__(self, *_: object) -> None:
        environ = self.stage.environ | self._folders
        subprocess.run(["zellij", "kill-session", self._session], env=environ, capture_output=True)
        super().__exit__()


IF_INSTALLED = [Zellij] if shutil.which("zellij") else []
