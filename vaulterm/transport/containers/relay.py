"""Our end of a running container-relay.sh, and of the connections that it carries."""

import asyncio
import itertools
import secrets
import time
from collections.abc import Callable
from typing import Any

from vaulterm.base.parsing import StreamSplitter
from vaulterm.base.patterns import regex
from vaulterm.config.hosts.targets import join_port
from vaulterm.smart.events import ListeningSocket
from vaulterm.transport.errors import MachineError
from vaulterm.transport.machines.command import Pipes
from vaulterm.transport.probe.sources.sockets import proc_address
from vaulterm.transport.scripts import escaped_for_printf, remote_script, shell_join

MAX_LINE_BYTES = 1024  # of data that goes on its request's line
MAX_CHUNK_BYTES = 256 << 10  # one chunk is in flight at a time
MAX_FRAME_BYTES = 128 << 10
MAX_UNREAD_BYTES = 32 << 20  # may still be in flight when a connection's reader pauses
MAX_LISTENERS = 4096
LISTENERS_SECONDS = 2.0
FIRST_DATA_SECONDS = 0.02  # how long an opening waits for data to take along

_ANSWER = regex(rb"([a-z]+) ([0-9]{1,18}) ?(.*)")
_PIDS = regex(rb"([1-9][0-9]{0,8}) ([1-9][0-9]{0,8})")
_LISTENER = regex(rb"([0-9A-F]{8}|[0-9A-F]{32}):([0-9A-F]{4})")
# dash can neither read one byte nor ask whether there are more.
_IN_ASH_OR_BASH = """shell=bash
echo x | read -r -d "" -n 1 _ 2>/dev/null && shell=sh
command -v $shell >/dev/null || exit
exec $shell -c 'eval "$VAULTERM_RELAY"' vaulterm-relay """


class RelayStream(asyncio.Transport):
    """One connection, as its protocol sees it. Its first data goes with the request to open it."""

    def __init__(
        self, relay: "RelayScript", number: int, to: ListeningSocket, protocol: Any
    ) -> None:
        super().__init__()
        self._relay = relay
        self._number = number
        self._to = to
        self._protocol = protocol
        # Process ids inside. The connector has the socket; killing the holder ends its input.
        self._holder = self._connector = 0
        self._unsent, self._unread = bytearray(), bytearray()
        self._open_sent = self._awaits_answer = self._writer_paused = False
        self._eof_wanted = self._eof_sent = False  # towards the server
        self._eof_received = self._eof_delivered = False  # from the server
        self._closing = self._lost = False
        self._reading = True
        asyncio.get_running_loop().call_later(FIRST_DATA_SECONDS, self._open)

    def is_closing(self) -> bool:
        return self._closing

    def write(self, data: bytes | bytearray | memoryview) -> None:
        if not (self._closing or self._eof_wanted):
            self._unsent += data
            self._send()

    def write_eof(self) -> None:
        self._eof_wanted = True
        self._send()

    def close(self) -> None:
        self._closing = True
        self.write_eof()

    def abort(self) -> None:
        self.terminate(None, kill=True)

    def pause_reading(self) -> None:
        self._reading = False
        self._signal("STOP", self._connector)

    def resume_reading(self) -> None:
        self._reading = True
        self._signal("CONT", self._connector)
        asyncio.get_running_loop().call_soon(self._deliver)

    def answer_received(self, word: bytes, value: bytes) -> None:
        if word == b"taken":
            self._awaits_answer = False
            self._send()
        elif word == b"broken":  # the server has gone, and what it had sent may still be coming
            self._unsent.clear()
            self._awaits_answer = False
            self._eof_wanted = True
            self._send()
            self._deliver()
        elif pids := _PIDS.fullmatch(value):
            self._holder, self._connector = map(int, pids.groups())
            self._awaits_answer = False
            if self._lost:
                self._end_processes(kill=True)
            elif not self._reading:
                self.pause_reading()
            self._send()

    def frame_received(self, data: bytes) -> None:
        self._eof_received = not data
        if not self._lost:
            self._unread += data
        if len(self._unread) > MAX_UNREAD_BYTES:
            self.terminate(ConnectionError("The relay did not pause."), kill=True)
        self._deliver()

    def terminate(self, error: Exception | None, *, kill: bool) -> None:
        if not self._lost:
            self._lost = self._closing = True
            if self._holder or not self._open_sent:
                self._end_processes(kill=kill)
            asyncio.get_running_loop().call_soon(self._protocol.connection_lost, error)

    def _end_processes(self, *, kill: bool) -> None:
        if not self._eof_sent:
            self._signal("KILL", self._holder)
        if kill:
            self._signal("KILL", self._connector)
        self._relay.streams.pop(self._number, None)

    def _deliver(self) -> None:
        if self._reading and self._unread and not self._lost:
            data, self._unread = bytes(self._unread), bytearray()
            self._protocol.data_received(data)
        if self._reading and self._eof_received and not (self._eof_delivered or self._lost):
            self._eof_delivered = True
            if not self._protocol.eof_received():
                self.close()
        if self._eof_delivered and self._eof_sent:
            self.terminate(None, kill=False)

    def _open(self) -> None:
        if self._open_sent or self._lost:
            return
        self._open_sent = True
        tail = b" " + self._take_unsent(MAX_LINE_BYTES) + b"\n"
        self._relay.send_request("open", self._number, *self._to, join_port(*self._to), tail=tail)

    def _take_unsent(self, size: int) -> bytes:
        """The escaped data for the next request. No more is sent until that is answered."""
        text = escaped_for_printf(bytes(self._unsent[:size]), b" \t\n")
        del self._unsent[:size]
        self._awaits_answer = True
        return text

    def _send(self) -> None:
        if self._lost:
            return
        self._open()
        if self._unsent and not self._awaits_answer:
            text = self._take_unsent(MAX_CHUNK_BYTES)
            tail = b" " + text + b"\n" if len(text) <= MAX_LINE_BYTES else b"\n" + text
            self._relay.send_request("data", self._number, self._holder, len(text), tail=tail)
        if self._eof_wanted and not self._awaits_answer:
            if not self._eof_sent:
                self._eof_sent = True
                self._signal("KILL", self._holder)
            if self._closing or self._eof_delivered:
                self.terminate(None, kill=not self._eof_delivered)
        if (full := len(self._unsent) > MAX_CHUNK_BYTES) != self._writer_paused:
            self._writer_paused = full
            (self._protocol.pause_writing if full else self._protocol.resume_writing)()

    def _signal(self, name: str, pid: int) -> None:
        if pid:
            self._relay.send_request("signal", self._number, name, pid)


class RelayScript:
    """The PipeListener of the script. `tool` is what it connects with; empty if it has nothing."""

    def __init__(self) -> None:
        token = secrets.token_hex(12)
        # The script goes in a variable, or `ps` would show it, and `pkill -f node` would match it.
        export = shell_join(["export", f"VAULTERM_RELAY={remote_script('container-relay.sh')}"])
        self.script = f"{export}\n{_IN_ASH_OR_BASH}{token}"
        self.tool = ""
        self.ready = asyncio.Event()  # also set on closing
        self.closed = asyncio.Event()
        self._token = token.encode()
        self._numbers = itertools.count(1)
        self.streams: dict[int, RelayStream] = {}
        self._frame = b""
        self._stderr = StreamSplitter(b"\n", MAX_LINE_BYTES)
        self._listeners: list[ListeningSocket] = []
        self._incoming_listeners: list[ListeningSocket] = []
        self._asked_at = self._listed_at = -LISTENERS_SECONDS
        self._listed = asyncio.Event()
        self._listed.set()
        self._pipes: Pipes | None = None

    async def listeners_on(self, port: int) -> list[str]:
        """The addresses on which that port is open. An empty answer is always fresh."""
        wanted_at = time.monotonic()
        while not self.closed.is_set():
            found = [each.address for each in self._listeners if each.port == port]
            if self._listed_at >= wanted_at - (LISTENERS_SECONDS if found else 0):
                return found
            if self._listed.is_set():
                self._listed.clear()
                self._asked_at = time.monotonic()
                self.send_request("listeners")
            await self._listed.wait()
        raise MachineError("The relay has ended.")

    def connect(self, factory: Callable[[], Any], address: str, port: int) -> None:
        """Connect to a port. A late refusal shows as a connection that closes at once."""
        if self.closed.is_set():
            raise MachineError("The relay has ended.")
        number = next(self._numbers)
        protocol = factory()
        self.streams[number] = RelayStream(self, number, ListeningSocket(address, port), protocol)
        protocol.connection_made(self.streams[number])

    def close(self) -> None:
        pipes, self._pipes = self._pipes, None
        for event in (self.closed, self.ready, self._listed):
            event.set()
        for stream in list(self.streams.values()):
            stream.terminate(ConnectionError("The relay has ended."), kill=False)
        if pipes:
            pipes.close()

    def pipes_opened(self, pipes: Pipes) -> None:
        self._pipes = pipes

    def pipes_closed(self, error: MachineError | None) -> None:
        self.close()

    def stdout_received(self, data: bytes) -> None:
        """Parse frames, which are described at the top of container-relay.sh."""
        *frames, self._frame = (self._frame + data).split(self._token)
        for frame in frames:
            rest, first, kind, number = frame[:-20], frame[-20:-19], frame[-19:-18], frame[-18:]
            if number.isdigit() and (stream := self.streams.get(int(number))):
                stream.frame_received({b"b": first, b"0": b"\0"}.get(kind, b"") + rest)
        if len(self._frame) > MAX_FRAME_BYTES:
            self._frame = b""
            self.close()

    def stderr_received(self, data: bytes) -> None:
        for answer in filter(None, map(_ANSWER.fullmatch, self._stderr.feed(data))):
            word, number, value = answer.groups()
            if word == b"ready":
                self.tool = value[:20].decode("ascii", "replace")
                self.ready.set()
            elif word == b"listed":
                self._listeners, self._incoming_listeners = self._incoming_listeners, []
                self._listed_at = self._asked_at
                self._listed.set()
            elif word == b"listener":
                rows = self._incoming_listeners
                if (row := _LISTENER.fullmatch(value)) and len(rows) < MAX_LISTENERS:
                    rows.append(ListeningSocket(proc_address(row[1].decode()), int(row[2], 16)))
            elif stream := self.streams.get(int(number)):
                stream.answer_received(word, value)

    def send_request(self, *words: object, tail: bytes = b"\n") -> None:
        if self._pipes:
            self._pipes.write(" ".join(map(str, words)).encode() + tail)
