"""One sshd, and a throwaway home folder from which both clients reach it."""

import compileall
import contextlib
import json
import os
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import vaulterm
from tests.support.hubs import end_hubs
from tests.support.proxy import FaultyProxy
from tests.support.sshd import Sshd

FIRST_PROMPT = "bench$"


@dataclass(frozen=True)
class Stage:
    sshd: Sshd
    home: Path
    port: int
    proxy: FaultyProxy | None = None

    @property
    def link(self) -> str:
        return f"at {self.proxy.delay * 2000:.0f} ms" if self.proxy else "on loopback"

    @property
    def environ(self) -> dict[str, str]:
        return {
            "PATH": os.environ["PATH"],
            "PYTHONPATH": str(Path(vaulterm.__file__).parent.parent),
            "HOME": str(self.home),
            "VAULTERM_HOME": str(self.home),
            "PYTHON_KEYRING_BACKEND": "keyring.backends.null.Keyring",
            "TERM": "xterm-256color",
            "COLORTERM": "truecolor",
            "LANG": "C.UTF-8",
        }

    def save_hosts(self, ports: dict[str, int], **values: object) -> None:
        login = {"address": "127.0.0.1", "user": self.sshd.user, "keep_session": False, **values}
        login["identity_file"] = str(self.sshd.key_file)
        lines = [f"  {name}: {json.dumps(login | {'port': port})}" for name, port in ports.items()]
        (self.home / "hosts.yaml").write_text("\n".join(["hosts:", *lines, ""]))


@contextlib.contextmanager
def staged(engine: str = "auto", delay_ms: float = 0) -> Iterator[Stage]:
    """The host is saved as `web`. The delay is added to each round trip."""
    compileall.compile_dir(Path(vaulterm.__file__).parent, quiet=1)  # as an installer does
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="vt-bench-")))
        sshd = stack.enter_context(Sshd(folder))
        (sshd.home / ".bash_profile").write_text(f"PS1='{FIRST_PROMPT} '\nunset HISTFILE\n")
        proxy = None
        if delay_ms:
            proxy = stack.enter_context(FaultyProxy(sshd.port, delay=delay_ms / 2000))
        stage = Stage(sshd, folder / "home", (proxy or sshd).port, proxy)
        stack.callback(end_hubs, stage.home)
        (stage.home / ".ssh").mkdir(parents=True)
        (stage.home / ".ssh/known_hosts").write_text(sshd.known_hosts_line + "\n")
        (stage.home / "settings.yaml").write_text(f"engine: {engine}\n")
        stage.save_hosts({"web": stage.port})
        yield stage
