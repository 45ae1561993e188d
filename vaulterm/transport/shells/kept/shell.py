"""A kept shell, seen through a channel on which keep.sh runs."""

import asyncio
import contextlib
from collections.abc import Callable

from vaulterm.base.patterns import regex
from vaulterm.base.text import clean
from vaulterm.base.timer import Timer
from vaulterm.smart.events import ProcessesUnknown, ProcessReport
from vaulterm.transport.machines.machine import ShellExit
from vaulterm.transport.machines.ssh_pipes import why_no_commands
from vaulterm.transport.machines.ssh_terminal import TerminalChannel
from vaulterm.transport.scripts import script_with_arguments, sh_command
from vaulterm.transport.session import Redraw
from vaulterm.transport.shells.kept.commands import (
    PendingCommands,
    TmuxReplyLines,
    input_commands,
    input_commands_with_pastes,
    tmux_quote,
)
from vaulterm.transport.shells.kept.control import (
    ControlReader,
    ScriptStatus,
    TmuxNotification,
    TmuxOutput,
    TmuxReply,
)
from vaulterm.transport.shells.kept.graphics_replies import GraphicsReplies
from vaulterm.transport.shells.kept.pixels import set_pixels_command
from vaulterm.transport.shells.kept.sessions import KeptIdentity, NotKept
from vaulterm.transport.shells.kept.sync import OutputSync
from vaulterm.transport.ssh.adapter import asyncssh

GREETING_SECONDS = 0.5  # for keep.sh's first word, before the server is tested with a command
SLOW_GREETING_SECONDS = 10.0  # a further wait for that word, if the test finds no fault
END_SECONDS = 2.0
RESIZE_SECONDS = 0.3  # tmux puts a resize off for a quarter of a second at most
MIN_HISTORY_ROWS = 2_000
MAX_HISTORY_ROWS = 100_000

_JOINED = regex(rb"(%[0-9]{1,9}) ([0-9]{1,9})")
_DEAD_FORMAT = "#{pane_dead} #{pane_dead_status}/#{pane_dead_signal}"
_EXIT_FORMAT = f"'{_DEAD_FORMAT} #{{window_name}}'"
_DEAD = regex(rb"1 (?P<status>[0-9]{0,3})/(?P<signal>\w{0,9}) (?P<window>.*)")
# tmux answers the common queries itself, at once. A second answer, or a late one to a query
# that tmux ignored, would reach the program as typing. So only these replies are passed on.
_PASSED_REPLIES = regex(
    rb"\x1b\[[IO]|\x1b\](?:7501;\?|52;[cp];)(?:\x07|\x1b\\)"
    # Mouse events and key releases also come this way, and are not answers to queries.
    rb"|\x1b\[(?:<?\d+;\d+;\d+[Mm]|M[\x20-\xff]{3,6}|[\d:]+;\d+:3[u~A-Z])"
)
# After these words of keep.sh, the session is known not to be there.
_NO_SESSION_REASONS = {
    b"gone": "",
    b"missing": "tmux is not installed there",
    b"old": "its tmux is older than 3.2",
    b"failed": "tmux said: {}",
}
_OTHER_REFUSALS = {b"trouble": "{}", b"": "the server did not run sh"}


class KeptShell:
    """One join of a kept session: a Terminal whose bytes go through tmux's control mode."""

    connection: asyncssh.SSHClientConnection  # that the channel was opened on

    def __init__(
        self,
        identity: KeptIdentity,
        size: tuple[int, ...],
        on_start: Callable[[], None],
        on_output: Callable[[bytes], None],
        on_screen: Callable[[Redraw], None],
        show_notice: Callable[[str], None],
    ) -> None:
        self.channel = TerminalChannel(lambda: None, self.data_received)
        self.pid: int | None = None
        self.resumed = False
        self.is_gone = False  # the server has said that the session is not there
        self.is_ending = False  # tmux has been sent kill-server
        identity.joins += 1
        self._identity = identity
        self._token = f"{identity.viewer}.{identity.joins}"
        self._size = size
        self._on_start = on_start
        self._on_output = on_output
        self._on_screen = on_screen
        self._reader = ControlReader(self._token)
        self._commands = PendingCommands(self.channel)
        self._sync: OutputSync | None = None
        self._pane = ""
        self._started = False
        self._had_report = False
        self._last_status = ScriptStatus(b"", b"")
        self._diversion: str | None = None
        self._exit: ShellExit | None = None
        self._graphics_replies = GraphicsReplies(self._send_input, show_notice)
        self._pixels_timer = Timer(self._send_pixels)

    def command_line(self, scrollback: int, launch: str, container: str) -> str:
        """The line that joins the session. A missing one is started with `launch`, if given."""
        # tmux drops a tenth of a full history at a time, so it must hold more than the pane.
        history = max(MIN_HISTORY_ROWS, min(scrollback * 9 // 8, MAX_HISTORY_ROWS))
        launch = launch and f"{set_pixels_command(*self._size)}; {launch}"
        words = (self._identity.name, self._token, *self._size[:2], history, launch, container)
        script = script_with_arguments("keep.sh", *map(str, words))
        if self._identity.started or self._identity.joins > 1:
            script = f"{script_with_arguments('sessions.sh', 'kept_restore')}\n{script}"
        return sh_command(script)

    @property
    def queued_bytes(self) -> int:
        return self.channel.queued_bytes

    @property
    def paste_mode_unknown(self) -> bool:
        return bool(self._sync and self._sync.paste_mode_unknown)

    def write(self, data: bytes) -> None:
        self._send_input(data)
        if self._sync:
            self._sync.on_input(data)

    def reply(self, data: bytes) -> None:
        self._send_input(b"".join(_PASSED_REPLIES.findall(data)))
        self._graphics_replies.replies_received(data)

    def resize(self, columns: int, rows: int, *pixels: int) -> None:
        if self._sync and self._size != (columns, rows, *pixels):
            self._size = (columns, rows, *pixels)
            self._send_size()
            self._pixels_timer.cancel()
            self._pixels_timer.schedule(RESIZE_SECONDS)
            self._sync.on_resize()

    def process_report_received(self, report: ProcessReport | ProcessesUnknown) -> None:
        """If a resumed shell turns out to have no probe, ask tmux whether a command runs."""
        is_first, self._had_report = not self._had_report, True
        lacks_probe = is_first and isinstance(report, ProcessesUnknown)
        if lacks_probe and self.resumed and self._sync and not self.is_ending:
            self._sync.replay_command_start()

    def set_reading(self, reading: bool) -> None:
        self.channel.set_reading(reading)

    async def wait(self) -> ShellExit:
        """Wait for the end, however long the link is silent. Raises NotKept if it never started."""
        watchdog = asyncio.create_task(self._give_up_if_diverted())
        try:
            ending = await self.channel.wait()
        finally:
            watchdog.cancel()
            self._stop_sending()
        word = self._last_status.word
        detail = clean(self._last_status.detail.decode(errors="replace"))
        if self._exit and self.is_ending:
            return self._exit
        if ending.link_lost and not self.is_gone:
            return ending
        viewer = detail.partition(".")[0]
        if word == b"left" and viewer == self._identity.viewer and detail != self._token:
            return ShellExit(link_lost=True)  # displaced by its own join, which a stall had delayed
        if not self._started:
            reason = (_NO_SESSION_REASONS | _OTHER_REFUSALS).get(word, "tmux did not start")
            raise NotKept(
                self._diversion or reason.format(detail),
                lacks_tmux=word in (b"missing", b"old"),
                lacks_sh=not word,
            )
        if self.is_gone:
            return ShellExit(problem="The kept session was ended on the server.")
        if word == b"left":
            return ShellExit(problem="Another computer has attached this kept session.")
        return ShellExit(problem="The server closed the channel to the kept session.")

    async def _give_up_if_diverted(self) -> None:
        """Close the channel if something else runs in place of keep.sh, since it may never end."""
        await asyncio.sleep(GREETING_SECONDS + (self.channel.round_trip or 0))
        if self._last_status.word:
            return
        reason = await why_no_commands(self.connection)
        if not reason:
            await asyncio.sleep(SLOW_GREETING_SECONDS)
            if self._last_status.word:
                return
            with contextlib.suppress(asyncssh.Error, OSError):  # any answer shows a live link
                (await self.connection.create_process("true")).close()
            await asyncio.sleep(END_SECONDS)
        if not self._last_status.word:
            self._diversion = reason
            self.channel.close()

    async def end(self) -> None:
        """End the kept session. `is_gone` then tells whether the server has confirmed it."""
        self._kill_server()
        self.channel.set_reading(True)
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(END_SECONDS):
                await self.channel.wait()

    def _kill_server(self) -> None:
        self._stop_sending()
        self.is_ending = True
        self.channel.write(b"kill-server\n")

    def _stop_sending(self) -> None:
        self._commands.close()
        self._graphics_replies.close()
        self._pixels_timer.cancel()
        if self._sync:
            self._sync.close()

    def _send_input(self, data: bytes) -> None:
        commands = input_commands_with_pastes if self.paste_mode_unknown else input_commands
        self._commands.run_each(commands(self._pane, data))

    def _send_size(self) -> None:
        self._commands.run(["refresh-client -C {},{}".format(*self._size)])

    def _send_pixels(self) -> None:
        line = f"{set_pixels_command(*self._size)} <#{{pane_tty}}"
        self._commands.run([f"run-shell -b -t {self._pane} {tmux_quote(line.encode())}"])

    def data_received(self, data: bytes) -> None:
        self._commands.data_received()
        output = bytearray()
        for message in self._reader.feed(data):
            if isinstance(message, TmuxOutput):
                if message.pane.decode() == self._pane:
                    output += message.data
                continue
            self._deliver(bytes(output))
            output.clear()
            if isinstance(message, ScriptStatus):
                self._status_received(message)
            elif self.is_ending:
                continue
            elif isinstance(message, TmuxNotification):
                self._notification_received(message)
            elif message.is_requested:
                self._commands.reply_received(message)
            elif not self._sync:
                self._join_reply_received(message)
        self._deliver(bytes(output))

    def _deliver(self, data: bytes) -> None:
        if data and self._sync and not self.is_ending:
            self._graphics_replies.output_received(data)
            self._sync.output_received(data)

    def _status_received(self, status: ScriptStatus) -> None:
        self._last_status = status
        if status.word in (b"fresh", b"resumed"):
            self.resumed = status.word == b"resumed"
        else:
            self.is_gone |= status.word in _NO_SESSION_REASONS
            self.channel.close()

    def _join_reply_received(self, reply: TmuxReply) -> None:
        if not (found := _JOINED.fullmatch(b"".join(reply.lines))):
            return
        self._pane, self.pid = found[1].decode(), int(found[2])
        self._sync = OutputSync(
            self._pane, self._commands, self._identity.backlog, self._on_output, self._show_screen
        )
        self._send_size()
        self._commands.run([f"refresh-client -B 'dead::{_DEAD_FORMAT}'"])
        if self.resumed:
            self._pixels_timer.schedule(RESIZE_SECONDS)
            self._sync.catch_up()
        else:
            self._announce_start()
        self._ask_if_exited()

    def _announce_start(self) -> None:
        if not self._started:
            self._started = True
            self._on_start()

    def _show_screen(self, redraw: Redraw) -> None:
        self._announce_start()  # a resumed shell counts as connected once its screen is back
        self._on_screen(redraw)

    def _notification_received(self, notice: TmuxNotification) -> None:
        if not self._sync:
            return
        match notice.name:
            case b"%window-renamed" if notice.text.endswith(b" ended"):
                self._ask_if_exited()
            case b"%subscription-changed" if b": 1 " in notice.text:
                self._ask_if_exited()
            case b"%pause":
                self._sync.skip_flood()

    def _ask_if_exited(self) -> None:
        question = f"display-message -p -t {self._pane} {_EXIT_FORMAT}"
        self._commands.run([question], self._exit_reply_received)

    def _exit_reply_received(self, replies: TmuxReplyLines) -> None:
        dead = _DEAD.fullmatch(b"".join(replies[0])) if replies else None
        if not dead or self._exit or not self._sync:
            return
        # The hook cannot rename the window if tmux's socket has been deleted.
        if not (dead["status"] or dead["signal"] or dead["window"] == b"ended"):
            # tmux can miss a child's exit. When another child exits it notices, and runs the hook.
            self._commands.run(["run-shell -b true"])
            return
        by_signal = 128 + int(dead["signal"]) if dead["signal"].isdigit() else None
        self._exit = ShellExit(int(dead["status"]) if dead["status"] else by_signal)
        self._sync.catch_up(then=self._kill_server)  # tmux drops a dying program's last output
