"""Calling the functions of a running probe.sh, and reading the records that they print."""

import asyncio
import itertools
import re
from collections import deque
from collections.abc import Callable, Coroutine, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

from vaulterm.base.parsing import Splitter
from vaulterm.base.patterns import regex
from vaulterm.transport.errors import MachineError
from vaulterm.transport.machines.command import CommandResult, Pipes
from vaulterm.transport.scripts import quoted, remote_script, script_argv, to_bytes

Run: TypeAlias = Callable[..., Coroutine[Any, Any, CommandResult]]  # a machine's `run`
ScriptCall: TypeAlias = Sequence[str | int]  # a function's name and its arguments

MAX_RECORD_BYTES = 1 << 20
MAX_ANSWER_BYTES = 16 << 20
MAX_ANSWER_RECORDS = 50_000
MAX_BACKGROUND_QUESTIONS = 4
ANSWER_SECONDS = 20.0

NOT_RUN = "The server did not run sh"
GREETING = b"vaulterm-probe\n"
_STARTS_WITH_PID = regex(r"(-?[0-9]{1,18})(?: (.*))?", re.DOTALL)


class ProbeRecord(NamedTuple):
    """One item of a script's answer: a word, and the text after it."""

    kind: str
    text: str


class Records(list[ProbeRecord]):
    """A script's answer. Each method reads the records of one kind."""

    @classmethod
    def parse(cls, pieces: Iterable[bytes]) -> "Records":
        texts = (piece.decode(errors="surrogateescape") for piece in pieces)
        return cls(ProbeRecord(*text.partition(" ")[::2]) for text in texts)

    def texts(self, kind: str) -> list[str]:
        return [record.text for record in self if record.kind == kind]

    def text(self, kind: str) -> str:
        return "".join(self.texts(kind))

    def lines(self, kind: str) -> list[str]:
        return [line for text in self.texts(kind) for line in text.split("\n")]

    def matches(self, kind: str, pattern: re.Pattern[str]) -> Iterator[re.Match[str]]:
        """The lines that fit the pattern whole."""
        return filter(None, map(pattern.fullmatch, self.lines(kind)))

    def by_pid(self, kind: str) -> dict[int, str]:
        """For records whose text is a process id, a space and a value."""
        matches = map(_STARTS_WITH_PID.fullmatch, self.texts(kind))
        return {int(match[1]): match[2] or "" for match in matches if match}


class ProbeScript:
    """Sends questions to `sh` and matches its answers to them. It is that process's PipeListener.

    With `awaits_greeting`, all output before GREETING is dropped, since start-up files may print.
    """

    def __init__(self, *, awaits_greeting: bool = False) -> None:
        self.greeted = asyncio.Event()  # also set on closing
        if not awaits_greeting:
            self.greeted.set()
        self.problem: str | None = None  # why it has closed
        self.shares_login = False  # the connection carries shells that are not ours
        self._closed = asyncio.Event()
        self._noise = b""
        self._loaded: set[str] = set()
        self._numbers = itertools.count()
        self._stdout = Splitter(b"\0", MAX_RECORD_BYTES)
        self._stderr = Splitter(b"\0", MAX_RECORD_BYTES)  # has the background questions' answers
        self._answer, self._answer_size = Records(), 0
        self._waiting: deque[tuple[str, asyncio.Future[Records]]] = deque()
        self._background: dict[str, asyncio.Future[str | None]] = {}
        self._background_slots = asyncio.Semaphore(MAX_BACKGROUND_QUESTIONS)

    def load(self, name: str) -> None:
        """Add the functions of a file in remote_scripts/, once."""
        if name not in self._loaded and not self.problem:
            self._loaded.add(name)
            self._pipes.write(remote_script(name).encode())

    async def ask(self, *questions: ScriptCall) -> Records:
        """Call functions of the script, in one round trip."""
        if self.problem:
            raise MachineError(self.problem)
        number = str(next(self._numbers))
        calls = "".join(f"{quoted(map(str, question))}; " for question in questions)
        answer: asyncio.Future[Records] = asyncio.get_running_loop().create_future()
        self._waiting.append((number, answer))
        # Nothing that it starts may read the questions that follow.
        self._pipes.write(to_bytes(f"{{ {calls}end_answer {number}; }} </dev/null\n"))
        try:
            async with asyncio.timeout(ANSWER_SECONDS):
                return await answer
        except TimeoutError:
            self.close("The probe stopped answering.")
            raise MachineError(self.problem) from None

    async def ask_in_background(self, question: ScriptCall) -> list[str]:
        """The lines that a slow function prints. Other questions are answered meanwhile."""
        async with self._background_slots:
            number = str(next(self._numbers))
            answer: asyncio.Future[str | None] = asyncio.get_running_loop().create_future()
            self._background[number] = answer
            try:
                await self.ask(("in_background", number, *question))
                async with asyncio.timeout(ANSWER_SECONDS):
                    text = await answer
            except TimeoutError:
                raise MachineError("The probe did not answer in time.") from None
            finally:
                del self._background[number]
        if text is None:
            raise MachineError(self.problem)
        return text.removesuffix("\x1f").split("\x1f")

    async def run_on_own_channel(self, run: Run, name: str, *call: str) -> CommandResult:
        """Call a function of a script on a channel of its own, for as long as the probe lives.

        Raises NoFreeSession if there is no room, since the probe must never cause a further login.
        """
        async with self._background_slots:
            argv, variables = script_argv(name, *call), {"LC_ALL": "C"}
            running = asyncio.create_task(
                run(argv, variables=variables, seconds=ANSWER_SECONDS, log_in=False)
            )
            closing = asyncio.create_task(self._closed.wait())
            try:
                done, _ = await asyncio.wait([running, closing], return_when="FIRST_COMPLETED")
            finally:
                running.cancel()
                closing.cancel()
                await asyncio.gather(running, closing, return_exceptions=True)
        if running not in done:
            raise MachineError(self.problem)
        return running.result()

    def pipes_opened(self, pipes: Pipes) -> None:
        self._pipes = pipes

    def stdout_received(self, data: bytes) -> None:
        if not self.greeted.is_set():
            self._noise = self._noise[-len(GREETING) :] + data
            if GREETING in self._noise:
                self.greeted.set()
            return
        if self.problem:
            return
        for record in Records.parse(self._stdout.feed(data)):
            if record.kind != ".":
                self._answer.append(record)
                self._answer_size += len(record.text)
            elif self._waiting and self._waiting[0][0] == record.text:
                _, answer = self._waiting.popleft()
                if not answer.done():
                    answer.set_result(self._answer)
                self._answer, self._answer_size = Records(), 0
        if self._answer_size > MAX_ANSWER_BYTES or len(self._answer) > MAX_ANSWER_RECORDS:
            self.close("The probe sent more than any answer needs.")

    def stderr_received(self, data: bytes) -> None:
        for record in Records.parse(self._stderr.feed(data)):
            number, _, text = record.text.partition(" ")
            answer = self._background.get(number)
            if answer and not answer.done():
                answer.set_result(text)

    def pipes_closed(self, error: MachineError | None) -> None:
        self.close("The probe has ended." if self.greeted.is_set() else f"{NOT_RUN}.")

    def close(self, problem: str = "The probe has ended.") -> None:
        if self.problem:
            return
        self.problem = problem
        self._closed.set()
        self.greeted.set()
        self._answer = Records()
        while self._waiting:
            _, answer = self._waiting.popleft()
            if not answer.done():
                answer.set_exception(MachineError(problem))
        for late_answer in self._background.values():
            if not late_answer.done():
                late_answer.set_result(None)
        self._pipes.close()
