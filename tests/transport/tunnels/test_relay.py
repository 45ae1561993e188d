import asyncio
import types

from vaulterm.transport.tunnels import relay
from vaulterm.transport.tunnels.relay import Downlink, Uplink


def test_windows_shrink_among_busy_streams_and_grow_again(monkeypatch):
    now = 100.0
    monkeypatch.setattr(relay, "time", types.SimpleNamespace(monotonic=lambda: now))
    downlink, streams = Downlink(), [object() for _ in range(200)]
    windows = [downlink.window_for(stream) for stream in streams]
    assert (windows[0], windows[-1]) == (relay.FULL_WINDOW, relay.SMALLEST_WINDOW)
    now += relay.BUSY_SECONDS * 1.1
    assert downlink.window_for(streams[0]) == relay.SMALLEST_WINDOW
    now += relay.BUSY_SECONDS * 1.1
    assert downlink.window_for(streams[0]) == relay.FULL_WINDOW


async def test_senders_take_turns_and_wait_for_a_full_transport():
    uplink, sent = Uplink(), []
    uplink.pause()
    for name in "abc":
        uplink.queue(lambda name=name: (sent.append(name), uplink.spend(relay.BYTES_PER_TURN)))
    await asyncio.sleep(0)
    assert (sent, uplink.free) == ([], False)
    uplink.resume()
    for count in (1, 2, 3):
        await asyncio.sleep(0)
        assert sent == list("abc"[:count])
    await asyncio.sleep(0)
    assert uplink.free
