"""GNU screen. Its windows are its server's children, and `hardcopy` prints them into a pipe."""

from vaulterm.base.patterns import regex
from vaulterm.smart.events import Process
from vaulterm.transport.machines.machine import Machine
from vaulterm.transport.probe.multiplexers.base import (
    MAX_HISTORY_ROWS,
    MAX_PANES,
    ListedPane,
    Multiplexer,
    last_rows,
    pane_number,
)
from vaulterm.transport.probe.sources import parsing
from vaulterm.transport.probe.sources.via_script import ProcessSource

_ATTACHED = regex(r"(?im)^\t([0-9]{1,9})(\.\S*)\t.*\((?:multi, )?attached\)")
# hardcopy keeps only the low byte of each character. These restore box lines and menu pointers.
_RESTORED = {low: 0x2500 + low for low in range(0x1F) if low != 0x0A} | {0x1F: 0x2500}
_RESTORED |= {0xDC00 + low: low for low in range(0x80, 0x100)}
_POINTER = regex(r"(?m)^([ │]*)[o:](?= [0-9]+\. )")


class UserScreen(Multiplexer):
    """The user's GNU screen. The active window is read from our pane: `hardcopy` garbles text."""

    name = "screen"
    bytes_per_command = 128
    reads_active_pane = False

    def __init__(self, source: ProcessSource, client: Process, tty: str | None) -> None:
        super().__init__(source, client)
        self._tty = tty or ""
        self._screendir = ""
        self._server: int | None = None
        self._socket_name = ""
        self._numbers: dict[int, str] = {}  # of each window, by its first process
        self._active_window = ""

    async def _list_panes(self, printed: bool) -> list[ListedPane]:
        if self._server is None and printed:
            await self._find_server()
        if self._server is None:
            return []
        pids = (await self.source.children(self._server))[:MAX_PANES]
        # A window has no number if its process was read before its exec.
        unnumbered = printed and "" in self._numbers.values()
        changed = unnumbered or set(pids) != self._numbers.keys()
        if pids and (changed or (printed and len(pids) > 1) or self.misses):
            if (answer := await self._run("-Q", "@number")) is None:
                await self._remove_stale_socket()  # the server may have ended meanwhile
            self._active_window = (answer or "").partition(" ")[0]
        if changed:
            variables = await self.source.variables(pids)
            self._numbers = {pid: variables.get(pid, {}).get("WINDOW", "") for pid in pids}
        return [
            ListedPane(f"%{number}", pid, number == self._active_window, number)
            for pid, number in self._numbers.items()
            if parsing.to_number(number) is not None
        ]

    async def _find_server(self) -> None:
        variables = await self.source.variables([self.client.pid])
        self._screendir = variables.get(self.client.pid, {}).get("SCREENDIR", "")
        listing = await self._ask_server("screen_sessions", self._screendir) or ""
        names = {int(pid): pid + rest for pid, rest in _ATTACHED.findall(listing)[:MAX_PANES]}
        servers = list(names)
        if len(servers) > 1:
            records = await self.source.script.ask(("holders", self._tty, *servers))
            servers = [pid for pid in records.by_pid("holder") if pid in names]
        if len(servers) == 1:
            self._server, self._socket_name = servers[0], names[servers[0]]

    async def read(self, pane_id: str) -> tuple[str, ...] | None:
        text = await self._hardcopy(pane_id)
        return None if text is None else last_rows(text)

    async def read_history(self, pane_id: str, machine: Machine) -> tuple[str, ...] | None:
        text = await self._hardcopy(pane_id, "-h", machine=machine)
        return None if text is None else last_rows(text.lstrip("\n"), MAX_HISTORY_ROWS)

    async def _send_octal(self, pane_id: str, octal: str) -> str | None:
        return await self._run("-p", pane_number(pane_id), "-X", "stuff", octal)

    async def _hardcopy(
        self, pane_id: str, *options: str, machine: Machine | None = None
    ) -> str | None:
        window = pane_number(pane_id)
        text = await self._ask_server(
            "screen_copy", self._screendir, self._session, window, *options, machine=machine
        )
        if not (text := (text or "").removesuffix(".")):
            return None
        raw = text.encode(errors="surrogateescape").decode("ascii", "surrogateescape")
        return _POINTER.sub(r"\1❯", raw.translate(_RESTORED)).rstrip("\n")

    async def _run(self, *arguments: str) -> str | None:
        session = ("-S", self._session)
        return await self._ask_server("run_screen", self._screendir, *session, *arguments)

    @property
    def _session(self) -> str:
        """The session for -S. screen matches by prefix, so a bare 123 would also fit 1234."""
        return f"{self._server or 0}."

    async def _remove_stale_socket(self) -> None:
        # A query listens on a socket beside the server's, which `screen -ls` would show as dead.
        if self._socket_name:
            wipe = ("run_screen", self._screendir, "-wipe", f"{self._socket_name}-query")
            await self.source.script.ask(("ask_server", *wipe))
