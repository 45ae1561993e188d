"""Whether this computer has a Kerberos ticket, with which OpenSSH could log in."""

import asyncio
import os
import shutil

from vaulterm.system import environment

KLIST_SECONDS = 5.0


async def has_ticket() -> bool:
    variables = environment.variables()
    if "KRB5_CLIENT_KTNAME" in variables:  # one is fetched when it is needed
        return True
    if not (klist := shutil.which("klist", path=variables.get("PATH"))):
        return "KRB5CCNAME" in variables or os.path.exists("/etc/krb5.conf")  # noqa: ASYNC240
    nothing = asyncio.subprocess.DEVNULL
    process = await asyncio.create_subprocess_exec(
        klist, "-s", stdin=nothing, stdout=nothing, stderr=nothing, env=variables
    )
    try:
        async with asyncio.timeout(KLIST_SECONDS):
            return await process.wait() == 0
    except TimeoutError:
        process.kill()
        await process.wait()
        return False
