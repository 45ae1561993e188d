import subprocess
import sys

from tests.support.app import ROOT

PROGRAM = """
import logging, pathlib, sys
from vaulterm.base.log import start_log
start_log(pathlib.Path(sys.argv[1]))
logging.getLogger("asyncssh").warning(sys.argv[2])
try:
    int(sys.argv[2])
except ValueError:
    logging.getLogger("vaulterm.transport").exception("A session failed")
"""


def test_the_log_names_the_place_of_an_error_and_nothing_that_it_quoted(tmp_path):
    log = tmp_path / "state" / "log"
    command = [sys.executable, "-c", PROGRAM, log, "hunter2"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True)
    assert "line 7" in log.read_text() and "ValueError" in log.read_text()
    assert "hunter2" not in log.read_text() + done.stderr
