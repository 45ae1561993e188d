import shlex

import pytest

from vaulterm.smart.events import Process
from vaulterm.smart.programs.catalog import Catalog
from vaulterm.transport.probe.process_trees import is_interactive_shell


@pytest.mark.parametrize(
    ("line", "runs"),
    [
        ("fish -C 'set x 1'", None),
        ("fish -lC 'set x 1'", None),
        ("fish '-Ccd src'", None),
        ("fish --init-command 'set x 1' --features qmark-noglob -d reader", None),
        ("fish -C 'set x 1' deploy.fish", "deploy.fish"),
        ("fish -cmake", "make"),
        ("fish --command=make", "make"),
        ("bash -l --init-file rc -o vi +O extglob", None),
        ("bash -euo pipefail", None),
        ("bash -s one two", None),
        ("bash -C deploy.sh", "deploy.sh"),
        ("bash -f deploy.sh", "deploy.sh"),
        ("bash -o vi -lc make", "make"),
        ("bash -- deploy.sh", "deploy.sh"),
        ("zsh --emulate sh +o nomatch -oautocd", None),
        ("zsh -d deploy.zsh", "deploy.zsh"),
        ("mksh -o vi -l", None),
        ("nu --config c.nu -e 'cd src'", None),
        ("xonsh --rc rc.xsh", None),
    ],
)
def test_an_options_value_is_not_taken_for_a_script(line, runs):
    process = Process(2, 1, tuple(shlex.split(line)))
    program = Catalog().namer.from_processes([process])
    assert is_interactive_shell(process) == (runs is None)
    assert program.name == (runs or process.argv[0])
