"""What the fake model does for each task. The task is found by its words in the last prompt."""

from typing import NamedTuple

COMMAND = "touch made.txt"
PLAN_FILE = "the file that plan mode names"
DONE = "The file is there now."


class Task(NamedTuple):
    say: str = "I will create it."
    command: str | None = None  # for whichever tool the agent has that runs one
    tools: tuple[tuple[str, dict], ...] = ()  # Claude Code's own, with arguments, one a step
    refusals: tuple[int, ...] = ()  # HTTP statuses to give first; the last of a failure repeats
    fails: bool = False


def script(lines):
    steps = (f"echo step {number} >> steps.txt" for number in range(2, lines))
    return "\n".join(["rm -rf build", *steps, COMMAND])


def numbered(pattern, count):
    return "".join(pattern.format(number) + "\n" for number in range(1, count + 1))


def question(text, *labels, several=False):
    options = [{"label": label, "description": f"Go with {label}"} for label in labels]
    return {"question": text, "header": text.split()[1], "options": options, "multiSelect": several}


def ask(*questions):
    return Task(tools=(("AskUserQuestion", {"questions": questions}),))


def write(lines):
    content = numbered("print('line {}')", lines)
    return Task(tools=(("Write", {"file_path": "notes.py", "content": content}),))


COLOUR = question("Which colour?", "Red", "Blue")
CHECKS = question("Which checks?", "Lint", "Types", "Tests", several=True)
PLAN = "# The plan\n\n" + numbered("{0}. Carry out step {0}", 60)
DEFAULT = Task(command=COMMAND)
TASKS = {
    "long command": Task(command=script(13)),
    "huge command": Task(command=script(150)),
    "short file": write(5),
    "long file": write(120),
    "plan it": Task(
        tools=(("Write", {"file_path": PLAN_FILE, "content": PLAN}), ("ExitPlanMode", {}))
    ),
    "ask me": ask(COLOUR),
    "ask several": ask(CHECKS),
    "ask twice": ask(COLOUR, CHECKS),
    "wonder": Task("There are two ways to do it.\n\nShall I keep the old API, or drop it?"),
    "be busy": Task(DONE, refusals=(429, 429, 429)),
    "break down": Task(refusals=(400,), fails=True),
    "make a file": DEFAULT,
}


def task_in(conversation):
    """The name of the task that was given last."""
    return max(TASKS, key=conversation.rfind) if any(n in conversation for n in TASKS) else None
