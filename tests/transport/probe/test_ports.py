"""The rows are written from the formats' descriptions."""

from vaulterm.transport.probe.queries.port_table import MAX_SOCKETS, parse_port_table
from vaulterm.transport.probe.script_client import ProbeRecord, ProbeRecords

ANY, ANY6, LOOPBACK = "00000000", "0" * 32, "0100007F"


def table(kind, *rows):
    return parse_port_table(
        "web", ProbeRecords([ProbeRecord("uid", "1000"), ProbeRecord(kind, "\n".join(rows))])
    )


def row(address, uid):
    return f"  0: {address}:0050 {ANY}:0000 0A 00000000:00000000 00:00000000 00000000 {uid} 0 77 1"


def test_the_closest_address_gets_the_connection():
    found = table("listening", row(LOOPBACK, 1), row(ANY, 2), row(ANY6, 3), "noise")
    addresses = ("127.0.0.1", "127.0.0.2", "::1", "localhost")
    assert [found.owners(each, 80) for each in addresses] == [{1}, {2}, {3}, {1, 3}]
    assert found.owners("localhost", 81) == set()


def test_lsof():
    found = table("lsof", "p7", "u501", "f4", "n*:80", "n[::1]:81", "p8", "n*:82")
    assert found.sockets == (("::", 80, 501), ("::1", 81, 501))


def test_a_table_that_is_absent_or_too_long_tells_nothing():
    assert table("other") is table("listening", *[row(ANY, 1)] * (MAX_SOCKETS + 1)) is None
