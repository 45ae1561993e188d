import subprocess
import sys

RAISE_AND_START_A_SHELL = """
import asyncio, os
from vaulterm.system.limits import open_file_limit, raise_open_file_limit
from vaulterm.system.tty.pty import Pty

async def main():
    raise_open_file_limit()
    print(open_file_limit(), flush=True)
    show = lambda data: os.write(1, data)
    await Pty(["sh", "-c", "ulimit -Sn"], os.environ, None, (80, 24), show).exit_code()

asyncio.run(main())
"""


def test_the_limit_is_raised_for_us_and_not_for_the_users_shell():
    limited = ["sh", "-c", 'ulimit -Sn 256; exec "$@"', "sh"]
    output = subprocess.check_output([*limited, sys.executable, "-c", RAISE_AND_START_A_SHELL])
    ours, theirs = map(int, output.split())
    assert ours >= 1024
    assert theirs == 256
