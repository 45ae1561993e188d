"""A kept shell, seen through a channel on which keep.sh runs."""

import asyncio
import contextlib
import re
from collections.abc import Callable

from vaulterm.base.text import clean
from vaulterm.transport.session import Redraw
from vaulterm.transport.shells.backend import Ending, NotKept
from vaulterm.transport.shells.channel import Channel
from vaulterm.transport.shells.kept.backlog import Backlog
from vaulterm.transport.shells.kept.claim import is_other_join
from vaulterm.transport.shells.kept.commands import Commands, Replies
from vaulterm.transport.shells.kept.control import ControlReader, Notice, Output, Reply, Word
from vaulterm.transport.shells.kept.follower import Follower
from vaulterm.transport.shells.kept.keys import input_commands
from vaulterm.transport.shells.startup.diversion import why_no_commands
from vaulterm.transport.ssh.adapter import asyncssh

GREETING_SECONDS = 0.5
PATIENCE_SECONDS = 10.0
END_SECONDS = 2.0

_JOINED = re.compile(rb"(%[0-9]{1,9}) ([0-9]{1,9})")
_LIFE = "'#{pane_dead} #{pane_dead_status}/#{pane_dead_signal} #{window_name}'"
_DEAD = re.compile(rb"1 (?P<status>[0-9]{0,3})/(?P<signal>\w{0,9}) (?P<window>.*)")
# tmux answers the common queries itself, at once. A second answer, or a late one to a query
# that tmux ignored, would reach the program as typing. Only these have no such order to keep.
_PASSED_REPLIES = re.compile(rb"\x1b\[[IO]|\x1b\]7501;\?(?:\x07|\x1b\\)")
# After these words of keep.sh, the session is known not to be there.
_ABSENCES = {
    b"gone": "",
    b"missing": "tmux is not installed there",
    b"old": "its tmux is older than 3.2",
    b"failed": "tmux said: {}",
}
_OTHER_REFUSALS = {b"trouble": "{}", b"": "the server did not run sh"}


class KeptShell:
    """One join of a kept session: a Backend whose bytes go through tmux's control mode."""

    connection: asyncssh.SSHClientConnection  # that the channel was opened on

    def __init__(
        self,
        token: str,
        size: tuple[int, int],
        backlog: Backlog,
        on_start: Callable[[], None],
        on_output: Callable[[bytes], None],
        on_screen: Callable[[Redraw], None],
    ) -> None:
        self.channel = Channel(lambda: None, self.received)
        self.pid: int | None = None
        self.resumed = False
        self.gone = False  # the server has said so
        self.ending = False  # tmux has been told to end
        self._token = token
        self._size = size
        self._backlog = backlog
        self._on_start = on_start
        self._on_output = on_output
        self._on_screen = on_screen
        self._reader = ControlReader(token)
        self._commands = Commands(self.channel)
        self._follower: Follower | None = None
        self._pane = ""
        self._started = False
        self._last_word = Word(b"", b"")
        self._diversion: str | None = None
        self._exit: Ending | None = None

    @property
    def queued_bytes(self) -> int:
        return self.channel.queued_bytes

    def write(self, data: bytes) -> None:
        self._commands.run_each(input_commands(self._pane, data))
        if self._follower:
            self._follower.typed(data)

    def reply(self, data: bytes) -> None:
        passed = b"".join(_PASSED_REPLIES.findall(data))
        self._commands.run_each(input_commands(self._pane, passed))

    def resize(self, columns: int, rows: int) -> None:
        if self._follower and self._size != (columns, rows):
            self._size = (columns, rows)
            self._send_size()
            self._follower.resized()

    def set_reading(self, reading: bool) -> None:
        self.channel.set_reading(reading)

    async def wait(self) -> Ending:
        """A silent link says nothing of the session, so it is waited for. May raise NotKept."""
        watching = asyncio.create_task(self._give_up_if_diverted(self.connection))
        try:
            ending = await self.channel.wait()
        finally:
            watching.cancel()
            self._stop()
        word, detail = self._last_word.word, clean(self._last_word.detail.decode(errors="replace"))
        if self._exit and self.ending:
            return self._exit
        if ending.link_lost and not self.gone:
            return ending
        if word == b"left" and is_other_join(detail, self._token):  # which a stall had held up
            return Ending(link_lost=True)
        if not self._started:
            reason = (_ABSENCES | _OTHER_REFUSALS).get(word, "tmux did not start")
            raise NotKept(self._diversion or reason.format(detail))
        if self.gone:
            return Ending(problem="The kept session was ended on the server.")
        if word == b"left":
            return Ending(problem="Another computer has attached this kept session.")
        return Ending(problem="The server closed the channel to the kept session.")

    async def _give_up_if_diverted(self, connection: asyncssh.SSHClientConnection) -> None:
        """Something else may run in place of keep.sh, and never end."""
        await asyncio.sleep(GREETING_SECONDS + (self.channel.round_trip or 0))
        if self._last_word.word:
            return
        reason = await why_no_commands(connection)
        if not reason:
            await asyncio.sleep(PATIENCE_SECONDS)
            if self._last_word.word:
                return
            with contextlib.suppress(asyncssh.Error, OSError):  # any answer shows a live link
                (await connection.create_process("true")).close()
            await asyncio.sleep(END_SECONDS)
        if not self._last_word.word:
            self._diversion = reason
            self.channel.close()

    async def end(self) -> None:
        """`gone` then tells whether the server has confirmed it."""
        self._kill()
        self.channel.set_reading(True)
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(END_SECONDS):
                await self.channel.wait()

    def _kill(self) -> None:
        self._stop()
        self.ending = True
        self.channel.write(b"kill-server\n")

    def _stop(self) -> None:
        self._commands.close()
        if self._follower:
            self._follower.close()

    def _send_size(self) -> None:
        self._commands.run(["refresh-client -C {},{}".format(*self._size)])

    def received(self, data: bytes) -> None:
        self._commands.heard()
        output = bytearray()
        for message in self._reader.feed(data):
            if isinstance(message, Output):
                if message.pane.decode() == self._pane:
                    output += message.data
                continue
            self._deliver(bytes(output))
            output.clear()
            if isinstance(message, Word):
                self._told(message)
            elif self.ending:
                continue
            elif isinstance(message, Notice):
                self._noticed(message)
            elif message.ours:
                self._commands.replied(message)
            elif not self._follower:
                self._joined(message)
        self._deliver(bytes(output))

    def _deliver(self, data: bytes) -> None:
        if data and self._follower and not self.ending:
            self._follower.output(data)

    def _told(self, said: Word) -> None:
        self._last_word = said
        if said.word in (b"fresh", b"resumed"):
            self.resumed = said.word == b"resumed"
        else:
            self.gone |= said.word in _ABSENCES
            self.channel.close()

    def _joined(self, reply: Reply) -> None:
        if not (found := _JOINED.fullmatch(b"".join(reply.lines))):
            return
        self._pane, self.pid = found[1].decode(), int(found[2])
        self._follower = Follower(
            self._pane, self._commands, self._backlog, self._on_output, self._show
        )
        self._send_size()
        self._commands.run(["refresh-client -B 'dead::#{pane_dead}'"])
        if self.resumed:
            self._follower.catch_up()
        else:
            self._start()
        self._ask_about_life()

    def _start(self) -> None:
        if not self._started:
            self._started = True
            self._on_start()

    def _show(self, redraw: Redraw) -> None:
        self._start()  # a shell is back when its screen is, and its news follows at once
        self._on_screen(redraw)

    def _noticed(self, notice: Notice) -> None:
        if not self._follower:
            return
        match notice.name:
            case b"%window-renamed" if notice.text.endswith(b" ended"):
                self._ask_about_life()
            case b"%subscription-changed" if notice.text.endswith(b": 1"):
                self._ask_about_life()
            case b"%pause":
                self._follower.fell_behind()

    def _ask_about_life(self) -> None:
        self._commands.run([f"display-message -p -t {self._pane} {_LIFE}"], self._check_life)

    def _check_life(self, replies: Replies) -> None:
        dead = _DEAD.fullmatch(b"".join(replies[0])) if replies else None
        if not dead or self._exit or not self._follower:
            return
        if dead["window"] != b"ended":
            # tmux can miss a child's exit. Another's makes it look again, and run the hook.
            self._commands.run(["run-shell -b true"])
            return
        by_signal = 128 + int(dead["signal"]) if dead["signal"].isdigit() else None
        self._exit = Ending(int(dead["status"]) if dead["status"] else by_signal)
        self._follower.catch_up(then=self._kill)  # tmux drops a dying program's last output
