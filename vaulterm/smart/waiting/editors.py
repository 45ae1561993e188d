"""An editor that a command opens while nobody is looking waits as surely as a prompt does."""

from collections.abc import Sequence

from vaulterm.smart.events import Process
from vaulterm.smart.programs.naming import Namer, Program
from vaulterm.smart.status import Question

OWN_COMMAND = 2.5  # seconds after Enter in which an editor is what the user asked for


class EditorWatch:
    """Holds a question from the moment that such an editor opens until the user types in it."""

    def __init__(self, namer: Namer) -> None:
        self.question: Question | None = None
        self._namer = namer
        self._before: Program | None = None

    def program_seen(
        self,
        program: Program | None,
        processes: Sequence[Process],
        looking: bool,
        entered_at: float,
        now: float,
    ) -> None:
        before, self._before = self._before, program
        if not (program and program.kind == "editor"):
            self.question = None
        elif not looking and not (before and before.kind == "editor"):
            own = next((i for i, each in enumerate(processes) if each.pid == program.pid), 0)
            openers = self._namer.from_processes(processes[:own]), before
            for opener in openers if now > entered_at + OWN_COMMAND else openers[:1]:
                if opener and not opener.interactive and opener.kind != "shell":
                    text = f"{program.name} has opened, after {opener.name}"
                    text = text if opener is before else f"{opener.name} has opened {program.name}"
                    self.question = Question(program.name, text, since=now, takes_reply=False)
                    break

    def typed(self) -> None:
        self.question = None
