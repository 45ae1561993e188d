import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from vaulterm.config.files import update_file, write_atomically
from vaulterm.config.models import ConfigError

NOBODY = 65534
WRITER = """
import os, resource, signal, sys
from pathlib import Path
from vaulterm.config.files import ConfigError, write_atomically
{fault}
try:
    write_atomically(Path(sys.argv[1]), "new " * 10_000)
except ConfigError as error:
    print(error)
"""


@pytest.fixture
def file():
    # Not tmp_path, which another user cannot enter.
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "hosts.yaml")
        path.write_text("old")
        yield path


def write_with(fault, path):
    command = [sys.executable, "-c", WRITER.format(fault=fault), path]
    return subprocess.run(command, capture_output=True, text=True)


def is_untouched(file):
    return file.read_text() == "old" and list(file.parent.iterdir()) == [file]


def test_a_symlink_and_the_mode_survive(file, tmp_path):
    file.chmod(0o664)
    link = tmp_path / "link"
    link.symlink_to(file)
    write_atomically(link, "new")
    assert link.is_symlink()
    assert (file.read_text(), file.stat().st_mode & 0o777) == ("new", 0o664)


def test_an_edit_made_during_a_save_is_not_lost(file):
    def append(old):
        if old == b"old":
            file.write_text("old, by hand")
        return old + b", saved"

    update_file(file, append)
    assert file.read_text() == "old, by hand, saved"


def test_a_file_that_never_holds_still_is_an_error(file):
    def race(old):
        file.write_bytes(old + b"!")
        return b"ours"

    with pytest.raises(ConfigError, match="keeps changing"):
        update_file(file, race)
    assert file.read_text().startswith("old!")


@pytest.mark.parametrize(
    ("fault", "killer"),
    [
        ("os.replace = lambda *_: os.kill(os.getpid(), signal.SIGKILL)", signal.SIGKILL),
        (
            "signal.signal(signal.SIGXFSZ, signal.SIG_DFL);"
            "resource.setrlimit(resource.RLIMIT_CORE, (0, 0));"
            "resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))",
            signal.SIGXFSZ,
        ),
    ],
    ids=["before-the-rename", "halfway-through-writing"],
)
def test_a_killed_writer_leaves_the_file_whole_and_the_next_one_tidies_up(file, fault, killer):
    assert write_with(fault, file).returncode == -killer
    assert (file.read_text(), len(list(file.parent.iterdir()))) == ("old", 2)
    write_atomically(file, "newer")
    assert (file.read_text(), list(file.parent.iterdir())) == ("newer", [file])


def test_a_write_that_runs_out_of_room_changes_nothing(file):
    """A size limit stands in for a full disk, which only root could mount."""
    result = write_with("resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))", file)
    assert result.stdout == f"Cannot save {file}: File too large. Nothing was changed.\n"
    assert is_untouched(file)


@pytest.mark.parametrize(
    ("folder_mode", "file_mode", "cause"),
    [(0o555, 0o666, "Permission denied"), (0o777, 0o444, "the file is read-only")],
)
def test_a_read_only_folder_or_file_is_respected(file, folder_mode, file_mode, cause):
    file.chmod(file_mode)
    file.parent.chmod(folder_mode)
    result = write_with(f"os.setuid({NOBODY})" if os.getuid() == 0 else "", file)
    assert result.stdout == f"Cannot save {file}: {cause}. Nothing was changed.\n"
    assert is_untouched(file)
