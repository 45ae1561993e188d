import asyncio
import threading

import pytest

from vaulterm.config.hosts import store
from vaulterm.config.yaml import file


@pytest.mark.parametrize("step", [(file, "read_file"), (store, "HostResolver")], ids=lambda s: s[1])
async def test_a_new_host_is_found_while_another_reading_is_halfway(load, paths, monkeypatch, step):
    hosts = load("hosts: {}")
    paths.hosts_file.write_text("hosts: {far: {address: 192.0.2.7}}")
    reached, go_on, real = threading.Event(), threading.Event(), getattr(*step)

    def held(*arguments):
        reached.set()
        go_on.wait()
        return real(*arguments)

    monkeypatch.setattr(*step, held)
    first = asyncio.create_task(hosts.resolve("far"))
    await asyncio.to_thread(reached.wait)
    second = asyncio.create_task(hosts.resolve("far"))
    await asyncio.sleep(0)
    go_on.set()
    assert [host.address for host in await asyncio.gather(first, second)] == ["192.0.2.7"] * 2
