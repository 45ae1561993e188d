import subprocess
import sys

import pytest

from tests.support.engines import require_engine
from vaulterm.terminal.engines.loading import EngineUnavailable, load_engine

WITHOUT_PYGHOSTTY = "import sys; sys.modules['pyghostty'] = None\n"


def python(code):
    program = f"import sys\nfrom vaulterm.terminal.engines.loading import *\n{code}"
    return subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)


def test_auto_takes_ghostty_without_the_slow_imports():
    require_engine("ghostty")
    done = python("print(load_engine('auto'), {'cffi', 'pyghostty', 'pyte'} & set(sys.modules))")
    assert done.stdout == "ghostty set()\n"


def test_auto_falls_back_to_pyte():
    done = python(WITHOUT_PYGHOSTTY + "print(type(create_emulator('auto', 9, 3, 0)).__name__)")
    assert done.stdout == "PyteEmulator\n"


def test_asking_for_a_missing_engine_says_what_to_do():
    done = python(WITHOUT_PYGHOSTTY + "load_engine('ghostty')")
    assert "(pyghostty is not installed): set engine to auto or pyte." in done.stderr


def test_another_version_of_pyghostty_is_never_called(tmp_path):
    (tmp_path / "pyghostty.py").write_text('__version__ = "9.0.0"')
    done = python(f"sys.path.insert(0, {str(tmp_path)!r}); load_engine('ghostty')")
    assert "pyghostty is not version" in done.stderr


def test_unknown_engine():
    with pytest.raises(EngineUnavailable, match="no engine named 'xterm'"):
        load_engine("xterm")
