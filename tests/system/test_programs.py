import os

import psutil
import pytest

from vaulterm.system.processes.programs import run


async def test_input_output_errors_and_status():
    result = await run(["sh", "-c", "cat; echo no >&2; exit 3"], os.environ, seconds=30, stdin=b"a")
    assert (result.stdout, result.stderr, result.returncode) == (b"a", b"no\n", 3)


async def test_endless_output_is_cut_one_byte_past_the_limit():
    assert (await run(["yes"], os.environ, seconds=30, max_bytes=4)).stdout == b"y\ny\ny"


async def test_a_timeout_ends_the_program():
    with pytest.raises(TimeoutError):
        await run(["sleep", "600"], os.environ, seconds=0.1)
    assert "sleep" not in [child.name() for child in psutil.Process().children()]
