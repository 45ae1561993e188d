"""Calling the functions of a running probe.sh, and reading the records that they print."""

import asyncio
import itertools
import re
from collections.abc import Callable, Coroutine, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

from vaulterm.base.parsing import StreamSplitter
from vaulterm.base.patterns import regex
from vaulterm.transport.errors import MachineError
from vaulterm.transport.machines.command import CommandResult, Pipes
from vaulterm.transport.scripts import remote_script, script_argv, shell_join, to_bytes

RunCommand: TypeAlias = Callable[..., Coroutine[Any, Any, CommandResult]]  # a machine's `run`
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


class ProbeRecords(list[ProbeRecord]):
    """A script's answer. Each method reads the records of one kind."""

    @classmethod
    def parse(cls, pieces: Iterable[bytes]) -> "ProbeRecords":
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
        """Each process's value, from records whose text is a process id, a space and a value."""
        matches = map(_STARTS_WITH_PID.fullmatch, self.texts(kind))
        return {int(match[1]): match[2] or "" for match in matches if match}


class ProbeScript:
    """Sends questions to `sh` and matches its answers to them, as that process's PipeListener.

    With `awaits_greeting`, all output before GREETING is dropped, since start-up files may print.
    """

    def __init__(self, *, awaits_greeting: bool = False) -> None:
        self.greeted = asyncio.Event()  # also set on closing
        if not awaits_greeting:
            self.greeted.set()
        self.problem: str | None = None  # why the script has closed
        self.shares_login = False  # the connection carries shells that are not ours
        self._closed = asyncio.Event()
        self._before_greeting = b""
        self._loaded_files: set[str] = set()
        self._question_numbers = itertools.count()
        self._stdout = StreamSplitter(b"\0", MAX_RECORD_BYTES)
        self._stderr = StreamSplitter(
            b"\0", MAX_RECORD_BYTES
        )  # has the background questions' answers
        self._answer = ProbeRecords()  # the records so far of the oldest pending question
        self._answer_size = 0
        # By the question's number. The result is None if the script closes first.
        self._pending: dict[str, asyncio.Future[ProbeRecords | None]] = {}
        self._background_slots = asyncio.Semaphore(MAX_BACKGROUND_QUESTIONS)

    def load(self, name: str) -> None:
        """Add the functions of a file in remote_scripts/, once."""
        if name not in self._loaded_files and not self.problem:
            self._loaded_files.add(name)
            self._pipes.write(remote_script(name).encode())

    async def ask(self, *questions: ScriptCall) -> ProbeRecords:
        """Call functions of the script, in one round trip."""
        calls = "".join(f"{shell_join(map(str, question))}; " for question in questions)
        number, answer = self._new_question()
        # The redirection stops any program from reading the questions that follow.
        self._pipes.write(to_bytes(f"{{ {calls}end_answer {number}; }} </dev/null\n"))
        try:
            return await self._wait_for(answer)
        except TimeoutError:
            self.close("The probe stopped answering.")
            raise MachineError(self.problem) from None

    async def ask_in_background(self, question: ScriptCall) -> list[str]:
        """The lines that a slow function prints. Other questions are answered meanwhile."""
        async with self._background_slots:
            number, answer = self._new_question()
            try:
                await self.ask(("in_background", number, *question))
                records = await self._wait_for(answer)
            except TimeoutError:
                raise MachineError("The probe did not answer in time.") from None
            finally:
                self._pending.pop(number, None)
        return records.text("later").partition(" ")[2].removesuffix("\x1f").split("\x1f")

    async def run_on_own_channel(self, run: RunCommand, name: str, *call: str) -> CommandResult:
        """Call a function of a script on a channel of its own, for as long as the probe lives.

        Raises NoFreeSession if there is no room, since the probe must never cause a further login.
        """
        async with self._background_slots:
            argv = script_argv(name, *call)
            running = asyncio.create_task(
                run(argv, variables={"LC_ALL": "C"}, seconds=ANSWER_SECONDS, log_in=False)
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
            self._before_greeting = self._before_greeting[-len(GREETING) :] + data
            if GREETING in self._before_greeting:
                self.greeted.set()
            return
        if self.problem:
            return
        for record in ProbeRecords.parse(self._stdout.feed(data)):
            if record.kind != ".":
                self._answer.append(record)
                self._answer_size += len(record.text)
            elif record.text in self._pending:
                self._resolve(record.text, self._answer)
                self._answer, self._answer_size = ProbeRecords(), 0
        if self._answer_size > MAX_ANSWER_BYTES or len(self._answer) > MAX_ANSWER_RECORDS:
            self.close("The probe sent more than any answer needs.")

    def stderr_received(self, data: bytes) -> None:
        for record in ProbeRecords.parse(self._stderr.feed(data)):
            if record.kind == "later":
                self._resolve(record.text.partition(" ")[0], ProbeRecords([record]))

    def pipes_closed(self, error: MachineError | None) -> None:
        self.close("The probe has ended." if self.greeted.is_set() else f"{NOT_RUN}.")

    def close(self, problem: str = "The probe has ended.") -> None:
        if self.problem:
            return
        self.problem = problem
        self._closed.set()
        self.greeted.set()
        self._answer = ProbeRecords()
        for number in list(self._pending):
            self._resolve(number, None)
        self._pipes.close()

    def _new_question(self) -> tuple[str, asyncio.Future[ProbeRecords | None]]:
        if self.problem:
            raise MachineError(self.problem)
        number = str(next(self._question_numbers))
        self._pending[number] = asyncio.get_running_loop().create_future()
        return number, self._pending[number]

    def _resolve(self, number: str, records: ProbeRecords | None) -> None:
        if (answer := self._pending.pop(number, None)) and not answer.done():
            answer.set_result(records)

    async def _wait_for(self, answer: asyncio.Future[ProbeRecords | None]) -> ProbeRecords:
        async with asyncio.timeout(ANSWER_SECONDS):
            if (records := await answer) is None:
                raise MachineError(self.problem)
        return records
