"""A conversation with one running probe.sh."""

import asyncio
import itertools
from collections import deque
from collections.abc import Callable, Coroutine, Sequence
from typing import Any, NamedTuple, TypeAlias

from vaulterm.transport.errors import MachineError
from vaulterm.transport.machines.command import CommandResult, Pipes
from vaulterm.transport.scripts import quoted, remote_script, script_argv, to_bytes

Run: TypeAlias = Callable[..., Coroutine[Any, Any, CommandResult]]  # a machine's `run`

MAX_RECORD_BYTES = 1 << 20  # a longer record is cut
MAX_ANSWER_BYTES = 16 << 20
MAX_ANSWER_RECORDS = 50_000
MAX_BACKGROUND_QUESTIONS = 4
ANSWER_SECONDS = 20.0

ScriptCall: TypeAlias = Sequence[str | int]
NOT_RUN = "The server did not run sh"

GREETING = b"vaulterm-probe\n"


class Record(NamedTuple):
    """One item of a script's answer: a word, and the text after it."""

    kind: str
    text: str


class RecordReader:
    """Cuts a stream into records, wherever its reads happen to end."""

    def __init__(self) -> None:
        self._unfinished = bytearray()

    def feed(self, data: bytes) -> list[Record]:
        *whole, rest = data.split(b"\0")
        if whole:
            whole[0] = bytes(self._unfinished) + whole[0]
            self._unfinished.clear()
        self._unfinished += rest[: MAX_RECORD_BYTES - len(self._unfinished)]
        texts = (record[:MAX_RECORD_BYTES].decode("utf-8", "surrogateescape") for record in whole)
        return [Record(*text.partition(" ")[::2]) for text in texts]


class ProbeScript:
    """Sends questions to `sh` and matches its answers to them. It is that process's PipeListener.

    With `awaits_greeting`, all that comes before GREETING is taken for the noise of start-up files.
    """

    def __init__(self, *, awaits_greeting: bool = False) -> None:
        self.greeted = asyncio.Event()  # or closed
        if not awaits_greeting:
            self.greeted.set()
        self._noise = b""
        self._loaded: set[str] = set()
        self._numbers = itertools.count()
        self._output = RecordReader()
        self._background_output = RecordReader()
        self._answer: list[Record] = []
        self._answer_size = 0
        self._waiting: deque[tuple[str, asyncio.Future[list[Record]]]] = deque()
        self._background: dict[str, asyncio.Future[str]] = {}
        self._background_slots = asyncio.Semaphore(MAX_BACKGROUND_QUESTIONS)
        self.problem: str | None = None
        self.closed = asyncio.Event()
        self.shares_login = False  # the connection carries shells that are not ours

    def load(self, name: str) -> None:
        if name not in self._loaded and not self.problem:
            self._loaded.add(name)
            self._pipes.write(remote_script(name).encode())

    async def ask(self, *questions: ScriptCall) -> list[Record]:
        """Call functions of the script, in one round trip."""
        if self.problem:
            raise MachineError(self.problem)
        number = str(next(self._numbers))
        calls = "".join(f"{quoted(map(str, question))}; " for question in questions)
        answer: asyncio.Future[list[Record]] = asyncio.get_running_loop().create_future()
        self._waiting.append((number, answer))
        # Nothing that it starts may read the questions that follow.
        self._pipes.write(to_bytes(f"{{ {calls}over {number}; }} </dev/null\n"))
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
            answer: asyncio.Future[str] = asyncio.get_running_loop().create_future()
            self._background[number] = answer
            try:
                await self.ask(("later", number, *question))
                async with asyncio.timeout(ANSWER_SECONDS):
                    return (await answer).removesuffix("\x1f").split("\x1f")
            except TimeoutError:
                raise MachineError("The probe did not answer in time.") from None
            finally:
                del self._background[number]

    async def run_apart(self, run: Run, name: str, *call: str) -> CommandResult:
        """Call a function of a script on a channel of its own, for as long as the probe lives.

        Raises NoFreeSession if there is no room, since a look never costs the user a login.
        """
        async with self._background_slots:
            argv, variables = script_argv(name, *call), {"LC_ALL": "C"}
            running = asyncio.create_task(
                run(argv, variables=variables, seconds=ANSWER_SECONDS, log_in=False)
            )
            closing = asyncio.create_task(self.closed.wait())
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
        for record in self._output.feed(data):
            if record.kind != ".":
                self._answer.append(record)
                self._answer_size += len(record.text)
            elif self._waiting and self._waiting[0][0] == record.text:
                _, answer = self._waiting.popleft()
                if not answer.done():
                    answer.set_result(self._answer)
                self._answer, self._answer_size = [], 0
        if self._answer_size > MAX_ANSWER_BYTES or len(self._answer) > MAX_ANSWER_RECORDS:
            self.close("The probe sent more than any answer needs.")

    def stderr_received(self, data: bytes) -> None:
        for record in self._background_output.feed(data):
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
        self.closed.set()
        self.greeted.set()
        self._answer = []
        while self._waiting:
            _, answer = self._waiting.popleft()
            if not answer.done():
                answer.set_exception(MachineError(problem))
        for late_answer in self._background.values():
            if not late_answer.done():
                late_answer.set_result("")
        self._pipes.close()
