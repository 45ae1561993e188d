"""Waiting on a condition, with a failure that says what never happened."""

import asyncio
import time

PATIENCE = 20.0


def _give_up(condition, describe):
    code = condition.__code__
    detail = f"\n{describe()}" if describe else ""
    raise AssertionError(f"never true: {code.co_filename}:{code.co_firstlineno}{detail}")


def wait_for(condition, describe=None, timeout=PATIENCE):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        if time.monotonic() > deadline:
            _give_up(condition, describe)
        time.sleep(0.03)
    return result


async def until(condition, describe=None, timeout=PATIENCE):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        if time.monotonic() > deadline:
            _give_up(condition, describe)
        await asyncio.sleep(0.01)
    return result
