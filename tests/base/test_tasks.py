import asyncio
import contextlib

import pytest

from vaulterm.base.tasks import TaskOwner


async def fail():
    raise ValueError("no")


async def test_a_failure_is_reported_and_the_others_run_on():
    errors = []
    tasks = TaskOwner(errors.append)
    other = tasks.start(asyncio.Event().wait())
    await asyncio.wait([tasks.start(fail())])
    assert [str(each) for each in errors] == ["no"]
    assert len(tasks) == 1
    await tasks.close()
    assert other.cancelled()
    assert not tasks


async def test_a_failure_is_logged_unless_it_is_left_to_the_caller(caplog):
    with pytest.raises(ValueError, match="no"):
        await TaskOwner(on_error=None).start(fail())
    assert not caplog.records
    await asyncio.wait([TaskOwner().start(fail())])
    assert caplog.messages == ["A background task failed"]


async def test_closing_does_not_interrupt_the_cleanup_of_a_cancelled_task():
    tasks, cleaning, may_finish, cleaned = TaskOwner(), asyncio.Event(), asyncio.Event(), []

    async def work():
        try:
            tasks.cancel()
            await asyncio.Event().wait()
        finally:
            cleaning.set()
            await may_finish.wait()
            cleaned.append(True)

    tasks.start(work())
    await cleaning.wait()
    asyncio.get_running_loop().call_soon(may_finish.set)
    await tasks.close()
    assert cleaned


async def test_waiting_cancels_nothing_and_grace_lets_a_task_finish():
    tasks, go = TaskOwner(), asyncio.Event()
    task = tasks.start(go.wait())
    await tasks.wait(0.01)
    assert not task.done()
    go.set()
    await tasks.close(grace=30)
    assert task.result() is True


async def test_closing_ends_a_task_whose_timeout_fires_at_that_moment():
    async def poll():
        while True:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(0.001):
                    await asyncio.Event().wait()

    tasks = TaskOwner()
    task = tasks.start(poll())
    while not task.cancelling():
        await asyncio.sleep(0)
    async with asyncio.timeout(20):
        await tasks.close()
    assert task.cancelled()
