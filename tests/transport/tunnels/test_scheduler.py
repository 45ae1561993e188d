import asyncio
import types
from functools import partial

from vaulterm.transport.tunnels import scheduler
from vaulterm.transport.tunnels.scheduler import Downlink, Uplink


def test_windows_shrink_among_busy_streams_and_grow_again(monkeypatch):
    now = 100.0
    monkeypatch.setattr(scheduler, "time", types.SimpleNamespace(monotonic=lambda: now))
    downlink, streams = Downlink(), [object() for _ in range(200)]
    windows = [downlink.window_for(stream) for stream in streams]
    assert (windows[0], windows[-1]) == (scheduler.FULL_WINDOW, scheduler.MIN_WINDOW_BYTES)
    now += scheduler.BUSY_SECONDS * 1.1
    assert downlink.window_for(streams[0]) == scheduler.MIN_WINDOW_BYTES
    now += scheduler.BUSY_SECONDS * 1.1
    assert downlink.window_for(streams[0]) == scheduler.FULL_WINDOW


async def test_senders_take_turns_and_wait_for_a_full_transport():
    uplink, sent = Uplink(), []

    def send(name):
        sent.append(name)
        uplink.count_sent(scheduler.BYTES_PER_TURN)

    uplink.pause()
    for name in "abc":
        uplink.queue(partial(send, name))
    await asyncio.sleep(0)
    assert (sent, uplink.is_free) == ([], False)
    uplink.resume()
    for count in (1, 2, 3):
        await asyncio.sleep(0)
        assert sent == list("abc"[:count])
    await asyncio.sleep(0)
    assert uplink.is_free
