"""Bytes from a terminal, decoded as if silence followed them."""

from vaulterm.terminal.input.decode import InputDecoder


def decode(*reads):
    decoder = InputDecoder()
    events = [event for data in reads for event in decoder.feed(data)]
    while decoder.timeout is not None:
        events += decoder.flush()
    return events
