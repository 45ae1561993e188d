"""Record real programs inside tmux: NAME.out is what each printed, NAME.txt what tmux showed."""

import shlex
import subprocess
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
SAMPLE = "".join(
    f'def item_{n}(value):\n\treturn "日本語 café {"long " * (n % 7 * 4)}" + value  # {n}\n'
    for n in range(60)
)
SESSIONS = {
    "vim": (
        "vim -u NONE -N -n -i NONE -c 'syntax on' -c 'set number' sample.py",
        ["C-f", "C-e", "C-e", "C-y", "5j", "dd", "Onew line", "Escape", ":vsplit", "Enter", "C-d"],
    ),
    "less": ("less sample.py", ["Space", "k", "k", "/item_4", "Enter", "j", "b"]),
    "htop": ("sh -c 'sleep 20 & exec htop -p $!'", ["F6", "Down"]),
}


def record(name, command, keys, folder):
    def tmux(*arguments):
        server = ["tmux", "-u", "-S", f"{folder}/{name}.socket", "-f", "/dev/null"]
        return subprocess.check_output([*server, *arguments], cwd=folder)

    environment = f"env -i PATH=/usr/bin:/bin HOME={folder} TERM=xterm-256color LANG=C.UTF-8"
    tmux("new-session", "-d", "-x80", "-y24", f"sleep 1; exec {environment} {command}")
    tmux("pipe-pane", f"cat > {shlex.quote(str(HERE / name))}.out")
    time.sleep(2)
    for key in keys:
        tmux("send-keys", key)
        time.sleep(0.2)
    (HERE / f"{name}.txt").write_bytes(tmux("capture-pane", "-p", ";", "pipe-pane"))
    tmux("kill-server")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "sample.py").write_text(SAMPLE, encoding="utf-8")
        for session, (line, presses) in SESSIONS.items():
            record(session, line, presses, scratch)
