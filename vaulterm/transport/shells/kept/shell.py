"""A kept shell, seen through a channel on which keep.sh runs."""

import asyncio
import contextlib
import re
import secrets
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from vaulterm.base.text import clean
from vaulterm.transport.scripts import script_command
from vaulterm.transport.shells.backend import Ending
from vaulterm.transport.shells.channel import Channel
from vaulterm.transport.shells.kept.control import ControlReader, Notice, Output, Reply
from vaulterm.transport.shells.kept.keys import input_commands
from vaulterm.transport.shells.kept.modes import UnreportedModes
from vaulterm.transport.shells.kept.snapshot import (
    read_snapshot,
    remember_commands,
    snapshot_commands,
)

START_SECONDS = 20.0
END_SECONDS = 2.0
# Output older than this is skipped and the screen is read afresh. So a stalled link never
# blocks the program, and a flood cannot queue up in front of Ctrl-C.
BEHIND_SECONDS = 1
MAX_EARLY_BYTES = 4 << 20
MAX_AWAITED_REPLIES = 1_000_000

_LOGIN_VARIABLES = ("SSH_AUTH_SOCK", "SSH_CLIENT", "SSH_CONNECTION", "DISPLAY", "KRB5CCNAME")
_STATE = (
    "'#{pane_id} #{pane_pid} #{pane_dead} #{pane_dead_status}/#{pane_dead_signal} #{window_name}'"
)
_STATE_REPLY = re.compile(
    rb"(?P<pane>%[0-9]{1,9}) (?P<pid>[0-9]{1,9}) (?P<dead>[01]) "
    rb"(?P<status>[0-9]{0,3})/(?P<signal>\w{0,9}) (?P<window>.*)"
)
# tmux answers the common queries itself, at once. A second answer, or a late one to a query
# that tmux ignored, would reach the program as typing. Only these have no such order to keep.
_PASSED_REPLIES = re.compile(rb"\x1b\[[IO]|\x1b\]7501;\?(?:\x07|\x1b\\)")
_REFUSALS = {
    b"missing": "tmux is not installed there",
    b"old": "its tmux is older than 3.2",
    b"gone": "",
}


class NotKept(Exception):
    """There is no kept shell to be had. The message, if any, says why."""


def new_name() -> str:
    return f"vt-{secrets.token_hex(8)}"


def is_name(text: str) -> bool:
    return bool(re.fullmatch(r"[\w-]{1,64}", text, re.ASCII))


def keep_command(name: str, size: tuple[int, int], variables: Iterable[str], command: str) -> str:
    names = " ".join([*_LOGIN_VARIABLES, *variables])
    return script_command("keep.sh", name, *map(str, size), names, command)


@dataclass(slots=True)
class _Awaited:
    count: int
    on_replies: Callable[[list[list[bytes]]], None] | None
    replies: list[list[bytes]] = field(default_factory=list)


class KeptShell:
    def __init__(
        self,
        size: tuple[int, int],
        on_start: Callable[[], None],
        on_output: Callable[[bytes], None],
        on_screen: Callable[[bytes], None],
    ) -> None:
        self.channel = Channel(lambda: None, self._received)
        self.pid: int | None = None
        self.resumed = False
        self._size = size
        self._on_start = on_start
        self._on_output = on_output
        self._on_screen = on_screen
        self._reader = ControlReader()
        self._modes = UnreportedModes()
        self._awaited: deque[_Awaited] = deque()
        self._pane = ""
        self._early = bytearray()
        self._attached = self._redrawing = self._ending = False
        self._refusal = "tmux did not start"
        self._exit: Ending | None = None

    @property
    def queued_bytes(self) -> int:
        return self.channel.queued_bytes

    def write(self, data: bytes) -> None:
        lines = [f"{command}\n" for command in input_commands(self._pane, data)]
        self._awaited.extend(_Awaited(1, None) for _ in lines)
        self.channel.write("".join(lines).encode())

    def reply(self, data: bytes) -> None:
        self.write(b"".join(_PASSED_REPLIES.findall(data)))

    def resize(self, columns: int, rows: int) -> None:
        self._size = (columns, rows)
        self._run([f"refresh-client -C {columns},{rows}"])

    def set_reading(self, reading: bool) -> None:
        self.channel.set_reading(reading)

    async def wait(self) -> Ending:
        """Raises NotKept if it never started."""
        deadline = asyncio.get_running_loop().call_later(START_SECONDS, self._give_up_unless_heard)
        try:
            ending = await self.channel.wait()
        finally:
            deadline.cancel()
        if self._exit or ending.link_lost:
            return self._exit or ending
        if self.pid is None:
            raise NotKept(self._refusal)
        return Ending(problem="The kept session was ended, or was joined from somewhere else.")

    @property
    def finished(self) -> bool:
        return self._exit is not None

    async def end(self) -> None:
        self._ending = True
        if self._attached:
            self._run(["kill-session"])
        self.channel.set_reading(True)
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(END_SECONDS):
                await self.channel.wait()

    def _give_up_unless_heard(self) -> None:
        if not self._attached:
            self.channel.close()

    def _run(
        self, commands: list[str], on_replies: Callable[[list[list[bytes]]], None] | None = None
    ) -> None:
        if len(self._awaited) > MAX_AWAITED_REPLIES:
            self.channel.close()
        self._awaited.append(_Awaited(len(commands), on_replies))
        self.channel.write(" ; ".join(commands).encode() + b"\n")

    def _received(self, data: bytes) -> None:
        output = bytearray()
        for message in self._reader.feed(data):
            if self._ending and isinstance(message, Notice):
                self._noticed_while_ending(message)
            if self._ending:
                continue
            if isinstance(message, Output):
                if not self._pane or message.pane.decode() == self._pane:
                    output += message.data
                continue
            self._deliver(bytes(output))
            output.clear()
            if isinstance(message, Reply):
                self._replied(message)
            else:
                self._noticed(message)
        self._deliver(bytes(output))

    def _deliver(self, data: bytes) -> None:
        if not data or self._redrawing:
            return
        if self.pid is None:
            self._early += data[: MAX_EARLY_BYTES - len(self._early)]
            return
        if self._modes.follow(data):
            self._run(remember_commands(self._pane, self._modes))
        self._on_output(data)

    def _replied(self, reply: Reply) -> None:
        if not reply.ours or not self._awaited:
            if reply.failed and reply.lines:
                self._refusal = f"tmux said: {clean(reply.lines[0].decode(errors='replace'))}"
            return
        awaited = self._awaited[0]
        awaited.replies.append(reply.lines)
        # After an error tmux skips the rest of the line.
        if reply.failed or len(awaited.replies) == awaited.count:
            self._awaited.popleft()
            if awaited.on_replies:
                awaited.on_replies([] if reply.failed else awaited.replies)

    def _noticed(self, notice: Notice) -> None:
        match notice.name:
            case b"vaulterm-kept" if not self._attached:
                self.resumed = self._redrawing = notice.text == b"resumed"
                self._refusal = _REFUSALS.get(notice.text, self._refusal)
            case b"%session-changed" if not self._attached:
                self._attached = True
                self.resize(*self._size)
                self._run([f"refresh-client -f pause-after={BEHIND_SECONDS}"])
                self._run([f"display-message -p {_STATE}"], self._found_pane)
            case b"%window-renamed" if self._pane and notice.text.endswith(b" ended"):
                self._ask_about_life()
            case b"%subscription-changed" if self._pane and notice.text.endswith(b": 1"):
                self._ask_about_life()
            case b"%exit":
                self.channel.close()
            case b"%pause" if self._pane:
                self._redraw(f"refresh-client -A '{self._pane}:continue'")

    def _noticed_while_ending(self, notice: Notice) -> None:
        if notice.name == b"%session-changed":
            self._run(["kill-session"])
        elif notice.name == b"%exit":
            self.channel.close()

    def _found_pane(self, replies: list[list[bytes]]) -> None:
        if not (state := _read_state(replies)):
            self.channel.close()
            return
        self._pane, self.pid = state["pane"].decode(), int(state["pid"])
        self._run(["refresh-client -B 'dead::#{pane_dead}'"])
        self._on_start()
        if self.resumed:
            self._redraw()
        else:
            self._deliver(bytes(self._early))
            self._early.clear()
        self._ask_about_life()

    def _ask_about_life(self) -> None:
        self._run([f"display-message -p -t {self._pane} {_STATE}"], self._check_life)

    def _check_life(self, replies: list[list[bytes]]) -> None:
        state = _read_state(replies)
        if not state or state["dead"] != b"1" or self._exit:
            return
        if state["window"] != b"ended":
            # tmux can miss a child's exit. Another's makes it look again, and run the hook.
            self._run(["run-shell -b true"])
            return
        by_signal = 128 + int(state["signal"]) if state["signal"].isdigit() else None
        self._exit = Ending(int(state["status"]) if state["status"] else by_signal)
        if self._exit.exit_code:  # tmux drops a dying program's last output, which may say why
            self._redraw()
        self._run(["kill-session"])

    def _redraw(self, *first: str) -> None:
        """Output that comes before the snapshot is in it; what comes after is not."""
        self._redrawing = True

        def redrawn(replies: list[list[bytes]]) -> None:
            self._redrawing = False
            if replies:
                snapshot = read_snapshot(replies[len(first) :])
                self._modes = snapshot.modes
                self._on_screen(snapshot.screen)
                self._deliver(snapshot.signals)

        self._run([*first, *snapshot_commands(self._pane)], redrawn)


def _read_state(replies: list[list[bytes]]) -> re.Match[bytes] | None:
    return _STATE_REPLY.fullmatch(b"".join(replies[0])) if replies else None
